#pragma once

#include <string>
#include <string_view>

#include "fs/file_tree.h"
#include "model/environment.h"

namespace willrun {

/// Fills the package's lists of files from the record in its folder `info`, or else from the disk.
void read_package_files(const FileTree& files, const std::string& info, Package& package);

/// Puts a file into the list that it belongs in, if there is one. Returns it if it is a library.
RecordedFile* add_package_file(Package& package, const std::string& root, std::string_view path);

/// Of a line of RECORD. Most are of headers, data and compiled Python, and an environment has
/// 100,000.
bool may_be_of_interest(std::string_view line);

}  // namespace willrun
