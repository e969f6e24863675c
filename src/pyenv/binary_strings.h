#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loader/library_store.h"

// What the strings inside a binary give away.

namespace willrun {

/// The drivers that it may open by name, as the catalog calls their libraries: "cuda", "opencl".
std::vector<std::string_view> drivers_named_in(const FileTree& files, const Library& library);

/// Whether it was compiled against NumPy 1, whose C interface NumPy 2 refuses to serve.
bool is_for_numpy_1(const FileTree& files, Library& library);

/// The release of ptxas or nvcc, from the text that it prints for --version.
std::optional<Version> compiler_release(const FileTree& files, const std::string& path);

/// Answers those three questions for a file that can be read only once.
struct StringsSummary : BinarySummary {
  std::vector<std::string> strings;  // as `find_telling_strings` gives them
  std::optional<Version> compiler_release;
};

/// Those of the strings that the first two questions look for which lie in its data.
std::vector<std::string> find_telling_strings(Source& binary, const HostLayout& layout);
std::optional<Version> find_compiler_release(Source& program);

}  // namespace willrun
