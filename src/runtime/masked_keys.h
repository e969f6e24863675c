#pragma once

#include "runtime/plan.h"

namespace willrun::runtime {

/// Has each linear layer that only makes an attention's keys or values skip the masked ones.
std::vector<Step> skip_masked_keys(Graph& graph, std::vector<Step> steps);

}  // namespace willrun::runtime
