#include "runtime/plan.h"

#include <algorithm>

#include "base/collections.h"
#include "runtime/arena.h"
#include "runtime/folding.h"
#include "runtime/fusion.h"
#include "runtime/lowering/lowering.h"

namespace willrun::runtime {
namespace {

/// Saves making a view of a fresh tensor only to return it.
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

void place_buffers(Plan& plan) {
  Graph& graph = plan.graph;
  std::vector<Step*> order;
  int64_t scratch = 0;
  for (auto* list : {&plan.prelude, &plan.steps}) {
    for (Step& step : *list) {
      order.push_back(&step);
      if (step.kernel) scratch = std::max(scratch, scratch_for(*step.kernel));
    }
  }
  const auto lifetimes = find_lifetimes(graph, order);
  const std::vector<bool> is_output = output_buffers(graph);
  std::vector<bool> is_ours(graph.buffers.size());
  std::vector<Lifetime> packed(graph.buffers.size());
  plan.homes.assign(graph.buffers.size(), Home::None);
  for (size_t buffer = 0; buffer < graph.buffers.size(); ++buffer) {
    Home& home = plan.homes[buffer];
    const auto& lifetime = lifetimes[buffer];
    if (graph.buffers[buffer].origin != Origin::Made) home = Home::Given;
    if (home == Home::Given || !lifetime) continue;
    Step& maker = *order[lifetime->first];
    is_ours[buffer] = maker.kernel || graph.nodes[maker.nodes.front()].has_out_call;
    const auto is_folded = [&](size_t step) { return step < plan.prelude.size(); };
    if (is_folded(lifetime->first) && !is_folded(lifetime->last)) {
      home = Home::Constant;
    } else if (is_ours[buffer] && !is_folded(lifetime->first) && !is_output[buffer] &&
               !graph.buffers[buffer].is_exposed) {
      home = Home::Arena;
      packed[buffer] = *lifetime;
      continue;
    } else {
      home = Home::Fresh;
      if (!is_output[buffer]) order[lifetime->last]->release.push_back(buffer);
    }
    if (is_ours[buffer]) maker.allocate.push_back(buffer);
  }
  make_outputs_in_their_own_shapes(graph, is_ours);
  Packing packing = pack_arena(packed, scratch * int64_t{sizeof(float)});
  plan.offsets = std::move(packing.offsets);
  plan.arena_bytes = packing.bytes;
}

}  // namespace

Plan make_plan(Graph graph, const PlanOptions& options) {
  std::vector<Step> steps;
  for (size_t node = 0; node < graph.nodes.size(); ++node)
    append(steps, lower(graph, node, options));
  steps = fuse(graph, std::move(steps));
  const std::vector<bool> folded = find_constant_steps(graph, steps);
  Plan plan{std::move(graph), options.kernels};
  for (size_t i = 0; i < steps.size(); ++i)
    (folded[i] ? plan.prelude : plan.steps).push_back(std::move(steps[i]));
  place_buffers(plan);
  return plan;
}

}  // namespace willrun::runtime
