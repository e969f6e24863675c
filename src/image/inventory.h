#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "fs/file_tree.h"

namespace willrun {

/// The environments and the possible binaries under a folder, found without following a link.
struct Inventory {
  std::vector<std::string> environments;
  std::vector<std::string> binaries;  // outside those
};

enum class Packages : uint8_t { Skip, Enter };

Inventory take_inventory(const FileTree& files, const std::string& top,
                         Packages packages = Packages::Skip);

bool lies_in_any(const std::string& path, std::initializer_list<std::string_view> patterns);

}  // namespace willrun
