// A tar is a run of 512-byte headers, each followed by its content padded to 512 bytes, and ends
// with two blocks of zeros (POSIX pax, "ustar Interchange Format"). Numbers are octal text. A name,
// link or size that does not fit comes in a member of its own just before: GNU's types L and K, or
// pax's type x.

#include "fs/archive/tar.h"

#include <optional>

#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr uint64_t kLargestExtension = 1U << 20U;
constexpr uint64_t kLargestMember = uint64_t{1} << 60U;

struct Overrides {
  std::optional<std::string> name;
  std::optional<std::string> target;
  std::optional<uint64_t> size;
  bool sparse = false;
};

std::optional<uint64_t> parse_field(Bytes field) {
  constexpr uint8_t kBinaryMark = 0x80;  // GNU: big-endian binary, for sizes of 8 GiB and more
  if (field.u8(0) != kBinaryMark) return parse_number(trim(field.c_string()), 8);
  uint64_t value = 0;
  for (size_t i = 1; i < field.size(); ++i) value = (value << 8U) | field.u8(i);
  return value;
}

std::string header_name(Bytes header) {
  std::string name(header.slice(0, 100).c_string());
  // GNU's variant of the magic, "ustar  ", keeps times where POSIX has the prefix.
  const std::string_view prefix = header.slice(345, 155).c_string();
  if (header.slice(257, 6).c_string() != "ustar" || prefix.empty()) return name;
  return std::string(prefix) + "/" + name;
}

/// Each record is "<length> <key>=<value>\n", where the length counts the whole record.
void apply_pax_records(std::string_view records, uint64_t offset, Overrides& overrides) {
  while (!records.empty()) {
    const size_t space = records.find(' ');
    const auto length = parse_number(records.substr(0, space));
    if (space == std::string_view::npos || !length || *length < space + 2 ||
        *length > records.size()) {
      throw FormatError("corrupt tar extended header", offset);
    }
    std::string_view record = records.substr(space + 1, *length - space - 2);
    if (record.starts_with("GNU.sparse.")) overrides.sparse = true;
    if (consume_prefix(record, "path=")) {
      overrides.name = record;
    } else if (consume_prefix(record, "linkpath=")) {
      overrides.target = record;
    } else if (consume_prefix(record, "size=")) {
      overrides.size = parse_number(record);
    }
    records.remove_prefix(*length);
  }
}

void apply_extension(Source& tar, char type, Extent content, Overrides& overrides) {
  if (content.size > kLargestExtension)
    throw FormatError("corrupt tar extended header", content.offset);
  const Bytes extension = tar.read(content.offset, content.size, "a tar extended header");
  if (type == 'L') overrides.name = extension.c_string();
  if (type == 'K') overrides.target = extension.c_string();
  if (type == 'x') apply_pax_records(extension.text(), content.offset, overrides);
}

/// Empty for what is no part of the tree, such as a volume label or pax's global header.
std::optional<TarEntry::Type> entry_type(char type, std::string_view name) {
  switch (type) {
    case '\0':
    case '0':
    case '7': return name.ends_with('/') ? TarEntry::Type::Folder : TarEntry::Type::File;
    case '1': return TarEntry::Type::HardLink;
    case '2': return TarEntry::Type::Link;
    case '3':
    case '4':
    case '6': return TarEntry::Type::Device;
    case '5': return TarEntry::Type::Folder;
    default: return std::nullopt;
  }
}

std::optional<TarEntry> make_entry(Bytes header, char type, Extent content,
                                   const Overrides& overrides, ReadBudget& budget) {
  constexpr uint64_t kExecuteBits = 0111;
  TarEntry entry{
      .name = overrides.name.value_or(header_name(header)),
      .target = overrides.target.value_or(std::string(header.slice(157, 100).c_string())),
      .content = content,
      .is_executable = (parse_field(header.slice(100, 8)).value_or(0) & kExecuteBits) != 0};
  budget.count_member(entry.name);
  if (entry.target.size() > ReadBudget::kLongestName)
    throw LimitError(formatted("a link passes the limit of {} bytes", ReadBudget::kLongestName));
  const auto known = entry_type(type, entry.name);
  if (!known) return std::nullopt;
  entry.type = *known;
  if (entry.name.starts_with("./")) entry.name.erase(0, 2);
  return entry;
}

bool is_zero(Bytes block) { return block.text().find_first_not_of('\0') == std::string_view::npos; }

}  // namespace

bool is_tar_header(Bytes front) {
  constexpr size_t kChecksumAt = 148;
  constexpr size_t kChecksumSize = 8;
  if (front.size() < kTarBlockSize) return false;
  const auto stated = parse_number(trim(front.slice(kChecksumAt, kChecksumSize).c_string()), 8);
  if (!stated) return false;
  uint64_t sum = 0;
  for (size_t i = 0; i < kTarBlockSize; ++i) {
    sum += i >= kChecksumAt && i < kChecksumAt + kChecksumSize ? uint8_t{' '} : front.u8(i);
  }
  return sum == *stated;
}

void for_each_tar_entry(Source& tar, const std::function<bool(const TarEntry&)>& visit,
                        TarEnd end) {
  Overrides overrides;
  for (uint64_t at = 0;;) {
    if (end == TarEnd::MayBeBare && tar.peek(at, 1).size() == 0) return;
    const Bytes header = tar.read(at, kTarBlockSize, "the rest of the tar archive");
    if (is_zero(header)) {
      if (is_zero(tar.peek(at + kTarBlockSize, kTarBlockSize))) return;
      throw FormatError("corrupt tar header", at);
    }
    const auto size = overrides.size ? overrides.size : parse_field(header.slice(124, 12));
    if (!is_tar_header(header) || !size || *size > kLargestMember)
      throw FormatError("corrupt tar header", at);
    const char type = header.text()[156];
    const Extent content{at + kTarBlockSize, *size};

    if (type == 'L' || type == 'K' || type == 'x') {
      apply_extension(tar, type, content, overrides);
    } else if (type == 'S' || overrides.sparse) {
      throw Error("it holds a sparse file, which willrun does not read; unpack it first");
    } else {
      const auto entry = make_entry(header, type, content, overrides, *tar.budget());
      if (entry && !visit(*entry)) return;
      overrides = {};
      if (end == TarEnd::MayBeBare && content.size > 0) tar.read(content.end() - 1, 1, "a file");
    }
    at = (content.end() + kTarBlockSize - 1) / kTarBlockSize * kTarBlockSize;
  }
}

}  // namespace willrun
