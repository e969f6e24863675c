#pragma once

#include "runtime/plan.h"

namespace willrun::runtime {

/// The steps that do a node's work: our kernels where they suit it, and else one call. It may add
/// buffers and values to the graph.
std::vector<Step> lower(Graph& graph, size_t node, const PlanOptions& options);

}  // namespace willrun::runtime
