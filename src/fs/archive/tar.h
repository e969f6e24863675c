#pragma once

#include <functional>
#include <string>

#include "io/source.h"

namespace willrun {

inline constexpr size_t kTarBlockSize = 512;

/// Whether `front` starts with a tar header. Old ones have no magic, so the checksum decides.
bool is_tar_header(Bytes front);

struct TarEntry {
  enum class Type : uint8_t { File, Folder, Link, HardLink, Device };

  Type type = Type::File;
  std::string name;
  std::string target;  // what a link holds, or the earlier entry that a hard link shares
  Extent content;
  bool is_executable = false;
};

/// Some tools end an image's layer with its last file's last byte, and its digest shows it whole.
enum class TarEnd : uint8_t { Marked, MayBeBare };

/// Visits the entries in order, for as long as `visit` returns true. It reads only forward.
void for_each_tar_entry(Source& tar, const std::function<bool(const TarEntry&)>& visit,
                        TarEnd end = TarEnd::Marked);

}  // namespace willrun
