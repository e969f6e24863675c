#pragma once

#include <span>

#include "fs/archive/tar.h"
#include "fs/memory_tree.h"

namespace willrun {

/// One entry of an image's layer. It borrows its texts.
struct LayerEntry {
  TarEntry::Type type = TarEntry::Type::File;
  std::string_view name;
  std::string_view target;
  uint64_t size = 0;
  bool is_executable = false;
  std::shared_ptr<const FileContent> content;
};

/// Does to `lower` what unpacking the layer over it would.
void apply_layer(std::span<const LayerEntry> layer, MemoryTree& lower);

}  // namespace willrun
