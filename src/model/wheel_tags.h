#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/host.h"

namespace willrun {

/// A platform tag, such as manylinux_2_28_x86_64. `any` leaves every field empty.
struct WheelPlatform {
  std::string os;
  std::vector<std::string> cpus;
  std::optional<Libc> libc;
  std::optional<Version> least;  // of that C library, or of macOS
  bool is_old_spelling = false;  // manylinux2014 for manylinux_2_17

  static WheelPlatform parse(std::string_view tag);

  /// Whether its OS, CPU and kind of C library are the host's, as far as those are known.
  [[nodiscard]] bool is_for(const HostInfo& host) const;
  /// The same, and the host is also new enough.
  [[nodiscard]] bool fits(const HostInfo& host) const;
  /// "Linux x86_64 with glibc 2.28 or newer".
  [[nodiscard]] std::string text() const;
};

/// What a wheel's file name says of where it can be installed.
struct WheelTags {
  std::vector<std::string> pythons;  // "cp312", "py3"
  std::vector<std::string> abis;     // "cp312", "abi3", "none"
  std::vector<WheelPlatform> platforms;
  std::optional<std::pair<uint64_t, std::string>> build;  // the greater wins among equal tags

  /// An installer takes the wheel with the least.
  using Rank = std::array<int, 5>;

  /// Empty unless the path names a wheel as an installer requires.
  static std::optional<WheelTags> of_file(std::string_view path);
  /// The same for a bare name, in which a `!` is that of a version's epoch.
  static std::optional<WheelTags> of_name(std::string_view file_name);

  /// Empty where it does not install. An open release of the system is a current one.
  [[nodiscard]] std::optional<Rank> rank(const HostInfo& host, const PythonAbi& python) const;

  [[nodiscard]] bool fits_platform(const HostInfo& host) const;
  [[nodiscard]] bool fits_python(const PythonAbi& python) const;
  /// "Python 3.12" or "Python 3.9 or newer"; empty where any Python 3 will do.
  [[nodiscard]] std::string describe_pythons() const;
};

}  // namespace willrun
