#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/version.h"
#include "model/platform.h"

namespace willrun {

/// A requirement such as "torch[opt] (>=2.1, <3); sys_platform == 'linux'".
struct Pep508Requirement {
  std::string name;                 // in lower case, with hyphens
  std::vector<std::string> extras;  // likewise
  std::string specifiers;           // without spaces or parentheses; empty for a URL
  std::string marker;

  /// Versions and the marker are checked only when they are evaluated, so that a package with an
  /// outdated form such as ">=1.*" still names what it needs.
  static std::optional<Pep508Requirement> parse(std::string_view line);
};

/// "flash-attn" for "Flash_Attn". Empty unless it may be the name of a package, an extra or a
/// group.
std::optional<std::string> parse_project_name(std::string_view name);

/// "torch" for "torch[opt]>=2"; empty where it is malformed.
std::string name_in_requirement(std::string_view line);

/// By name: python_version, sys_platform, platform_machine, extra and the rest. A set has commas
/// between its names: `extras` and `dependency_groups` are sets, and in a uv.lock so is `extra`.
using MarkerValues = std::map<std::string, std::string, std::less<>>;

/// Those of CPython, with no extra. What is not known is left out, so that a marker which asks for
/// it has no answer. The last number of `python` is its `patch`, which by default is a late one.
MarkerValues marker_values(const Platform& platform, const std::optional<Version>& python,
                           int patch = 99);

/// Whether it has the grammar and the variables of a marker.
bool is_sound_marker(std::string_view marker);

/// Empty where it is malformed or the answer depends on a variable that `values` lacks. An empty
/// marker holds. One that nests too deep counts as malformed.
std::optional<bool> evaluate_marker(std::string_view marker, const MarkerValues& values);

}  // namespace willrun
