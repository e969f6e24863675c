#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fs/node_tree.h"

// What glibc's ldconfig would make of a tree, worked out without changing it.

namespace willrun {

struct ListedFolder {
  std::string path;
  std::string listed_in;  // the configuration file; empty for one of the system's own
};

/// Those of ld.so.conf and its includes, and then the system's own. Each exists, and comes once.
std::vector<ListedFolder> ldconfig_folders(const FileTree& root, const std::string& cpu);

/// Where the distribution keeps its libraries, and so where the host's driver is mounted.
std::string main_library_folder(const FileTree& root, const std::string& cpu);

/// The file of one folder that ldconfig takes for a soname.
struct IndexedLibrary {
  std::string soname;
  std::string name;
  bool is_link = false;  // that goes by its own name, as "libx.so" does
};

/// Of the files whose names start with `prefix`.
std::vector<IndexedLibrary> index_folder(const FileTree& root, const std::string& folder,
                                         const std::string& cpu, std::string_view prefix = "");

/// The paths that match an absolute pattern, in which `*` is a part of a name. They are sorted.
std::vector<std::string> expand_pattern(const FileTree& root, std::string_view pattern);

/// `root` with a new /etc/ld.so.cache, and with the links that ldconfig makes.
std::shared_ptr<const NodeTree> after_ldconfig(std::shared_ptr<const NodeTree> root,
                                               const std::string& cpu);

}  // namespace willrun
