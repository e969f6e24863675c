#include "explain/suppliers.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"

namespace willrun {
namespace {

/// cuDNN's major is independent of CUDA's, and is the last digit of each part's name.
std::string cudnn_major_of(const std::string& name) {
  const auto is_like = [&](const char* pattern) { return matches_pattern(name, pattern); };
  if (!is_like("libcudnn*.so.#") && !is_like("cudnn*64_#.dll")) return {};
  return name.substr(name.find_last_of("0123456789"), 1);
}

std::vector<const NvidiaWheel*> rows_holding(const std::string& name, const Catalog& catalog) {
  const bool is_cudnn = !cudnn_major_of(name).empty();
  std::vector<const NvidiaWheel*> rows;
  for (const NvidiaWheel& row : catalog.nvidia_wheels) {
    if (is_cudnn ? row.library == "cudnn" : row.holds(name)) rows.push_back(&row);
  }
  return rows;
}

}  // namespace

std::vector<std::string> wheels_holding(std::string_view path, const Catalog& catalog) {
  std::vector<std::string> wheels;
  if (path.empty()) return wheels;
  for (const NvidiaWheel* row : rows_holding(lower(base_name(path)), catalog))
    add_unique(wheels, row->wheel);
  return wheels;
}

std::string advice_for_missing(std::string_view path, const Catalog& catalog) {
  const std::string name = lower(base_name(path));
  if (name.empty()) return {};
  const std::string_view variable = name.ends_with(".dll") ? "PATH" : "LD_LIBRARY_PATH";
  if (const std::string major = cudnn_major_of(name); !major.empty()) {
    return formatted(
        "Install cuDNN {}, for which no other major can stand in, and add its directory to {}. "
        "Where PyTorch brings another major, use a release of the program that is built for that "
        "one instead",
        major, variable);
  }
  if (const auto rows = rows_holding(name, catalog); rows.size() == 1) {
    return formatted(
        "This library belongs to CUDA {0}. Install the wheel {1} or a CUDA {0} toolkit and add its "
        "directory to {2}, or use a build of the program for the CUDA major that is installed",
        rows.front()->cuda, rows.front()->wheel, variable);
  }
  for (const SystemLibrary& row : catalog.system_libraries) {
    if (lower(row.soname) != name) continue;
    return formatted("Install the system package that has it, which is {} on Debian and Ubuntu",
                     row.apt);
  }
  if (is_torch_library(name)) {
    return "This library is PyTorch's own. Import torch first, and if it is still missing, install "
           "the extension that was built for this release and variant of PyTorch";
  }
  return {};
}

}  // namespace willrun
