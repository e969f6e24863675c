// A compressed tar passes by only once, before it is known which of its files matter. So every
// question that the readers may ask of a binary is answered as it passes. A reader that starts to
// ask a new one, or to read a new kind of text file, must add it here.

#include "pyenv/retention.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "formats/code/cpu_needs.h"
#include "formats/object/elf.h"
#include "formats/object/mach_o.h"
#include "formats/object/symbols.h"
#include "pyenv/binary_strings.h"

namespace willrun {
namespace {

/// Only what is read is named, since what is kept of an image is saved, and its other small files
/// may be secrets.
bool is_wanted_text(const ArchivedFile& file) {
  constexpr uint64_t kLargestText = 256U << 20U;
  constexpr uint64_t kLargestScript = 64U << 10U;
  constexpr std::array kEnds = {".py", ".pth", ".path", ".egg-info"};
  constexpr std::array kNames = {"pyvenv.cfg", "RECORD",      "METADATA",       "PKG-INFO",
                                 "WHEEL",      "INSTALLER",   "top_level.txt",  "direct_url.json",
                                 "uv.lock",    "ld.so.cache", "ld.so.conf",     "ld.so.preload",
                                 "os-release", "version",     ".python-version"};
  constexpr std::array kFolders = {"conda-meta", "ld.so.conf.d"};
  const std::string_view name = base_name(file.name);
  if (file.size > kLargestText) return false;
  if (std::ranges::any_of(kEnds, [&](const char* end) { return name.ends_with(end); })) return true;
  return contains(kNames, name) || contains(kFolders, base_name(parent_path(file.name))) ||
         (name.ends_with(".sh") && file.size <= kLargestScript);
}

bool is_named_as_compiler(std::string_view path) {
  return base_name(path).starts_with("ptxas") || base_name(path).starts_with("nvcc");
}

bool may_be_compiler(const ArchivedFile& file) {
  return is_named_as_compiler(file.name) || (file.is_executable && !is_named_as_library(file.name));
}

Retention::Keep what_to_keep(const ArchivedFile& file, Bytes front) {
  const bool is_elf = front.starts_with(kElfMagic);
  if (!is_elf && is_wanted_text(file)) return Retention::Keep::Whole;
  const bool is_binary = is_elf || front.starts_with("MZ") || is_mach_o(front) ||
                         is_named_as_library(file.name) || is_named_as_compiler(file.name) ||
                         file.name.ends_with(".kpack");
  // Of a script, this keeps the front.
  const bool is_script = file.is_executable && front.starts_with("#!");
  return is_binary || is_script ? Retention::Keep::Summary : Retention::Keep::Nothing;
}

class IgnoredSymbols final : public SymbolSink {
 public:
  void define(std::string_view /*name*/, std::string_view /*version*/) override {}
};

/// Reads the headers and the symbols as the loader will, so that those bytes are kept.
std::optional<HostLayout> read_for_loader(Source& kept, FileType type) {
  std::optional<HostLayout> layout;
  try {
    IgnoredSymbols symbols;
    layout = read_host_layout(kept, type);
    if (type == FileType::Elf) read_elf_symbols(kept, symbols);
    if (type == FileType::Coff) read_coff_symbols(kept, symbols);
  } catch (const Error&) {
    return layout;  // the loader will come to the same bytes, and say what is wrong with them
  }
  return layout;
}

/// A libcuda says in a note which drivers it serves.
void keep_notes(Source& kept, const HostLayout& layout) {
  constexpr size_t kMostBytes = 64U << 10U;
  kept.peek(0, kMostBytes);
  for (const HostSection& section : layout.sections) {
    if (section.name.starts_with(".note")) kept.peek(section.extent.offset, kMostBytes);
  }
}

std::shared_ptr<const FileSummary> summarise_binary(const ArchivedFile& file, Source& whole,
                                                    Source& kept, const Catalog& catalog,
                                                    CpuFeatures sought) {
  auto summary = std::make_shared<StringsSummary>();
  try {
    if (may_be_compiler(file)) summary->compiler_release = find_compiler_release(whole);
    const FileType type = identify(kept).type;
    const std::optional<HostLayout> layout = read_for_loader(kept, type);
    if (!layout && type != FileType::Kpack) throw Error("it is no library or program");
    if (layout && base_name(file.name).starts_with("libcuda.so")) keep_notes(kept, *layout);
    // A vendor's library may have gigabytes of data, and nothing asks about its strings.
    const GpuLibrary* known = layout ? catalog.library(layout->soname) : nullptr;
    if (layout && (known == nullptr || known->role != LibraryRole::Vendor))
      summary->strings = find_telling_strings(whole, *layout);
    BinaryReader reader(catalog, DataSearch::WhenHinted);
    if (!sought.is_empty() && !is_named_for_a_cpu(file.name, catalog))
      reader.seek_cpu_needs(sought, std::string(file.name));
    reader.add(whole, type);
    summary->file = std::move(reader).finish("");
  } catch (const Error& error) {
    summary->damage = error.what();
  }
  return summary;
}

}  // namespace

Retention environment_retention(const Catalog& catalog, CpuFeatures sought) {
  return {.choose = what_to_keep,
          .summarise = [&catalog, sought](const ArchivedFile& file, Source& whole, Source& kept) {
            return summarise_binary(file, whole, kept, catalog, sought);
          }};
}

}  // namespace willrun
