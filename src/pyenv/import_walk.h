#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "pyenv/python_source.h"
#include "pyenv/source_summary.h"

namespace willrun {

/// The files of one package, by their paths from the folder that it is installed in.
struct PackageTree {
  std::string name;
  const std::vector<std::string>* sources;  // of Python
  std::vector<std::string> binaries;
  std::function<std::string(const std::string& source)> read;
  bool is_skimmed = false;  // a third as much is read
  /// Where it is set and gives one, that stands in for the source.
  std::function<std::shared_ptr<const SourceSummary>(const std::string& source)> summary;
};

struct BinaryReach {
  Reach reach = Reach::None;
  std::string feature;  // the module that it is, or the first that names it
};

/// What a package's Python code leads to, as far as the files nearest to its top show.
struct PackageReach {
  bool has_entry = false;                // something of Python's to import
  std::vector<BinaryReach> binaries;     // in the order of the tree's
  std::map<std::string, Reach> imports;  // of other packages, that their own module does not guard
  std::set<std::string> preloads;        // names given to ctypes, up to the first dot: "libcurand"
  Reach names_nvcc = Reach::None;        // that of the first source with such a string
  bool names_nvrtc = false;

  /// The surest of `imports` that is of one of these modules, or of something inside one.
  [[nodiscard]] Reach of_any(const std::vector<std::string>& modules) const;
};

/// Follows imports from the package's top. Nothing is run.
PackageReach walk_imports(const PackageTree& tree);

/// The modules that a user of the package imports: "torch", "nvidia.dali".
std::vector<std::string> top_modules(const std::string& package,
                                     const std::vector<std::string>& sources);

/// Whether Python imports it, or a package loads it as one of its own modules.
bool is_module(std::string_view path);
/// The same, where its name has a tag of Python's.
bool is_tagged_module(std::string_view path);

}  // namespace willrun
