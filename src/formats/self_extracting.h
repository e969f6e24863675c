#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/file_type.h"
#include "io/source.h"

// Programs and scripts that carry the real build with them, and mount or unpack it when run.

namespace willrun {

struct CarriedArchive {
  enum class Kind : uint8_t { Squashfs, Zip, PyInstaller, Unread };

  Kind kind = Kind::Unread;
  Extent extent;
  std::string_view description;  // of the whole file, for Unread: "a self-extracting 7z archive"
};

/// It takes two steps, before and after the program itself is read, so that a stream goes forward.
class CarriedArchiveSearch {
 public:
  /// Reads only the front of a binary of this type.
  CarriedArchiveSearch(Source& program, FileType type);

  [[nodiscard]] std::optional<CarriedArchive> finish(Source& program) const;

 private:
  FileType type_;
  uint64_t end_ = 0;         // of the program, as its headers say; 0 where they do not
  std::string_view packer_;  // what its front shows it to be
};

/// What follows the text of a script that starts with "#!"; nothing for any other file.
std::optional<CarriedArchive> find_archive_behind_script(Source& file);

struct PyInstallerBinary {
  std::string name;
  Extent stored;
  uint64_t size = 0;
  bool is_compressed = false;  // with zlib
};

/// The libraries and data files in PyInstaller's archive. There are none in a one-folder program,
/// where they lie beside it.
std::vector<PyInstallerBinary> read_pyinstaller_table(Source& archive);

}  // namespace willrun
