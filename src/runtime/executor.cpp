#include "runtime/executor.h"

#include <array>

#include "base/collections.h"
#include "runtime/threads.h"

namespace willrun::runtime {
namespace {

/// About 20 microseconds. For less it is not worth releasing Python's lock, since taking it back
/// from a busy thread can cost far more.
constexpr int64_t kLongWork = int64_t{1} << 20;

}  // namespace

Executor::Executor(const Plan& plan, const std::vector<Step>& steps) : kernels_(plan.kernels) {
  for (const Step& step : steps) {
    if (step.is_call() || stages_.empty() || stages_.back().is_call)
      stages_.push_back({.steps = {&step, 0}, .is_call = step.is_call()});
    Stage& stage = stages_.back();
    stage.steps = {stage.steps.data(), stage.steps.size() + 1};
    append(stage.allocate, step.allocate);
    append(stage.release, step.release);
    if (stage.is_call) continue;
    stage.work += step.work;
    for (const auto* values : {&step.writes, &step.reads}) {
      for (const size_t id : *values) {
        const Value& value = plan.graph.values[id];
        stage.addresses.push_back(
            {value.buffer, value.offset * plan.graph.buffers[value.buffer].element_bytes});
      }
    }
  }
}

bool Executor::run(Host& host, std::byte* arena, std::span<std::byte*> bases) const {
  for (const Stage& stage : stages_) {
    for (const size_t buffer : stage.allocate) bases[buffer] = host.allocate(buffer);
    if (stage.is_call) {
      if (!host.call_node(stage.steps.front().nodes.front())) return false;
    } else {
      if (stage.work > kLongWork) host.suspend();
      const Step* failed = launch(stage, arena, bases);
      if (stage.work > kLongWork) host.resume();
      if (failed != nullptr) host.reject_index(failed->nodes.front());
    }
    for (const size_t buffer : stage.release) host.release(buffer);
  }
  return true;
}

const Step* Executor::launch(const Stage& stage, std::byte* arena,
                             std::span<std::byte*> bases) const {
  std::array<std::byte*, kMostOperands> operands{};
  const KernelArgs memory{operands.data(), reinterpret_cast<float*>(arena)};
  const Address* address = stage.addresses.data();
  for (const Step& step : stage.steps) {
    const size_t count = step.writes.size() + step.reads.size();
    for (size_t i = 0; i < count; ++i, ++address)
      operands[i] = bases[address->buffer] + address->bytes;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only kernels are launched
    const Kernel& kernel = *step.kernel;
    if (step.threads > 1) {
      run_on_threads(*kernels_, kernel, memory, step.threads);
    } else if (!kernels_->run(kernel, memory)) {
      return &step;
    }
  }
  return nullptr;
}

}  // namespace willrun::runtime
