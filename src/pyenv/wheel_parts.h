#pragma once

#include "catalog/catalog.h"
#include "fs/file_tree.h"
#include "model/artifact.h"

namespace willrun {

/// Marks the files of a wheel that its Python code treats as optional. `artifact` is what was read
/// from the wheel, whose members lie in the folder `root`.
void mark_optional_parts(const FileTree& members, const std::string& root, Artifact& artifact,
                         const Catalog& catalog);

}  // namespace willrun
