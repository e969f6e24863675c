// Which of a wheel's members are read is settled by its directory alone, so that the others need
// not be fetched.

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "wheels/wheel_facts.h"

namespace willrun {
namespace {

bool may_be_binary(const ZipEntry& member) {
  // A program and a script may both have no suffix, but a script is seldom this long.
  constexpr uint64_t kLongestScript = 64U << 10U;
  const std::string_view name = base_name(member.name);
  if (is_named_as_library(name) || name.ends_with(".exe") || name.ends_with(".kpack")) return true;
  if (name.find('.') != std::string_view::npos) return false;
  return name == "pyd" || name.starts_with("ptxas") || name.starts_with("nvcc") ||
         (member.is_executable() && member.size > kLongestScript);
}

bool is_record_text(const ZipEntry& member) {
  const size_t slash = member.name.find('/');
  const std::string_view name = std::string_view(member.name).substr(slash + 1);
  return slash != std::string::npos && member.name.substr(0, slash).ends_with(".dist-info") &&
         (name == "METADATA" || name == "WHEEL");
}

}  // namespace

bool is_pure_wheel(std::span<const ZipEntry> directory) {
  return std::ranges::none_of(directory, may_be_binary);
}

std::vector<const ZipEntry*> members_for(std::span<const ZipEntry> directory, WheelPart part) {
  std::vector<const ZipEntry*> members;
  for (const ZipEntry& member : directory) {
    if (is_record_text(member) || (part >= WheelPart::Sources && member.name.ends_with(".py")) ||
        (part == WheelPart::Whole && may_be_binary(member)))
      members.push_back(&member);
  }
  return members;
}

}  // namespace willrun
