#pragma once

#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "model/graph.h"

namespace willrun {

/// What is known to stop Inductor from compiling for these devices and dtypes, each with its fix.
std::vector<Finding> inductor_obstacles(const GraphFacts& graph, const CompileTools& tools,
                                        const Catalog& catalog);

/// The backends to try, in order, for a graph that no rule names.
std::vector<std::string> default_backends(const GraphFacts& graph);

}  // namespace willrun
