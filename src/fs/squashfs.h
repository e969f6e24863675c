#pragma once

#include <cstdint>
#include <memory>

#include "fs/node_tree.h"

namespace willrun {

/// Whether `front` starts with the superblock of a squashfs, of any version.
bool is_squashfs(Bytes front);

/// The squashfs 4.0 file system at `offset` of `file`, which must be one that can be cloned and is
/// not needed afterwards. Its names are read now, and its files when they are opened.
std::shared_ptr<const NodeTree> squashfs_tree(const Source& file, uint64_t offset);

}  // namespace willrun
