// The dynamic symbols are one table, in which section 0 means "not defined here". GNU symbol
// versioning (Linux Standard Base, "Symbol Versioning") adds a 16-bit index for each symbol, which
// leads into a chain of the versions that the file defines or a chain of those that it needs, by
// library. Indices 0 and 1 mean no version.
//
// Relocations say where each symbol's address is to be written. A JUMP_SLOT is for calls alone, so
// the loader may leave it until the first one; any other kind is resolved when the file is loaded.

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "formats/object/elf.h"
#include "formats/object/layout.h"
#include "formats/object/symbols.h"

namespace willrun {
namespace {

constexpr uint32_t kDynamicSymbols = 11;
constexpr uint32_t kVersionsDefined = 0x6FFFFFFD;
constexpr uint32_t kVersionsNeeded = 0x6FFFFFFE;
constexpr uint32_t kVersionIndices = 0x6FFFFFFF;
constexpr uint16_t kIndexMask = 0x7FFF;  // the top bit hides a version from new links

struct SymbolVersion {
  std::string_view name;
  std::string_view library;
};
using Versions = std::map<uint16_t, SymbolVersion>;

void read_defined_versions(Bytes chain, Bytes strings, Versions& versions, SymbolSink& sink,
                           NameBudget& budget) {
  constexpr uint16_t kFileItself = 1;
  for (uint64_t at = 0; at < chain.size();) {
    const std::string_view name = budget.keep(strings.c_string(chain.u32(at + chain.u32(at + 12))));
    sink.define_version(name);
    if ((chain.u16(at + 2) & kFileItself) == 0) versions[chain.u16(at + 4) & kIndexMask] = {name};
    if (chain.u32(at + 16) == 0) return;
    at += chain.u32(at + 16);
  }
}

/// Calls `visit` for each needed version, with where the names of its library and of itself lie
/// among the strings, its index, and whether it is weak.
template <typename Visitor>
void walk_needed_versions(Bytes chain, Visitor visit) {
  constexpr uint16_t kWeak = 2;
  constexpr size_t kEntrySize = 16;
  size_t room = chain.size() / kEntrySize;
  for (uint64_t at = 0; at < chain.size();) {
    uint64_t entry = at + chain.u32(at + 8);
    for (uint16_t left = chain.u16(at + 2); left > 0; --left, entry += chain.u32(entry + 12)) {
      if (room-- == 0) throw FormatError("corrupt ELF symbol versions", 0);
      visit(chain.u32(at + 4), chain.u32(entry + 8), chain.u16(entry + 6) & kIndexMask,
            (chain.u16(entry + 4) & kWeak) != 0);
    }
    if (chain.u32(at + 12) == 0) return;
    at += chain.u32(at + 12);
  }
}

void read_needed_versions(Bytes chain, Bytes strings, Versions& versions, SymbolSink& sink,
                          NameBudget& budget) {
  walk_needed_versions(chain,
                       [&](uint32_t library_at, uint32_t name_at, uint16_t index, bool is_weak) {
                         const std::string_view library = budget.keep(strings.c_string(library_at));
                         const std::string_view name = budget.keep(strings.c_string(name_at));
                         versions[index] = {name, library};
                         if (!is_weak) sink.need_version(name, library);
                       });
}

/// 0, which is "no relocation" on every CPU, for one that is not known.
uint64_t jump_slot_type(uint16_t machine) {
  switch (machine) {
    case 3:
    case 62: return 7;
    case 21: return 21;
    case 183: return 1026;
    default: return 0;
  }
}

enum class SymbolReference : uint8_t { None, Call, Address };

void note_references(Source& source, const ElfHeader& header, const ElfSection& section,
                     std::vector<SymbolReference>& references) {
  constexpr uint32_t kRelocationsWithAddends = 4;
  constexpr uint32_t kRelocations = 9;
  constexpr uint64_t kEntriesAtOnce = 4096;
  if (section.type != kRelocations && section.type != kRelocationsWithAddends) return;
  const uint64_t word_size = header.wide ? 8 : 4;
  const uint64_t entry_size = word_size * (section.type == kRelocations ? 2 : 3);
  const uint64_t jump_slot = jump_slot_type(header.machine);
  for (uint64_t done = 0; done < section.extent.size; done += kEntriesAtOnce * entry_size) {
    const Bytes table = source.read(
        section.extent.offset + done,
        std::min(kEntriesAtOnce * entry_size, section.extent.size - done), "the ELF relocations");
    for (uint64_t at = 0; at + entry_size <= table.size(); at += entry_size) {
      const uint64_t symbol = header.wide ? table.u32(at + 12) : table.u32(at + 4) >> 8U;
      const uint64_t type = header.wide ? table.u32(at + 8) : table.u8(at + 4);
      if (symbol >= references.size() || type == 0) continue;
      references[symbol] = std::max(
          references[symbol], type == jump_slot ? SymbolReference::Call : SymbolReference::Address);
    }
  }
}

}  // namespace

std::vector<HostNeed> read_elf_version_needs(Source& source,
                                             const std::vector<ElfSection>& sections) {
  constexpr uint64_t kLongestChain = 64U << 10U;
  constexpr size_t kLongestVersion = 32;
  std::vector<HostNeed> needs;
  const auto table = std::ranges::find(sections, kVersionsNeeded, &ElfSection::type);
  if (table == sections.end() || table->link >= sections.size()) return needs;
  const uint64_t strings = sections[table->link].extent.offset;
  const auto name_at = [&](uint32_t offset) {
    return std::string(source.peek(strings + offset, kLongestVersion).c_string());
  };
  const std::string chain(
      source.peek(table->extent.offset, std::min(table->extent.size, kLongestChain)).text());
  walk_needed_versions(Bytes(chain), [&](uint32_t library_at, uint32_t at, uint16_t /*index*/,
                                         bool is_weak) {
    auto need = is_weak ? std::nullopt : need_of_symbol_version(name_at(at));
    // A wheel's renamed copy of libstdc++ is not the system's.
    if (need && (need->kind == HostNeed::Kind::Glibc || name_at(library_at) == "libstdc++.so.6"))
      add_need(needs, std::move(*need));
  });
  return needs;
}

std::set<std::string> read_elf_lazy_symbols(Source& source) {
  const ElfHeader header = read_elf_header(source);
  const std::vector<ElfSection> sections = read_elf_sections(source, header);
  const auto table = std::ranges::find(sections, kDynamicSymbols, &ElfSection::type);
  if (table == sections.end() || table->link >= sections.size()) return {};
  const auto read = [&](const ElfSection& section) {
    return source.read(section.extent.offset, section.extent.size, "the ELF symbols");
  };
  const std::string symbol_bytes(read(*table).text());
  const size_t entry_size = header.wide ? 24 : 16;
  std::vector<SymbolReference> references(symbol_bytes.size() / entry_size);
  for (const ElfSection& section : sections) {
    if (section.link < sections.size() && &sections[section.link] == &*table)
      note_references(source, header, section, references);
  }
  const Bytes strings = read(sections[table->link]);
  std::set<std::string> names;
  NameBudget budget;
  for (size_t i = 1; i < references.size(); ++i) {
    const Bytes symbol = Bytes(symbol_bytes).slice(i * entry_size, entry_size);
    if (references[i] == SymbolReference::Call && symbol.u16(header.wide ? 6 : 14) == 0)
      names.emplace(budget.keep(strings.c_string(symbol.u32(0))));
  }
  return names;
}

std::optional<uint64_t> find_elf_symbol(Source& source, std::string_view name) {
  constexpr size_t kEntrySize = 24;
  const ElfHeader header = read_elf_header(source);
  const std::vector<ElfSection> sections = read_elf_sections(source, header);
  const auto table = std::ranges::find(sections, kDynamicSymbols, &ElfSection::type);
  if (!header.wide || table == sections.end() || table->link >= sections.size())
    return std::nullopt;
  const auto read = [&](Extent part) {
    return source.read(part.offset, part.size, "the ELF symbols");
  };
  const std::string symbols(read(table->extent).text());
  const Bytes strings = read(sections[table->link].extent);
  for (size_t at = 0; at + kEntrySize <= symbols.size(); at += kEntrySize) {
    const Bytes symbol = Bytes(symbols).slice(at, kEntrySize);
    if (symbol.u16(6) != 0 && strings.c_string(symbol.u32(0)) == name) return symbol.u64(8);
  }
  return std::nullopt;
}

bool read_elf_symbols(Source& source, SymbolSink& sink) {
  constexpr unsigned kLocal = 0;
  constexpr unsigned kGlobal = 1;
  const ElfHeader header = read_elf_header(source);
  const std::vector<ElfSection> sections = read_elf_sections(source, header);
  const auto section_of = [&](uint32_t type) {
    return find_first(sections, [&](const ElfSection& section) { return section.type == type; });
  };
  const auto read = [&](const ElfSection& section) {
    return source.read(section.extent.offset, section.extent.size, "the ELF symbols");
  };
  const auto copy_of = [&](uint32_t type) {
    const ElfSection* section = section_of(type);
    return section != nullptr ? std::string(read(*section).text()) : std::string();
  };
  const ElfSection* table = section_of(kDynamicSymbols);
  if (table == nullptr) return !sections.empty();
  if (table->link >= sections.size()) return false;
  const std::string symbol_bytes = copy_of(kDynamicSymbols);
  const std::string indices = copy_of(kVersionIndices);
  const std::string defined = copy_of(kVersionsDefined);
  const std::string needed = copy_of(kVersionsNeeded);
  const Bytes strings = read(sections[table->link]);  // last, so that the largest is not copied

  Versions versions;
  NameBudget budget;
  read_defined_versions(Bytes(defined), strings, versions, sink, budget);
  read_needed_versions(Bytes(needed), strings, versions, sink, budget);
  const size_t entry_size = header.wide ? 24 : 16;
  const size_t count = symbol_bytes.size() / entry_size;
  const auto is_defined = [&](size_t index) {
    return Bytes(symbol_bytes).u16((index * entry_size) + (header.wide ? 6 : 14)) != 0;
  };
  size_t definitions = 0;
  for (size_t i = 1; i < count; ++i) definitions += is_defined(i) ? 1U : 0U;
  sink.expect(definitions, count - definitions);
  for (size_t i = 1; i < count; ++i) {
    const Bytes symbol = Bytes(symbol_bytes).slice(i * entry_size, entry_size);
    const unsigned binding = symbol.u8(header.wide ? 4 : 12) >> 4U;
    if (binding == kLocal) continue;
    const auto found = versions.find(indices.empty() ? 0 : Bytes(indices).u16(2 * i) & kIndexMask);
    const SymbolVersion version = found == versions.end() ? SymbolVersion{} : found->second;
    const std::string_view name = strings.c_string(symbol.u32(0));
    source.budget()->spend(name.size() + version.name.size());
    if (is_defined(i)) {
      sink.define(name, version.name);
    } else if (binding == kGlobal) {
      sink.use(budget.keep(name), budget.keep(version.name), budget.keep(version.library));
    }
  }
  return true;
}

}  // namespace willrun
