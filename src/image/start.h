#pragma once

#include <memory>

#include "fs/node_tree.h"
#include "model/container_start.h"

namespace willrun {

/// `root` is the image's tree as its layers leave it. Throws LimitError for a loader configuration
/// beyond reason, as does the next.
StartFacts read_start_facts(const FileTree& root, const ContainerImage& image);

/// The tree in which libraries are found once NVIDIA's toolkit has run ldconfig again. It shares
/// the files of `root`, and reads only the headers of the libraries that ldconfig would.
std::shared_ptr<const NodeTree> as_started(std::shared_ptr<const NodeTree> root,
                                           const ContainerImage& image);

}  // namespace willrun
