// A zip is read from its end (PKWARE's APPNOTE.TXT). The end record points at the central
// directory, which gives each member's name, sizes, checksum and place. A field too small for its
// value is all ones, and the value is in a zip64 record. A member's own header is used only for
// its length, because streaming writers leave its sizes zero and add a data descriptor.

#include "fs/archive/zip.h"

#include <algorithm>
#include <optional>

#include "base/collections.h"
#include "base/format.h"
#include "io/inflate.h"
#include "io/stream_source.h"

namespace willrun {
namespace {

constexpr uint32_t kSeeZip64 = 0xFFFFFFFF;
constexpr size_t kLocalHeaderSize = 30;

std::optional<Codec> codec_of_method(uint16_t method) {
  switch (method) {
    case 8: return Codec::Deflate;
    case 12: return Codec::Bzip2;
    case 93: return Codec::Zstd;
    case 95: return Codec::Xz;
    default: return std::nullopt;
  }
}

Extent find_directory(Source& zip) {
  constexpr size_t kEndSize = 22;
  constexpr size_t kLocatorSize = 20;
  constexpr size_t kLongestComment = 0xFFFF;
  const uint64_t tail_size =
      std::min<uint64_t>(zip.size(), kLocatorSize + kEndSize + kLongestComment);
  const Bytes tail = zip.read(zip.size() - tail_size, tail_size, "the zip's end");

  // A comment may itself hold the signature, so a candidate must also account for what follows.
  for (size_t at = tail.size(); at > 0;) {
    at = tail.text().rfind("PK\5\6", at - 1);
    if (at == std::string_view::npos) break;
    if (!fits(at, kEndSize, tail.size())) continue;
    if (!fits(at + kEndSize, tail.u16(at + 20), tail.size())) continue;
    if (at >= kLocatorSize && tail.slice(at - kLocatorSize, 4).starts_with("PK\6\7")) {
      const uint64_t offset = tail.u64(at - kLocatorSize + 8);
      const Bytes end = zip.read(offset, 56, "the zip64 end record");
      if (!end.starts_with("PK\6\6")) throw FormatError("corrupt zip64 end record", offset);
      return {end.u64(48), end.u64(40)};
    }
    const Extent directory{tail.u32(at + 16), tail.u32(at + 12)};
    if (directory.end() == zip.size() - tail_size + at) return directory;
  }
  throw Error("truncated or corrupt zip: its directory, which comes last, is missing");
}

void apply_zip64_fields(Bytes extra, ZipEntry& entry) {
  constexpr uint16_t kZip64Tag = 1;
  for (size_t at = 0; at + 4 <= extra.size(); at += 4U + extra.u16(at + 2)) {
    if (extra.u16(at) != kZip64Tag) continue;
    const Bytes values = extra.slice(at + 4, extra.u16(at + 2));
    size_t next = 0;
    for (uint64_t* field : {&entry.size, &entry.compressed_size, &entry.header_offset}) {
      if (*field != kSeeZip64) continue;
      *field = values.u64(next);
      next += 8;
    }
  }
}

/// Members that share bytes are how a small zip unpacks to terabytes.
void refuse_overlaps(const std::vector<ZipEntry>& entries, uint64_t limit) {
  uint64_t free_from = 0;
  for (const ZipEntry& entry : entries) {
    if (entry.header_offset < free_from ||
        !fits(entry.header_offset, entry.compressed_size, limit)) {
      throw FormatError("corrupt zip: members overlap", entry.header_offset);
    }
    free_from = entry.header_offset + kLocalHeaderSize + entry.compressed_size;
  }
}

void verify_stored(Source& content, uint32_t expected) {
  uint32_t crc = 0;
  for (uint64_t at = 0; at < content.size();) {
    const std::string_view bytes = content.chunk({at, content.size() - at});
    crc = update_crc32(crc, bytes);
    at += bytes.size();
  }
  if (crc != expected) throw Error("corrupt: its checksum is wrong");
}

Extent find_data(Source& zip, const ZipEntry& entry) {
  const Bytes header = zip.read(entry.header_offset, kLocalHeaderSize, "a member's header");
  if (!header.starts_with("PK\3\4"))
    throw FormatError("corrupt member header", entry.header_offset);
  const Extent data{entry.header_offset + kLocalHeaderSize + header.u16(26) + header.u16(28),
                    entry.compressed_size};
  zip.require(data, "a member's data");
  return data;
}

std::unique_ptr<StreamSource> decompress(Source& zip, const ZipEntry& entry) {
  const std::optional<Codec> codec = codec_of_method(entry.method);
  if (!codec) throw UnsupportedError(zip_obstacle(entry));
  return std::make_unique<StreamSource>(*codec, zip, find_data(zip, entry),
                                        StreamSource::Expected{entry.size, entry.crc32});
}

}  // namespace

bool ZipEntry::is_executable() const {
  constexpr unsigned kExecuteBits = 0111;
  return mode == 0 ? name.ends_with(".exe") : (mode & kExecuteBits) != 0;
}

bool ZipEntry::is_link() const {
  constexpr unsigned kTypeBits = 0170000;
  constexpr unsigned kLink = 0120000;
  return (mode & kTypeBits) == kLink;
}

bool has_zip_directory(Source& zip) {
  try {
    find_directory(zip);
    return true;
  } catch (const LimitError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

std::vector<ZipEntry> read_zip_directory(Source& zip, ZipFolders folders) {
  constexpr uint8_t kMadeOnUnix = 3;
  constexpr size_t kFixedSize = 46;
  const Extent directory = find_directory(zip);
  zip.require(directory, "the zip's directory");

  std::vector<ZipEntry> entries;
  std::vector<ZipEntry> folder_entries;
  for (uint64_t at = directory.offset; at < directory.end();) {
    zip.chunk({at, directory.end() - at}, kFixedSize);  // reads ahead for the entries that follow
    const Bytes fixed = zip.read(at, kFixedSize, "a zip directory entry");
    if (!fixed.starts_with("PK\1\2")) throw FormatError("corrupt zip directory", at);
    ZipEntry entry{.header_offset = fixed.u32(42),
                   .compressed_size = fixed.u32(20),
                   .size = fixed.u32(24),
                   .crc32 = fixed.u32(16),
                   .method = fixed.u16(10),
                   .encrypted = (fixed.u16(8) & 1U) != 0,
                   .mode = fixed.u8(5) == kMadeOnUnix ? fixed.u16(40) : uint16_t{0}};
    const size_t name_size = fixed.u16(28);
    const size_t extra_size = fixed.u16(30);
    const size_t comment_size = fixed.u16(32);
    const Bytes variable = zip.read(at + kFixedSize, name_size + extra_size, "a member's name");
    entry.name = variable.slice(0, name_size).text();
    zip.budget()->count_member(entry.name);
    std::ranges::replace(entry.name, '\\', '/');  // as older Windows tools write them
    apply_zip64_fields(variable.slice(name_size, extra_size), entry);
    at += kFixedSize + name_size + extra_size + comment_size;
    (entry.name.ends_with('/') ? folder_entries : entries).push_back(std::move(entry));
  }
  std::ranges::sort(entries, {}, &ZipEntry::header_offset);
  refuse_overlaps(entries, directory.offset);
  if (folders == ZipFolders::Keep) append(entries, std::move(folder_entries));
  return entries;
}

std::string zip_obstacle(const ZipEntry& entry) {
  if (entry.encrypted) return "it is encrypted";
  if (!entry.is_compressed() || codec_of_method(entry.method)) return {};
  return formatted("it uses zip method {}, and willrun reads only deflate, zstd, xz and bzip2",
                   entry.method);
}

std::unique_ptr<Source> open_zip_entry(Source& zip, const ZipEntry& entry) {
  if (const std::string obstacle = zip_obstacle(entry); !obstacle.empty()) throw Error(obstacle);
  if (entry.is_compressed()) return decompress(zip, entry);
  return std::make_unique<SliceSource>(zip, find_data(zip, entry));
}

void use_zip_entry(Source& zip, const ZipEntry& entry, const std::function<bool(Source&)>& use) {
  if (entry.is_compressed()) {
    const auto content = decompress(zip, entry);
    if (use(*content)) content->verify();
  } else {
    SliceSource content(zip, find_data(zip, entry));
    if (use(content)) verify_stored(content, entry.crc32);
  }
}

}  // namespace willrun
