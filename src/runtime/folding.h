#pragma once

#include "runtime/plan.h"

namespace willrun::runtime {

/// For each step, whether running it once, before all others, does for every run.
std::vector<bool> find_constant_steps(const Graph& graph, const std::vector<Step>& steps);

}  // namespace willrun::runtime
