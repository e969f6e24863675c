#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace willrun {

/// The version of a Python package, as PEP 440 defines and orders it: 1.0 equals 1.0.0.
struct PackageVersion {
  enum class Phase : uint8_t { Alpha, Beta, Candidate };

  uint64_t epoch = 0;
  std::vector<uint64_t> release;
  std::optional<std::pair<Phase, uint64_t>> pre;
  std::optional<uint64_t> post;
  std::optional<uint64_t> dev;
  std::vector<std::string> local;  // in lower case; numbers have no leading zeros

  /// Takes every spelling that the PEP allows, with numbers of up to 64 bits.
  static std::optional<PackageVersion> parse(std::string_view text);

  std::weak_ordering operator<=>(const PackageVersion& other) const;
  bool operator==(const PackageVersion& other) const;
};

/// "2.8.0" of "2.8.0+cu128".
inline std::string_view public_version(std::string_view version) {
  return version.substr(0, version.find('+'));
}

/// "cu128" of "2.8.0+cu128"; empty where it has none.
inline std::string_view local_label(std::string_view version) {
  const size_t plus = version.find('+');
  return plus == std::string_view::npos ? std::string_view() : version.substr(plus + 1);
}

/// Whether an installed version meets specifiers such as ">=1.2,!=1.3.*" (pre-releases allowed, as
/// `pip check` does). Empty where either cannot be parsed.
std::optional<bool> satisfies(std::string_view version, std::string_view specifiers);

/// Removes an operator such as ">=" from the front of `text`, and gives it; empty if there is none.
std::string_view consume_version_operator(std::string_view& text);

}  // namespace willrun
