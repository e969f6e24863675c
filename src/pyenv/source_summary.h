#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fs/file_tree.h"
#include "pyenv/python_source.h"

namespace willrun {

/// What the environment reader asks of most Python sources.
struct SourceDigest {
  uint64_t size = 0;  // of its text
  PythonSource scan;
  bool may_test_cpu = false;
};

/// Stands for a source whose text was not kept. It owns the strings of its scan.
struct SourceSummary : FileSummary {
  SourceDigest digest;
};

/// Digests the sources of one package, and leaves out what can tell nothing about that package.
class SourceDigester {
 public:
  static constexpr size_t kMostBytes = 4U << 20U;  // of a source, as FileTree::read_text reads

  explicit SourceDigester(const std::vector<std::string>& binaries);

  /// The result borrows from `text`, whose line ends it may change.
  [[nodiscard]] SourceDigest digest(std::string& text) const;

 private:
  [[nodiscard]] bool may_matter(std::string_view string) const;

  std::set<std::string, std::less<>> stems_;
  bool has_modules_ = false;
};

/// Whether some reader wants this source's very text.
bool is_read_as_text(std::string_view path);
/// Whether it is named after a GPU interface.
bool is_named_as_bindings(std::string_view path);

}  // namespace willrun
