// A wheel's name ends in three tags: Python, ABI and platform (PEP 425). Each may be a set with
// dots between its members, and an installer takes the wheel if it supports any one combination. It
// goes by the name alone, and never looks at the files. Of several wheels it takes the most
// specific: first one for this platform, then one for this very Python, and then one for the newest
// system.

#include "model/wheel_tags.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"

namespace willrun {
namespace {

std::vector<std::string> cpus_in_tag(std::string_view name) {
  if (name == "universal2") return {"aarch64", "x86_64"};
  for (const std::string_view each : {"amd64", "intel", "universal", "fat3", "fat64"}) {
    if (name == each) return {"x86_64"};
  }
  if (name == "i686" || name == "i386") return {"x86"};
  return {std::string(name == "arm64" ? "aarch64" : name)};
}

/// Takes "2_28_" off the front.
std::optional<Version> take_tag_version(std::string_view& tag) {
  const auto parts = split(tag, "_", EmptyParts::Keep);
  if (parts.size() < 3) return std::nullopt;
  tag.remove_prefix(parts[0].size() + parts[1].size() + 2);
  return Version::parse(formatted("{}.{}", parts[0], parts[1]));
}

/// The minor version in "cp312" or "py312", if the tag starts with `prefix`.
std::optional<int> minor_in_tag(std::string_view tag, std::string_view prefix) {
  constexpr size_t kMostDigits = 3;
  if (!consume_prefix(tag, prefix) || tag.size() > kMostDigits) return std::nullopt;
  const auto minor = parse_number(tag);
  return minor ? std::optional(static_cast<int>(*minor)) : std::nullopt;
}

/// Its place in the order cp312-cp312, cp312-abi3, cp312-none, cp311-abi3, py312, py3, py311. Empty
/// where that Python does not take it.
std::optional<int> rank_python_tag(const PythonAbi& python, std::string_view tag,
                                   std::string_view abi) {
  constexpr int kAnyImplementation = 10'000;
  const int own = python.version.minor;
  const auto cpython = minor_in_tag(tag, "cp3");
  if (abi == "none") {
    if (cpython == own) return 2;
    if (tag == "py3") return kAnyImplementation + 1;
    const int age = own - minor_in_tag(tag, "py3").value_or(own + 1);
    return age < 0 ? std::nullopt : std::optional(kAnyImplementation + (2 * age));
  }
  if (!cpython || *cpython > own) return std::nullopt;
  if (abi == (python.is_free_threaded ? "abi3t" : "abi3")) return 1 + (2 * (own - *cpython));
  // Up to 3.7 the ABI's name also said that pymalloc is in use.
  const bool is_exact = cpython == own && abi == formatted("cp3{}{}{}", own, own < 8 ? "m" : "",
                                                           python.is_free_threaded ? "t" : "");
  return is_exact ? std::optional(0) : std::nullopt;
}

/// The best among all the combinations.
std::optional<int> rank_python_tags(const PythonAbi& python, const std::vector<std::string>& tags,
                                    const std::vector<std::string>& abis) {
  std::optional<int> best;
  for (const std::string& tag : tags) {
    for (const std::string& abi : abis) {
      const auto rank = rank_python_tag(python, tag, abi);
      if (rank && (!best || *rank < *best)) best = rank;
    }
  }
  return best;
}

}  // namespace

WheelPlatform WheelPlatform::parse(std::string_view tag) {
  constexpr std::array<std::pair<std::string_view, int>, 3> kLegacy = {
      {{"manylinux1_", 5}, {"manylinux2010_", 12}, {"manylinux2014_", 17}}};
  if (tag == "any") return {};
  if (tag == "win32") return {"windows", {"x86"}};
  if (consume_prefix(tag, "win_")) return {"windows", cpus_in_tag(tag)};
  if (consume_prefix(tag, "linux_")) return {"linux", cpus_in_tag(tag)};
  for (const auto& [prefix, minor] : kLegacy) {
    if (consume_prefix(tag, prefix))
      return {"linux", cpus_in_tag(tag), Libc::Glibc, Version{2, minor}, true};
  }
  WheelPlatform platform{"linux"};
  if (consume_prefix(tag, "manylinux_")) {
    platform.libc = Libc::Glibc;
  } else if (consume_prefix(tag, "musllinux_")) {
    platform.libc = Libc::Musl;
  } else if (consume_prefix(tag, "macosx_")) {
    platform.os = "macos";
  } else {
    return {std::string(tag)};
  }
  platform.least = take_tag_version(tag);
  platform.cpus = cpus_in_tag(tag);
  return platform;
}

bool WheelPlatform::is_for(const HostInfo& host) const {
  const Platform& its = host.platform;
  // A machine that is not said to be a Mac is none.
  return (os.empty() || (its.os.empty() && os != "macos") || os == its.os) &&
         (cpus.empty() || its.cpu.empty() || contains(cpus, its.cpu)) &&
         (!libc || !host.libc || libc == host.libc->kind);
}

bool WheelPlatform::fits(const HostInfo& host) const {
  const std::optional<Version> has = host.libc ? host.libc->version : host.os_version;
  return is_for(host) && (!least || !has || *least <= *has);
}

std::string WheelPlatform::text() const {
  const std::string cpu = list_in_words(cpus, "or");
  const std::string floor = least ? formatted(" {} or newer", least->text()) : "";
  if (libc) {
    return formatted("{} with {}{}", describe_platform({os, cpu}), CLibrary{*libc}.text(), floor);
  }
  return least ? formatted("{}{} on {}", describe_platform({os}), floor, cpu)
               : describe_platform({os, cpu});
}

std::optional<WheelTags> WheelTags::of_file(std::string_view path) {
  return of_name(base_name(path));
}

std::optional<WheelTags> WheelTags::of_name(std::string_view file_name) {
  const std::string name = lower(file_name);
  std::string_view stem = name;
  if (!consume_suffix(stem, ".whl")) return std::nullopt;
  // A browser names a second download "... (1).whl".
  const auto fields = split(stem.substr(0, stem.find_first_of(" (")), "-");
  if (fields.size() != 5 && fields.size() != 6) return std::nullopt;
  WheelTags tags;
  if (fields.size() == 6) {
    const std::string_view number = fields[2].substr(0, fields[2].find_first_not_of("0123456789"));
    tags.build.emplace(parse_number(number).value_or(0), fields[2].substr(number.size()));
  }
  for (const auto tag : split(fields[fields.size() - 3], ".")) tags.pythons.emplace_back(tag);
  for (const auto tag : split(fields[fields.size() - 2], ".")) tags.abis.emplace_back(tag);
  for (const auto tag : split(fields.back(), "."))
    tags.platforms.push_back(WheelPlatform::parse(tag));
  // Anything else with that many hyphens was renamed, and says nothing.
  const auto is_python_tag = [](const std::string& tag) {
    return is_letter(tag.front()) && is_digit(tag.back());
  };
  if (tags.abis.empty() || tags.platforms.empty() ||
      std::ranges::none_of(tags.pythons, is_python_tag))
    return std::nullopt;
  return tags;
}

bool WheelTags::fits_platform(const HostInfo& host) const {
  return std::ranges::any_of(platforms, [&](const WheelPlatform& each) { return each.fits(host); });
}

bool WheelTags::fits_python(const PythonAbi& python) const {
  return rank_python_tags(python, pythons, abis).has_value();
}

std::optional<WheelTags::Rank> WheelTags::rank(const HostInfo& host,
                                               const PythonAbi& python) const {
  std::optional<Rank> best;
  for (const WheelPlatform& platform : platforms) {
    const bool is_pure = platform.os.empty();
    if (!platform.fits(host) || (is_pure && !contains(abis, "none"))) continue;
    const auto by_python = rank_python_tags(python, pythons, abis);
    if (!by_python) break;
    const Version least = platform.least.value_or(Version{});
    const Rank rank = {is_pure ? 1 : 0, *by_python, -least.major, -least.minor,
                       platform.is_old_spelling || platform.cpus.size() > 1 ? 1 : 0};
    if (!best || rank < *best) best = rank;
  }
  return best;
}

std::string WheelTags::describe_pythons() const {
  if (contains(pythons, "py3") && contains(abis, "none")) return {};
  std::vector<std::string> names;
  for (const std::string& tag : pythons) {
    const auto minor = minor_in_tag(tag, tag.starts_with("cp") ? "cp3" : "py3");
    for (const std::string& abi : abis) {
      const bool is_floor = abi.starts_with("abi3") || tag.starts_with("py");
      add_unique(names, minor ? formatted("Python 3.{}{}{}", *minor, abi.ends_with('t') ? "t" : "",
                                          is_floor ? " or newer" : "")
                              : "the Python that is tagged " + tag);
    }
  }
  return list_in_words(names, "or");
}

}  // namespace willrun
