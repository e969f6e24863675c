#pragma once

#include "runtime/plan.h"

namespace willrun::runtime {

/// Has each operator that works row by row compute only the rows that are read afterwards.
void narrow_to_needed_rows(Graph& graph, const PlanOptions& options);

}  // namespace willrun::runtime
