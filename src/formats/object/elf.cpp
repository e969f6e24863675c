// An ELF file (System V ABI, chapter 4) starts with a header that points at two tables: segments,
// near the front, for the loader; and sections, usually last, for tools. GPU code is found by
// section name. The dynamic section lists the libraries needed, as offsets into a string table.
// The 32- and 64-bit forms differ only in where their fields lie and how wide they are.

#include "formats/object/elf.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "formats/object/layout.h"

namespace willrun {
namespace {

constexpr uint32_t kProgramBits = 1;
constexpr uint32_t kDynamicSection = 6;
constexpr uint32_t kNoBits = 8;
constexpr uint32_t kLoadSegment = 1;
constexpr uint32_t kDynamicSegment = 2;
constexpr uint32_t kInterpreterSegment = 3;
constexpr uint16_t kRelocatable = 1;
constexpr uint16_t kFixedProgram = 2;
constexpr size_t kLongestName = 4096;

struct Segment {
  uint32_t type = 0;
  uint32_t flags = 0;
  uint64_t address = 0;
  Extent extent;
};

/// An address-sized field, by its offset in the 32-bit and in the 64-bit form.
uint64_t word(const ElfHeader& header, Bytes record, size_t narrow_at, size_t wide_at) {
  return header.wide ? record.u64(wide_at) : record.u32(narrow_at);
}

std::vector<Segment> read_segments(Source& source, const ElfHeader& header) {
  const size_t entry_size = header.wide ? 56 : 32;
  const Bytes table = source.read(header.segments_offset, header.segment_count * entry_size,
                                  "the ELF segment table");
  std::vector<Segment> segments;
  for (size_t at = 0; at < table.size(); at += entry_size) {
    const Bytes entry = table.slice(at, entry_size);
    segments.push_back({.type = entry.u32(0),
                        .flags = entry.u32(header.wide ? 4 : 24),
                        .address = word(header, entry, 8, 16),
                        .extent = {word(header, entry, 4, 8), word(header, entry, 16, 32)}});
  }
  return segments;
}

struct DynamicEntries {
  std::vector<uint64_t> needed;
  std::optional<uint64_t> soname;
  std::optional<uint64_t> rpath;
  std::optional<uint64_t> runpath;
  uint64_t flags = 0;
  bool binds_now = false;
  uint64_t strings_address = 0;
};

DynamicEntries read_dynamic_entries(Source& source, const ElfHeader& header, Extent extent) {
  constexpr uint64_t kNeeded = 1;
  constexpr uint64_t kStringTable = 5;
  constexpr uint64_t kSoname = 14;
  constexpr uint64_t kRpath = 15;
  constexpr uint64_t kBindNow = 24;
  constexpr uint64_t kRunpath = 29;
  constexpr uint64_t kOldFlags = 30;
  constexpr uint64_t kFlags = 0x6FFFFFFB;
  const size_t entry_size = header.wide ? 16 : 8;
  const Bytes table = source.read(extent.offset, extent.size, "the ELF dynamic section");
  DynamicEntries entries;
  for (size_t at = 0; at + entry_size <= table.size(); at += entry_size) {
    const uint64_t tag = word(header, table, at, at);
    const uint64_t value = word(header, table, at + 4, at + 8);
    if (tag == 0) break;
    if (tag == kNeeded) entries.needed.push_back(value);
    if (tag == kSoname) entries.soname = value;
    if (tag == kRpath) entries.rpath = value;
    if (tag == kRunpath) entries.runpath = value;
    if (tag == kFlags) entries.flags = value;
    // There are three ways to say it.
    if (tag == kBindNow || (tag == kOldFlags && (value & 8U) != 0) ||
        (tag == kFlags && (value & 1U) != 0))
      entries.binds_now = true;
    if (tag == kStringTable) entries.strings_address = value;
  }
  return entries;
}

void name_libraries(Source& source, const DynamicEntries& entries, Extent strings,
                    HostLayout& layout) {
  constexpr size_t kLongestSearchPath = 64U << 10U;
  constexpr uint64_t kNoDefaultFolders = 0x800;
  const auto name_at = [&](uint64_t offset, size_t longest = kLongestName) {
    if (offset >= strings.size) throw FormatError("corrupt ELF dynamic section", strings.offset);
    constexpr size_t kUsualName = 256;
    const std::string_view name = source.peek(strings.offset + offset, kUsualName).c_string();
    if (name.size() < kUsualName) return std::string(name);
    return std::string(source.peek(strings.offset + offset, longest).c_string());
  };
  for (const uint64_t offset : entries.needed) {
    layout.needed.push_back(name_at(offset));
    source.budget()->count_needed(layout.needed.back(), layout.needed.size());
  }
  if (entries.soname) layout.soname = name_at(*entries.soname);
  if (entries.rpath) layout.rpath = name_at(*entries.rpath, kLongestSearchPath);
  if (entries.runpath) layout.runpath = name_at(*entries.runpath, kLongestSearchPath);
  layout.skips_default_folders = (entries.flags & kNoDefaultFolders) != 0;
  layout.binds_now = entries.binds_now;
}

void name_interpreter(Source& source, Extent extent, HostLayout& layout) {
  layout.is_program = true;
  layout.interpreter =
      source.peek(extent.offset, std::min<uint64_t>(extent.size, kLongestName)).c_string();
}

bool is_data(const ElfSection& section) {
  constexpr uint64_t kAllocated = 2;
  constexpr uint64_t kExecutable = 4;
  constexpr std::array<std::string_view, 4> kLinkerTables = {".eh_frame", ".eh_frame_hdr",
                                                             ".gcc_except_table", ".got"};
  return section.type == kProgramBits &&
         (section.flags & (kAllocated | kExecutable)) == kAllocated &&
         !contains(kLinkerTables, section.name);
}

void lay_out_sections(Source& source, const ElfHeader& header,
                      const std::vector<ElfSection>& sections, HostLayout& layout) {
  layout.sections.reserve(sections.size());
  for (const ElfSection& section : sections) {
    if (section.extent.size == 0) continue;
    layout.sections.push_back({section.name, section.extent, is_data(section)});
    if (section.type != kDynamicSection) continue;
    if (section.link >= sections.size()) {
      throw FormatError("corrupt ELF dynamic section", section.extent.offset);
    }
    name_libraries(source, read_dynamic_entries(source, header, section.extent),
                   sections[section.link].extent, layout);
  }
}

/// For a file whose section table was stripped: anything that is loaded may hold GPU code.
void lay_out_segments(Source& source, const ElfHeader& header, HostLayout& layout) {
  const std::vector<Segment> segments = read_segments(source, header);
  if (segments.empty()) throw Error("corrupt ELF file: it has neither sections nor segments");
  for (const Segment& segment : segments) {
    source.require(segment.extent, "an ELF segment");
    if (segment.type == kLoadSegment)
      layout.sections.push_back({"(segment)", segment.extent, true});
    if (segment.type == kInterpreterSegment) name_interpreter(source, segment.extent, layout);
    if (segment.type != kDynamicSegment) continue;
    const DynamicEntries entries = read_dynamic_entries(source, header, segment.extent);
    const Segment* holder = find_first(segments, [&](const Segment& each) {
      return each.type == kLoadSegment && entries.strings_address - each.address < each.extent.size;
    });
    if (holder == nullptr) throw FormatError("corrupt ELF dynamic section", segment.extent.offset);
    const uint64_t skip = entries.strings_address - holder->address;
    name_libraries(source, entries, {holder->extent.offset + skip, holder->extent.size - skip},
                   layout);
  }
}

/// On x86, a file that does not say asks for one.
bool asks_for_executable_stack(const std::vector<Segment>& segments, const Platform& platform) {
  constexpr uint32_t kStackSegment = 0x6474E551;
  const auto stack = std::ranges::find(segments, kStackSegment, &Segment::type);
  if (stack != segments.end()) return (stack->flags & 1U) != 0;
  return !segments.empty() && platform.cpu.starts_with("x86");
}

void find_host_needs(Source& source, const ElfHeader& header,
                     const std::vector<ElfSection>& sections, HostLayout& layout) {
  using Kind = HostNeed::Kind;
  for (const std::string& name : layout.needed) {
    if (name == "libc.so.6") add_need(layout.host_needs, {Kind::Glibc});
    if (name == "libc.so" || name.starts_with("libc.musl-"))
      add_need(layout.host_needs, {Kind::Musl});
  }
  try {
    if (header.segment_count > 0 &&
        asks_for_executable_stack(read_segments(source, header), layout.platform))
      add_need(layout.host_needs, {Kind::ExecutableStack});
    add_needs(layout.host_needs, read_elf_version_needs(source, sections), "");
  } catch (const FormatError&) {
    return;  // its GPU code can still be read
  }
}

std::string elf_cpu(uint16_t machine) {
  switch (machine) {
    case 3: return "x86";
    case 21: return "ppc64le";
    case 62: return "x86_64";
    case 183: return "aarch64";
    default: return {};
  }
}

}  // namespace

ElfHeader read_elf_header(Source& source) {
  const Bytes bytes = source.read(0, 64, "the ELF header");
  const uint8_t width = bytes.u8(4);
  if (!bytes.starts_with(kElfMagic) || width < 1 || width > 2 || bytes.u8(5) != 1) {
    throw FormatError("corrupt ELF header", 0);
  }
  ElfHeader header{.wide = width == 2,
                   .os_abi = bytes.u8(7),
                   .abi_version = bytes.u8(8),
                   .type = bytes.u16(16),
                   .machine = bytes.u16(18),
                   .version = bytes.u32(20)};
  header.segments_offset = word(header, bytes, 28, 32);
  header.sections_offset = word(header, bytes, 32, 40);
  const Bytes rest = bytes.slice(header.wide ? 48 : 36, 16);
  header.flags = rest.u32(0);
  header.segment_count = rest.u16(8);
  header.section_count = rest.u16(12);
  header.names_index = rest.u16(14);
  return header;
}

std::vector<ElfSection> read_elf_sections(Source& source, const ElfHeader& header) {
  constexpr uint16_t kIndexIsElsewhere = 0xFFFF;
  constexpr std::string_view kWhat = "the ELF section table";
  if (header.sections_offset == 0) return {};
  const uint64_t entry_size = header.section_entry_size();
  uint64_t count = header.section_count;
  uint64_t names_index = header.names_index;
  if (count == 0 || names_index == kIndexIsElsewhere) {  // too large for the header
    const Bytes first = source.read(header.sections_offset, entry_size, kWhat);
    if (count == 0) count = word(header, first, 20, 32);
    if (names_index == kIndexIsElsewhere) names_index = first.u32(header.wide ? 40 : 24);
  }
  if (count > kMostSections)
    throw FormatError("more ELF sections than the limit of 500,000", header.sections_offset);
  const Bytes table = source.read(header.sections_offset, count * entry_size, kWhat);

  std::vector<ElfSection> sections(count);
  std::vector<uint32_t> name_offsets(count);
  for (size_t i = 0; i < count; ++i) {
    const Bytes entry = table.slice(i * entry_size, entry_size);
    name_offsets[i] = entry.u32(0);
    sections[i] = {.type = entry.u32(4),
                   .flags = word(header, entry, 8, 8),
                   .address = word(header, entry, 12, 16),
                   .link = entry.u32(header.wide ? 40 : 24)};
    if (i > 0 && sections[i].type != kNoBits) {
      sections[i].extent = {word(header, entry, 16, 24), word(header, entry, 20, 32)};
    }
  }
  if (names_index == 0 || names_index >= count) {
    throw FormatError("corrupt ELF section table", header.sections_offset);
  }
  const Extent names_extent = sections[names_index].extent;
  const Bytes names = source.read(names_extent.offset, names_extent.size, "the ELF section names");
  NameBudget budget;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t length = std::min<uint64_t>(kLongestName, names.size() - name_offsets[i]);
    sections[i].name = budget.keep(names.slice(name_offsets[i], length).c_string());
    source.budget()->spend(sections[i].name.size());
  }
  return sections;
}

