#include "runtime/loop_nest.h"

#include <algorithm>

namespace willrun::runtime {

LoopNest broadcast_loops(const Dims& sizes, const std::vector<Value>& operands) {
  LoopNest nest;
  nest.reserve(sizes.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    Axis& loop = nest.emplace_back(Axis{sizes[axis]});
    const size_t from_end = sizes.size() - axis;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Value& operand = operands[i];
      if (from_end <= operand.rank() && operand.sizes[operand.rank() - from_end] != 1)
        loop.strides.at(i) = operand.strides[operand.rank() - from_end];
    }
  }
  return nest;
}

LoopNest coalesced(LoopNest nest, size_t leading_operand) {
  std::erase_if(nest, [](const Axis& axis) { return axis.size == 1; });
  std::ranges::stable_sort(nest, std::greater(),
                           [&](const Axis& axis) { return axis.strides.at(leading_operand); });
  LoopNest joined;
  for (Axis axis : nest) {
    const auto spans = [&](int64_t outer, int64_t inner) { return outer == inner * axis.size; };
    if (!joined.empty() && std::ranges::equal(joined.back().strides, axis.strides, spans))
      axis.size *= take_innermost(joined).size;
    joined.push_back(axis);
  }
  return joined;
}

Axis take_innermost(LoopNest& nest) {
  if (nest.empty()) return {};
  const Axis innermost = nest.back();
  nest.pop_back();
  return innermost;
}

}  // namespace willrun::runtime
