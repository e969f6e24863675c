// A recent libcuda says in an ELF note which older drivers and which brands of GPU it can serve:
//   {"format":1,"CUDA version":"13.2","driver":[535,570,580],"device":[1,2,7]}
// The devices are NVML's brands. The library is 90 MB, so only its headers and notes are read.

#include "host/compat_note.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/json_document.h"
#include "base/text.h"
#include "host/linux/linux_files.h"

namespace willrun::host {
namespace {

std::string nvidias_note_in(Bytes segment) {
  constexpr uint64_t kHeaderSize = 12;
  const auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
  for (uint64_t at = 0; at + kHeaderSize <= segment.size();) {
    const uint64_t text_at = at + kHeaderSize + padded(segment.u32(at));
    const uint64_t text_size = segment.u32(at + 4);
    if (segment.c_string(at + kHeaderSize) == "NVIDIA Corporation")
      return std::string(segment.slice(text_at, text_size).c_string());
    at = text_at + padded(text_size);
  }
  return {};
}

std::string nvidias_note(const ReadBytes& read) {
  constexpr uint64_t kMostBytes = 16384;
  constexpr uint32_t kNoteSegment = 4;
  constexpr uint64_t kEntrySize = 56;
  const std::string front = read(0, 64);
  const Bytes header(front);
  if (!header.starts_with("\177ELF\2\1")) return {};
  const std::string entries =
      read(header.u64(32), std::min(header.u16(56) * kEntrySize, kMostBytes));
  const Bytes table(entries);
  for (uint64_t at = 0; at + kEntrySize <= table.size(); at += kEntrySize) {
    if (table.u32(at) != kNoteSegment) continue;
    const std::string segment = read(table.u64(at + 8), std::min(table.u64(at + 32), kMostBytes));
    if (std::string note = nvidias_note_in(Bytes(segment)); !note.empty()) return note;
  }
  return {};
}

std::vector<uint64_t> numbers_in(const Json& note, const char* key) {
  std::vector<uint64_t> numbers;
  for (const Json& number : note.value(key, Json::array())) numbers.push_back(as_count(number));
  return numbers;
}

std::string number_list(const std::vector<uint64_t>& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const uint64_t number : numbers) texts.push_back(std::to_string(number));
  return join(texts, ",");
}

std::optional<CompatNote> note_of_file(const std::string& path) try {
  const File file(path);
  return parse_compat_note([&](uint64_t offset, size_t size) {
    std::string bytes(offset < file.size() ? size : 0, '\0');
    if (!bytes.empty()) bytes.resize(file.read_at(offset, bytes));
    return bytes;
  });
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

std::optional<CompatNote> parse_compat_note(const ReadBytes& read) try {
  const std::string text = nvidias_note(read);
  if (text.empty()) return std::nullopt;
  const Json note = parse_within_limits(text);
  return CompatNote{note.value("CUDA version", std::string()), numbers_in(note, "driver"),
                    numbers_in(note, "device")};
} catch (const Error&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

void read_compat_note(const SystemRoot& root, const std::string& path, Record& record) {
  const auto note = note_of_file(root.locate(path));
  if (!note) return;
  record.set_if("compat_level", note->level)
      .set_if("compat_drivers", number_list(note->drivers))
      .set_if("compat_brands", number_list(note->brands));
}

}  // namespace willrun::host
