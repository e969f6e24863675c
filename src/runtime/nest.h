#pragma once

#include "runtime/graph.h"
#include "runtime/kernels/descriptions.h"

namespace willrun::runtime {

/// An axis for each of `sizes`, with the operands broadcast against them.
Nest broadcast_nest(const Dims& sizes, const std::vector<Value>& operands);

/// The fewest loops that visit the same elements, in the order of one operand's memory.
Nest simplified(Nest nest, size_t leading_operand = 0);

/// Removes the innermost loop. An empty nest gives one of a single turn.
Axis take_innermost(Nest& nest);

}  // namespace willrun::runtime
