// The planner turns a recorded graph into steps that can be replayed with almost no decisions left.
// Every shape is known, so it works in seven passes:
//
//  1. Narrowing leaves out the rows of a result that nothing reads.
//  2. Lowering gives each node kernels of ours, or leaves it as a call to PyTorch.
//  3. Fusion joins neighbouring elementwise steps.
//  4. Constant folding moves each step that depends on no input into a prelude, which runs once.
//  5. The linear layers before a masked attention are made to skip the masked keys.
//  6. Blocking divides large kernels, for the cache and for threads.
//  7. Memory planning chooses each buffer's storage.
//
// A buffer can lie in the arena only if we choose where it is written, which needs a kernel or an
// out variant, and if nothing outside the plan sees it. So outputs, and whatever a custom operator
// was given, are allocated in each run, as in eager mode.

#include "runtime/plan.h"

#include <algorithm>

#include "base/collections.h"
#include "runtime/arena.h"
#include "runtime/blocking.h"
#include "runtime/fusion.h"
#include "runtime/lowering/lowering.h"
#include "runtime/masked_keys.h"
#include "runtime/narrowing.h"
#include "runtime/threads.h"

namespace willrun::runtime {
namespace {

/// Each plan keeps its own constants, so only a user who freezes weights gets large ones.
constexpr int64_t kLargestConstant = int64_t{1} << 20;

/// For each buffer, whether it may hold a constant.
std::vector<bool> constant_candidates(const Graph& graph) {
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

/// For each step, whether it can be folded: run once, before all others, on behalf of every run.
std::vector<bool> find_constant_steps(const Graph& graph, const std::vector<Step>& steps) {
  std::vector<bool> is_constant = constant_candidates(graph);
  std::vector<bool> folded(steps.size());
  const auto buffer = [&](size_t value) { return graph.values[value].buffer; };
  // A later step may write varying data into a buffer that earlier steps were folded into. Those
  // must then be unfolded, so this repeats until nothing changes.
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

/// An output that covers its whole buffer is allocated in its own shape, so that no view has to be
/// made only to return it.
void make_outputs_in_their_own_shapes(Graph& graph, const std::vector<bool>& is_ours) {
  for (const size_t output : graph.outputs) {
    const Value& value = graph.values[output];
    size_t& whole = graph.buffers[value.buffer].whole;
    if (is_ours[value.buffer] && value.offset == 0 && value.is_contiguous() &&
        value.extent() == graph.values[whole].extent())
      whole = output;
  }
}

std::vector<std::optional<Lifetime>> find_lifetimes(const Graph& graph,
                                                    const std::vector<Step*>& order) {
  std::vector<std::optional<Lifetime>> lifetimes(graph.buffers.size());
  for (size_t i = 0; i < order.size(); ++i) {
    for (const auto* values : {&order[i]->writes, &order[i]->reads}) {
      for (const size_t value : *values) {
        const size_t buffer = graph.values[value].buffer;
        auto& lifetime = lifetimes[buffer];
        lifetime = {lifetime ? lifetime->first : i, i, graph.bytes(buffer)};
      }
    }
  }
  return lifetimes;
}

/// Chooses each buffer's storage, and packs the arena.
void place_buffers(Plan& plan) {
  Graph& graph = plan.graph;
  std::vector<Step*> order;
  int64_t scratch = 0;
  for (auto* list : {&plan.prelude, &plan.steps}) {
    for (Step& step : *list) {
      order.push_back(&step);
      if (step.kernel) scratch = std::max(scratch, scratch_for(*step.kernel) * step.threads);
    }
  }
  const auto lifetimes = find_lifetimes(graph, order);
  const std::vector<bool> is_output = output_buffers(graph);
  std::vector<bool> is_ours(graph.buffers.size());
  std::vector<Lifetime> packed(graph.buffers.size());
  plan.storage.assign(graph.buffers.size(), Storage::Unused);
  for (size_t buffer = 0; buffer < graph.buffers.size(); ++buffer) {
    Storage& storage = plan.storage[buffer];
    const auto& lifetime = lifetimes[buffer];
    if (graph.buffers[buffer].origin != Origin::Intermediate) storage = Storage::External;
    if (storage == Storage::External || !lifetime) continue;
    Step& maker = *order[lifetime->first];
    is_ours[buffer] = maker.kernel || graph.nodes[maker.nodes.front()].has_out_call;
    const auto is_folded = [&](size_t step) { return step < plan.prelude.size(); };
    if (is_folded(lifetime->first) && !is_folded(lifetime->last)) {
      storage = Storage::Constant;
    } else if (is_ours[buffer] && !is_folded(lifetime->first) && !is_output[buffer] &&
               !graph.buffers[buffer].is_exposed) {
      storage = Storage::Arena;
      packed[buffer] = *lifetime;
      continue;
    } else {
      storage = Storage::PerRun;
      if (!is_output[buffer]) order[lifetime->last]->release.push_back(buffer);
    }
    if (is_ours[buffer]) maker.allocate.push_back(buffer);
  }
  make_outputs_in_their_own_shapes(graph, is_ours);
  plan.scratch_bytes = scratch * int64_t{sizeof(float)};
  Packing packing = pack_arena(packed, plan.scratch_bytes);
  plan.offsets = std::move(packing.offsets);
  plan.arena_bytes = packing.bytes;
}

}  // namespace

Plan make_plan(Graph graph, const PlanOptions& options) {
  if (options.kernels != nullptr) narrow_to_needed_rows(graph, options);
  std::vector<Step> steps;
  steps.reserve(graph.nodes.size());
  for (size_t node = 0; node < graph.nodes.size(); ++node)
    append(steps, lower(graph, node, options));
  steps = fuse(graph, std::move(steps));
  const std::vector<bool> folded = find_constant_steps(graph, steps);
  Plan plan{std::move(graph), options.kernels};
  plan.steps.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i)
    (folded[i] ? plan.prelude : plan.steps).push_back(std::move(steps[i]));
  plan.steps = skip_masked_keys(plan.graph, std::move(plan.steps));
  if (options.kernels != nullptr) {
    const int64_t threads = has_threads() ? options.threads : 1;
    for (auto* list : {&plan.prelude, &plan.steps}) {
      for (Step& step : *list) divide_into_blocks(step, threads, options.kernels->lanes);
    }
  }
  place_buffers(plan);
  return plan;
}

}  // namespace willrun::runtime
