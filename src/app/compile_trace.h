#pragma once

#include <string>
#include <vector>

#include "model/routing.h"

namespace willrun {

/// The graphs that the logs in these TORCH_TRACE folders record, by id. Lines that cannot be read,
/// as after a crash, are passed over.
std::vector<TracedGraph> read_compile_traces(const std::vector<std::string>& folders);

/// A trace names no class where the graph does not use `self`. This reads the program's files.
void find_classes_in_source(TracedGraph& graph);

}  // namespace willrun
