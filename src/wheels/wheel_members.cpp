// A wheel ("Binary distribution format", packaging.python.org) is a zip that is unpacked into
// site-packages, but for NAME.data, whose folders each stand for another place. Which members are
// read is settled by the directory alone, so that the others need not be fetched.

#include "wheels/wheel_members.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"

namespace willrun {
namespace {

/// Its top folder, which is empty for a name without one, and the rest.
std::pair<std::string_view, std::string_view> split_top(std::string_view name) {
  const size_t slash = name.find('/');
  if (slash == std::string_view::npos) return {"", name};
  return {name.substr(0, slash), name.substr(slash + 1)};
}

/// No reader opens any other program.
bool is_compiler_member(std::string_view name) {
  consume_suffix(name, ".exe");
  return (name.starts_with("ptxas") || name.starts_with("nvcc")) &&
         name.find('.') == std::string_view::npos;
}

/// A library may be needed by any name, such as libhdf5.so.1a or QtCore.framework/QtCore.
bool may_be_loaded(std::string_view path) {
  const std::string_view name = base_name(path);
  return is_named_as_library(name) || name.ends_with(".kpack") ||
         matches_pattern(name, "lib*.so.#*") ||
         (name.find('.') == std::string_view::npos && matches_pattern(path, "*.framework/*"));
}

bool may_be_program(const ZipEntry& member) {
  // A program and a script may both have no suffix, but a script is seldom this long.
  constexpr uint64_t kLongestScript = 64U << 10U;
  const std::string_view name = base_name(member.name);
  return name.ends_with(".exe") || name == "pyd" ||
         (name.find('.') == std::string_view::npos && member.is_executable() &&
          member.size > kLongestScript);
}

}  // namespace

MemberKind kind_of_member(const ZipEntry& member) {
  const auto [top, rest] = split_top(member.name);
  if (top.ends_with(".dist-info"))
    return rest == "METADATA" || rest == "WHEEL" ? MemberKind::Record : MemberKind::Name;
  // Some wheels hold one by mistake, and it then counts as another package.
  if (top.ends_with(".egg-info") && (rest == "PKG-INFO" || rest == "top_level.txt"))
    return MemberKind::Record;
  if (rest.ends_with(".py")) return MemberKind::Source;
  if (rest.ends_with(".pth") && top.empty()) return MemberKind::Text;
  if (member.name.ends_with(".info/version")) return MemberKind::Text;  // ROCm's
  return may_be_loaded(member.name) || is_compiler_member(base_name(rest)) ? MemberKind::Binary
                                                                           : MemberKind::Name;
}

bool is_read_for(MemberKind kind, WheelPart part) {
  if (kind == MemberKind::Binary) return part == WheelPart::Whole;
  return kind == MemberKind::Record || (kind != MemberKind::Name && part >= WheelPart::Sources);
}

InstallPlace place_of_member(const ZipEntry& member) {
  using Scheme = InstallPlace::Scheme;
  constexpr std::array<std::pair<std::string_view, Scheme>, 5> kSchemes = {{
      {"purelib", Scheme::Site},
      {"platlib", Scheme::Site},
      {"scripts", Scheme::Scripts},
      {"data", Scheme::Data},
      {"headers", Scheme::Headers},
  }};
  const std::string name = tidy_path(member.name);
  if (name.empty() || is_absolute_path(name) || name == ".." || name.starts_with("../")) {
    throw Error(formatted("its member \"{}\" would be installed outside the environment",
                          printable(member.name)));
  }
  if (const auto [top, rest] = split_top(name); top.ends_with(".data")) {
    const auto [folder, path] = split_top(rest);
    for (const auto& [known, scheme] : kSchemes) {
      if (folder == known) return {scheme, std::string(path)};
    }
  }
  return {Scheme::Site, name};
}

std::string find_info_folder(std::span<const ZipEntry> directory) {
  std::string_view found;
  for (const ZipEntry& member : directory) {
    const std::string_view top = split_top(member.name).first;
    if (top == found || !top.ends_with(".dist-info")) continue;
    if (!found.empty()) {
      throw Error(formatted("it has two dist-info folders, {} and {}, so no installer takes it",
                            printable(found), printable(top)));
    }
    found = top;
  }
  if (found.empty()) throw Error("it is no wheel, since it has no dist-info folder");
  return std::string(found);
}

bool is_pure_wheel(std::span<const ZipEntry> directory) {
  return std::ranges::none_of(directory, [](const ZipEntry& member) {
    return kind_of_member(member) == MemberKind::Binary || may_be_program(member);
  });
}

std::vector<const ZipEntry*> members_for(std::span<const ZipEntry> directory, WheelPart part) {
  std::vector<const ZipEntry*> members;
  for (const ZipEntry& member : directory) {
    if (is_read_for(kind_of_member(member), part)) members.push_back(&member);
  }
  return members;
}

}  // namespace willrun
