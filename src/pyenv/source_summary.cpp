// An environment has half a gigabyte of Python, of which the readers want little more than the
// imports. What is left out here must be only what `import_walk` and `cpu_choice` pass over, and a
// reader that starts to read another source as text must add it to `is_read_as_text`.

#include "pyenv/source_summary.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "pyenv/cpu_choice.h"
#include "pyenv/import_walk.h"

namespace willrun {

SourceDigester::SourceDigester(const std::vector<std::string>& binaries) {
  for (const std::string& path : binaries) {
    std::string_view stem = base_name(path).substr(0, base_name(path).find('.'));
    stems_.emplace(stem);
    if (consume_prefix(stem, "lib")) stems_.emplace(stem);
    has_modules_ = has_modules_ || is_module(path);
  }
}

bool SourceDigester::may_matter(std::string_view string) const {
  constexpr size_t kNowhere = std::string_view::npos;
  if (string.find(' ') != kNowhere) return false;
  if (string.starts_with("lib") || string.find("nvcc") != kNowhere ||
      string.find("nvrtc") != kNowhere)
    return true;
  if (stems_.empty()) return false;
  return std::ranges::any_of(split(string, "/.\\"), [&](std::string_view word) {
    const std::string_view start = word.substr(0, word.find_first_of("{%*"));
    const auto stem = stems_.lower_bound(start);
    const bool is_pattern = start.size() < word.size() && start.size() > 1;
    return stem != stems_.end() && (is_pattern ? stem->starts_with(start) : *stem == start);
  });
}

SourceDigest SourceDigester::digest(std::string& text) const {
  if (line_end_of(text) == '\r') std::ranges::replace(text, '\r', '\n');
  SourceDigest digest{text.size(), scan_python(text), has_modules_ && names_cpu_test(text)};
  std::set<std::string_view> seen;
  std::erase_if(digest.scan.strings, [&](std::string_view string) {
    return !may_matter(string) || !seen.insert(string).second;
  });
  return digest;
}

bool is_named_as_bindings(std::string_view path) {
  constexpr std::array kNames = {"*cuda*", "hip.py", "*opencl*", "*vulkan*"};
  const std::string_view name = base_name(path);
  return std::ranges::any_of(kNames, [&](const char* each) { return matches_pattern(name, each); });
}

bool is_read_as_text(std::string_view path) {
  constexpr std::array kEnds = {"torch/version.py", "torch/__init__.py",
                                "backends/nvidia/compiler.py", "backends/intel/driver.py"};
  return is_named_as_bindings(path) ||
         std::ranges::any_of(kEnds, [&](const char* end) { return path.ends_with(end); });
}

}  // namespace willrun
