#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/source.h"

namespace willrun {

struct ZipEntry {
  std::string name;
  uint64_t header_offset = 0;
  uint64_t compressed_size = 0;
  uint64_t size = 0;
  uint32_t crc32 = 0;
  uint16_t method = 0;
  bool encrypted = false;
  uint16_t mode = 0;  // as stat gives it; 0 unless the zip was made on Unix

  [[nodiscard]] bool is_compressed() const { return method != 0; }
  [[nodiscard]] bool is_executable() const;
  /// Its content is then what the link holds.
  [[nodiscard]] bool is_link() const;
};

enum class ZipFolders : uint8_t { Drop, Keep };

/// Whether it ends in a directory whose offsets count from its start.
bool has_zip_directory(Source& zip);

/// The files of a zip, in the order they lie in it. Folders, whose names end in a slash, come last.
std::vector<ZipEntry> read_zip_directory(Source& zip, ZipFolders folders = ZipFolders::Drop);

/// Why `entry` cannot be opened although it may be intact; empty if it can.
std::string zip_obstacle(const ZipEntry& entry);

/// The entry's content, which borrows `zip`.
std::unique_ptr<Source> open_zip_entry(Source& zip, const ZipEntry& entry);

/// Hands the entry's content to `use`, and checks it against its checksum if `use` returns true.
void use_zip_entry(Source& zip, const ZipEntry& entry, const std::function<bool(Source&)>& use);

}  // namespace willrun
