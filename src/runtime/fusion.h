#pragma once

#include "runtime/plan.h"

namespace willrun::runtime {

/// Joins neighbouring elementwise steps, and makes a kernel of each chain.
std::vector<Step> fuse(const Graph& graph, std::vector<Step> steps);

}  // namespace willrun::runtime
