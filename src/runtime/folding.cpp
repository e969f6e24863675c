#include "runtime/folding.h"

#include <algorithm>

namespace willrun::runtime {
namespace {

/// Each plan keeps its own constants, so only a user who freezes weights gets large ones.
constexpr int64_t kLargestConstant = int64_t{1} << 20;

std::vector<bool> candidates(const Graph& graph) {
  const bool is_frozen = std::ranges::any_of(
      graph.buffers, [](const Buffer& each) { return each.origin == Origin::Frozen; });
  const std::vector<bool> is_output = output_buffers(graph);
  std::vector<bool> is_constant(graph.buffers.size());
  for (size_t i = 0; i < graph.buffers.size(); ++i) {
    const Buffer& buffer = graph.buffers[i];
    is_constant[i] =
        buffer.origin == Origin::Frozen ||
        (!buffer.is_shared() && !is_output[i] && (is_frozen || graph.bytes(i) <= kLargestConstant));
  }
  return is_constant;
}

}  // namespace

std::vector<bool> find_constant_steps(const Graph& graph, const std::vector<Step>& steps) {
  std::vector<bool> is_constant = candidates(graph);
  std::vector<bool> folded(steps.size());
  const auto buffer = [&](size_t value) { return graph.values[value].buffer; };
  // A buffer can turn out to vary only after its first steps were taken for constant.
  for (bool is_settled = false; !is_settled;) {
    is_settled = true;
    std::vector<bool> is_written(graph.buffers.size());
    std::vector<bool> is_read_in_runs(graph.buffers.size());
    const auto can_read = [&](size_t value) -> bool { return is_constant[buffer(value)]; };
    const auto can_write = [&](size_t value) {
      return can_read(value) && !is_read_in_runs[buffer(value)];
    };
    for (size_t i = 0; i < steps.size(); ++i) {
      const Step& step = steps[i];
      folded[i] = (step.kernel || graph.nodes[step.nodes.front()].is_pure) &&
                  std::ranges::all_of(step.reads, can_read) &&
                  std::ranges::all_of(step.writes, can_write);
      for (const size_t value : step.writes) {
        if (!folded[i] && is_constant[buffer(value)]) {
          is_constant[buffer(value)] = false;
          is_settled = is_settled && !is_written[buffer(value)];
        }
        is_written[buffer(value)] = true;
      }
      if (folded[i]) continue;
      for (const size_t value : step.reads) is_read_in_runs[buffer(value)] = true;
    }
  }
  return folded;
}

}  // namespace willrun::runtime
