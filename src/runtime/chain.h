#pragma once

#include <functional>

#include "runtime/plan.h"

namespace willrun::runtime {

/// Gives a step the kernel and the operands of its chain. Only the values that are needed
/// afterwards are stored. False where one kernel cannot hold it all, which is never so for one
/// assignment.
bool compile_chain(const Graph& graph, Step& step, const std::function<bool(size_t)>& is_needed);

}  // namespace willrun::runtime
