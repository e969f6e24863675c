#include "base/version.h"

#include <array>

#include <algorithm>
#include "base/format.h"
#include "base/text.h"

namespace willrun {

std::optional<Version> Version::parse(std::string_view text) {
  constexpr uint64_t kLargestPart = 999'999;
  std::array<int, 3> numbers{};
  for (int& each : numbers) {
    const size_t dot = text.find('.');
    const auto number = parse_number(text.substr(0, dot));
    if (!number || *number > kLargestPart) break;
    each = static_cast<int>(*number);
    if (dot == std::string_view::npos) return Version{numbers[0], numbers[1], numbers[2]};
    text.remove_prefix(dot + 1);
  }
  return std::nullopt;
}

std::optional<Version> Version::leading(std::string_view text) {
  constexpr size_t kParts = 3;
  text = text.substr(0, text.find_first_not_of(".0123456789"));
  auto parts = split(text, ".");
  parts.resize(std::min(parts.size(), kParts));
  return parse(join({parts.begin(), parts.end()}, "."));
}

std::string Version::text() const {
  return patch == 0 ? formatted("{}.{}", major, minor) : formatted("{}.{}.{}", major, minor, patch);
}

}  // namespace willrun