const ElfSection* find_section(const std::vector<ElfSection>& sections, std::string_view name) {
  return find_first(sections, [&](const ElfSection& section) { return section.name == name; });
}

std::vector<ElfNote> read_elf_notes(Source& source, const ElfSection& section) {
  constexpr size_t kHeaderSize = 12;
  const auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
  const Bytes bytes = source.read(section.extent.offset, section.extent.size, "an ELF note");
  std::vector<ElfNote> notes;
  for (uint64_t at = 0; at + kHeaderSize <= bytes.size();) {
    const uint64_t content_at = at + kHeaderSize + padded(bytes.u32(at));
    const Bytes content = bytes.slice(content_at, bytes.u32(at + 4));
    notes.push_back({bytes.u32(at + 8), std::string(content.text())});
    at = content_at + padded(content.size());
  }
  return notes;
}

std::vector<Extent> elf_metadata_extents(Source& source) {
  constexpr uint64_t kFront = 12U << 20U;  // holds the dynamic strings of the largest libraries
  constexpr uint64_t kNearby = 128U << 10U;
  const ElfHeader header = read_elf_header(source);
  // The section names lie just before their table.
  const uint64_t names = header.sections_offset - std::min(header.sections_offset, kNearby);
  std::vector<Extent> extents = {{0, kFront}, {names, kNearby + header.section_table().size}};
  const std::vector<Segment> segments = read_segments(source, header);
  const auto dynamic = std::ranges::find(segments, kDynamicSegment, &Segment::type);
  if (dynamic != segments.end()) extents.push_back({dynamic->extent.offset, kNearby});
  return extents;
}

HostLayout read_elf_layout(Source& source) {
  const ElfHeader header = read_elf_header(source);
  HostLayout layout{.kind = header.type == kRelocatable ? FileKind::Object : FileKind::Linked,
                    .platform = {.os = "linux", .cpu = elf_cpu(header.machine)}};
  const std::vector<ElfSection> sections = read_elf_sections(source, header);
  for (const ElfSection& section : sections) {
    if (section.extent.size > 0 && !fits(section.extent.offset, section.extent.size, source.size()))
      source.require(section.extent, "the section " + section.name);
  }
  layout.is_program = header.type == kFixedProgram;
  if (const ElfSection* interpreter = find_section(sections, ".interp"))
    name_interpreter(source, interpreter->extent, layout);
  if (sections.empty()) {
    lay_out_segments(source, header, layout);
  } else {
    lay_out_sections(source, header, sections, layout);
  }
  if (layout.kind == FileKind::Linked) find_host_needs(source, header, sections, layout);
  return layout;
}

}  // namespace willrun
