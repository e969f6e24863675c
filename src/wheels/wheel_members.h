#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "fs/archive/zip.h"
#include "wheels/wheel_facts.h"

namespace willrun {

/// What is kept of a member.
enum class MemberKind : uint8_t {
  Name,    // and its size
  Record,  // a text that describes the package
  Text,
  Source,  // of Python
  Binary,
};

MemberKind kind_of_member(const ZipEntry& member);
bool is_read_for(MemberKind kind, WheelPart part);

/// Where an installer puts a member.
struct InstallPlace {
  enum class Scheme : uint8_t { Site, Scripts, Data, Headers };

  Scheme scheme = Scheme::Site;
  std::string path;  // from the scheme's folder
};

/// Throws Error for a name that leads out of that folder.
InstallPlace place_of_member(const ZipEntry& member);

/// The name of the one dist-info folder. Throws Error if there is none, or several.
std::string find_info_folder(std::span<const ZipEntry> directory);

}  // namespace willrun
