#include "runtime/fusion.h"

#include <algorithm>
#include <limits>

#include "base/collections.h"
#include "runtime/chain.h"

namespace willrun::runtime {
namespace {

/// For each buffer, the last step that reads it. What others can reach is read for ever.
std::vector<size_t> last_reads(const Graph& graph, const std::vector<Step>& steps) {
  std::vector<size_t> last(graph.buffers.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const size_t value : steps[i].reads) last[graph.values[value].buffer] = i;
  }
  const std::vector<bool> is_output = output_buffers(graph);
  for (size_t i = 0; i < last.size(); ++i) {
    if (is_output[i] || graph.buffers[i].is_shared()) last[i] = std::numeric_limits<size_t>::max();
  }
  return last;
}

/// Whether each element can go through both before the next goes through either.
bool can_follow(const Graph& graph, const std::vector<Assignment>& chain, const Assignment& next) {
  const auto clashes = [&](size_t written, const Assignment& other) {
    const auto with = [&](size_t value) {
      return graph.values[written].may_overlap(graph.values[value]) &&
             graph.values[written] != graph.values[value];
    };
    return with(other.result) || std::ranges::any_of(other.inputs, [&](const Term& term) {
             return term.value && with(*term.value);
           });
  };
  return std::ranges::all_of(chain, [&](const Assignment& earlier) {
    return graph.values[earlier.result].sizes == graph.values[next.result].sizes &&
           !clashes(earlier.result, next) && !clashes(next.result, earlier);
  });
}

bool take_activation(const Graph& graph, Step& step, const Assignment& next, bool is_last_read) {
  auto* product = step.kernel ? std::get_if<Product>(&*step.kernel) : nullptr;
  const auto input = next.inputs.front().value;
  if (product == nullptr || product->activation != Function::Same || next.inputs.size() != 1 ||
      next.function == Function::Same || !input)
    return false;
  const Value& out = graph.values[step.writes.front()];
  const Value& in = graph.values[*input];
  const Value& result = graph.values[next.result];
  if (in.buffer != out.buffer || in.count() != out.count() || !in.is_contiguous() ||
      !out.is_contiguous() || !result.is_contiguous() || !(is_last_read || result == in))
    return false;
  product->activation = next.function;
  step.writes.front() = next.result;
  return true;
}

}  // namespace

std::vector<Step> fuse(const Graph& graph, std::vector<Step> steps) {
  const std::vector<size_t> last = last_reads(graph, steps);
  std::vector<Step> fused;
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    if (step.chain.empty()) {
      fused.push_back(std::move(step));
      continue;
    }
    const Assignment next = step.chain.front();
    const auto is_needed = [&](size_t value) { return last[graph.values[value].buffer] > i; };
    if (!fused.empty()) {
      Step& previous = fused.back();
      bool is_joined = !previous.writes.empty() &&
                       take_activation(graph, previous, next, !is_needed(previous.writes.front()));
      if (!previous.chain.empty() && can_follow(graph, previous.chain, next)) {
        Step longer = previous;
        longer.chain.push_back(next);
        is_joined = compile_chain(graph, longer, is_needed);
        if (is_joined) previous = std::move(longer);
      }
      if (is_joined) {
        add_unique(previous.nodes, step.nodes.front());
        continue;
      }
    }
    compile_chain(graph, step, is_needed);
    fused.push_back(std::move(step));
  }
  return fused;
}

}  // namespace willrun::runtime
