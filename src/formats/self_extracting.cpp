// A loader ignores whatever follows the parts that a program's headers name, so that is where a
// packer puts its archive. Judged as a plain program, such a file would seem to use no GPU.
//
// - An AppImage is a small ELF runtime, with a squashfs right after its section table.
// - An installer is an ELF or PE stub, or a shell script, followed by an archive of any kind.
// - PyInstaller's archive ends in an 88-byte cookie: a magic, then in big-endian order the
//   archive's length and its table's offset and length. Only section headers or a signature follow.
//
// Bytes there that are none of these are left alone: they are usually a signature or debug data.

#include "formats/self_extracting.h"

#include <algorithm>
#include <array>

#include "formats/object/elf.h"
#include "fs/archive/zip.h"

namespace willrun {
namespace {

constexpr std::string_view kCookieMagic = "MEI\014\013\012\013\016";
constexpr size_t kCookieSize = 88;

uint64_t big_endian_u32(Bytes bytes, uint64_t at) {
  uint64_t value = 0;
  for (size_t i = 0; i < 4; ++i) value = (value << 8U) | bytes.u8(at + i);
  return value;
}

CarriedArchive unread_archive(std::string_view description) { return {.description = description}; }

bool holds(Bytes bytes, std::string_view text) {
  return bytes.text().find(text) != std::string_view::npos;
}

/// Go's linker puts the table first, and it then says nothing of where the file ends.
uint64_t end_of_elf_program(const ElfHeader& header) {
  constexpr uint64_t kAfterHeaders = 64;
  const uint64_t segments_end = header.segments_offset + (uint64_t{header.segment_count} * 56);
  const bool is_table_first =
      header.segment_count > 0 && header.sections_offset <= segments_end + kAfterHeaders;
  return is_table_first || header.section_count == 0 ? 0 : header.section_table().end();
}

uint64_t end_of_pe_program(Bytes front) {
  constexpr uint64_t kRowSize = 40;
  if (!front.starts_with("MZ") || front.size() < 64) return 0;
  const uint64_t header = front.u32(60);
  if (!fits(header, 24, front.size())) return 0;
  uint64_t row = header + 24 + front.u16(header + 20);
  if (!fits(row, front.u16(header + 6) * kRowSize, front.size())) return 0;
  uint64_t end = 0;
  for (unsigned i = 0; i < front.u16(header + 6); ++i, row += kRowSize)
    end = std::max(end, uint64_t{front.u32(row + 20)} + front.u32(row + 16));
  return end;
}

std::string_view packer_of(Bytes front, FileType type) {
  constexpr size_t kHeaders = 1024;
  const Bytes headers = front.slice(0, std::min(front.size(), kHeaders));
  if (type == FileType::Elf && front.size() > 11 && front.slice(8, 2).text() == "AI" &&
      front.u8(10) != 0) {
    return "an AppImage that holds no squashfs";
  }
  return holds(headers, "UPX!") ? "a program packed with UPX" : "";
}

std::optional<CarriedArchive> find_pyinstaller_archive(Source& program, FileType type) {
  constexpr uint64_t kUsualTail = 64U << 10U;
  constexpr uint64_t kLongestTail = 8U << 20U;
  const uint64_t size = program.size();
  // Apple's signature has a hash of each page.
  const uint64_t signature = type == FileType::MachO ? size / 100 : 0;
  const uint64_t length = std::min({size, kUsualTail + signature, kLongestTail});
  const Bytes tail = program.read(size - length, length, "the program's end");
  const size_t at = tail.text().rfind(kCookieMagic);
  if (at == std::string_view::npos || !fits(at, kCookieSize, tail.size())) return std::nullopt;
  const uint64_t end = size - length + at + kCookieSize;
  const uint64_t archive_size = big_endian_u32(tail, at + 8);
  // A program that reads such archives holds the magic too.
  if (archive_size > end || archive_size < kCookieSize ||
      big_endian_u32(tail, at + 12) + big_endian_u32(tail, at + 16) + kCookieSize != archive_size)
    return std::nullopt;
  return CarriedArchive{CarriedArchive::Kind::PyInstaller, {end - archive_size, archive_size}};
}

/// A zip's offsets count from its own start if it was only appended, or else from the file's.
CarriedArchive zip_from(Source& file, uint64_t start) {
  for (const uint64_t base : {start, uint64_t{0}}) {
    const Extent extent{base, file.size() - base};
    SliceSource zip(file, extent);
    if (has_zip_directory(zip)) return {CarriedArchive::Kind::Zip, extent};
  }
  return unread_archive("a self-extracting archive");
}

std::optional<CarriedArchive> identify_overlay(Source& program, uint64_t start) {
  constexpr size_t kForSettings = 4096;  // which some stubs keep before the archive
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kMarks = {{
      {"7z\xBC\xAF\x27\x1C", "a self-extracting 7z archive"},
      {"Rar!\x1A\x07", "a self-extracting RAR archive"},
      {"NullsoftInst", "an NSIS installer"},
      {"zlb\x1A", "an Inno Setup installer"},
      {std::string_view("MSCF\0\0\0\0", 8), "a self-extracting cabinet"},
      {"DWARFS\2", "a program with a DwarFS image"},
  }};
  const Extent rest{start, program.size() - start};
  SliceSource overlay(program, rest);
  const FileType type = identify(overlay).type;
  if (type == FileType::Squashfs) return CarriedArchive{CarriedArchive::Kind::Squashfs, rest};
  if (type == FileType::Tar || codec_of(type)) return unread_archive("a self-extracting archive");
  const Bytes front = overlay.peek(0, kForSettings);
  if (const size_t at = front.text().find("PK\3\4"); at != std::string_view::npos)
    return zip_from(program, start + at);
  for (const auto& [mark, description] : kMarks) {
    if (holds(front, mark)) return unread_archive(description);
  }
  return std::nullopt;
}

}  // namespace

CarriedArchiveSearch::CarriedArchiveSearch(Source& program, FileType type) : type_(type) {
  if (type == FileType::Elf) end_ = end_of_elf_program(read_elf_header(program));
  const Bytes front = program.peek(0, 4096);
  if (type == FileType::Coff) end_ = end_of_pe_program(front);
  packer_ = packer_of(front, type);
}

std::optional<CarriedArchive> CarriedArchiveSearch::finish(Source& program) const {
  std::optional<CarriedArchive> found;
  if (end_ > 0 && end_ < program.size()) found = identify_overlay(program, end_);
  // The first bytes of PyInstaller's archive are its first member's, and may look like anything.
  if (!found || found->kind == CarriedArchive::Kind::Unread) {
    if (auto archive = find_pyinstaller_archive(program, type_)) return archive;
  }
  if (!found && !packer_.empty()) return unread_archive(packer_);
  return found;
}

std::optional<CarriedArchive> find_archive_behind_script(Source& file) {
  constexpr size_t kLongestScript = 256U << 10U;  // an installer's may hold its licences
  if (!file.peek(0, 2).starts_with("#!")) return std::nullopt;
  const Bytes front = file.peek(0, kLongestScript);
  const size_t first_zero = front.text().find('\0');
  // makeself may also encode its archive as text.
  if (holds(front, "\n# This script was generated using Makeself"))
    return unread_archive("a makeself installer");
  if (first_zero == std::string_view::npos) return std::nullopt;
  const size_t zip = front.text().substr(0, first_zero).rfind("\nPK\3\4");
  if (zip != std::string_view::npos) return zip_from(file, zip + 1);
  return unread_archive("a self-extracting script");
}

// An entry is its own length, its offset, its stored and unpacked sizes, a byte that says whether
// it is compressed, a letter for its type, and its name.
std::vector<PyInstallerBinary> read_pyinstaller_table(Source& archive) {
  constexpr uint64_t kFixedSize = 18;
  const Bytes cookie = archive.read(archive.size() - kCookieSize, kCookieSize, "the cookie");
  const uint64_t table_offset = big_endian_u32(cookie, 12);
  const Bytes table = archive.read(table_offset, big_endian_u32(cookie, 16), "PyInstaller's table");
  std::vector<PyInstallerBinary> binaries;
  uint64_t free_from = 0;
  for (uint64_t at = 0; at < table.size();) {
    const Bytes entry = table.slice(at, std::max(big_endian_u32(table, at), kFixedSize));
    at += entry.size();
    PyInstallerBinary binary{.name = std::string(entry.c_string(kFixedSize)),
                             .stored = {big_endian_u32(entry, 4), big_endian_u32(entry, 8)},
                             .size = big_endian_u32(entry, 12),
                             .is_compressed = entry.u8(16) != 0};
    archive.budget()->count_member(binary.name);
    if (entry.u8(17) != 'b' && entry.u8(17) != 'x') continue;
    if (binary.stored.offset < free_from || binary.stored.end() > table_offset)
      throw Error("corrupt: the members of its PyInstaller archive overlap");
    free_from = binary.stored.end();
    std::ranges::replace(binary.name, '\\', '/');
    binaries.push_back(std::move(binary));
  }
  return binaries;
}

}  // namespace willrun
