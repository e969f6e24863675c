#include "loader/library_store.h"

#include <algorithm>

#include "base/parallel.h"
#include "base/paths.h"
#include "catalog/gpu_files.h"
#include "formats/code/cpu_needs.h"
#include "formats/content_reader.h"
#include "formats/object/elf.h"
#include "formats/side_kernels.h"

namespace willrun {
namespace {

void read_headers(Library& library) {
  try {
    library.summary =
        std::dynamic_pointer_cast<const LibrarySummary>(library.files->summary(library.path));
    LibraryHeaders headers = library.summary
                                 ? library.summary->headers()
                                 : read_library_headers(*library.files->open(library.path));
    library.type = headers.type;
    library.layout = std::move(headers.layout);
    library.damage = std::move(headers.damage);
  } catch (const Error& error) {
    library.damage = error.what();
  }
}

/// Returns false where they cannot be read.
bool read_symbols(const Library& library, SymbolSink& sink) {
  try {
    return read_library_symbols(*library.files->open(library.path), library.layout.platform, sink);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

const SymbolTable& Library::symbol_table() {
  if (!symbols) {
    symbols = std::make_unique<SymbolTable>();
    symbols->is_known =
        damage.empty() && (summary ? summary->fill(*symbols) : read_symbols(*this, *symbols));
    if (!symbols->is_known) symbols = std::make_unique<SymbolTable>();
  }
  return *symbols;
}

bool Library::may_bind_lazily(const std::string& symbol) {
  if (layout.binds_now) return false;
  if (!lazy_symbols) {
    try {
      lazy_symbols = read_elf_lazy_symbols(*files->open(path));
    } catch (const Error&) {
      lazy_symbols.emplace();
    }
  }
  return lazy_symbols && lazy_symbols->contains(symbol);
}

bool Library::defines_in_other_abi(const std::string& symbol) {
  const auto [known, is_new] = other_abi_symbols.try_emplace(symbol);
  if (is_new) {
    OtherAbiFinder finder(symbol);
    if (summary) {
      summary->read_definitions(finder);
    } else {
      read_symbols(*this, finder);
    }
    known->second = finder.found();
  }
  return known->second;
}

std::string LibraryStore::in_real_folder(const std::string& path) {
  const size_t name = path.find_last_of(target_->is_windows() ? "/\\" : "/") + 1;
  const auto [folder, is_new] = real_folders_.try_emplace(path.substr(0, name));
  if (is_new) folder->second = files().real_path(name == 0 ? "." : folder->first);
  return join_path(folder->second, path.substr(name));
}

std::pair<Library*, bool> LibraryStore::find_or_add(const std::string& path) {
  const auto [known, is_new_path] = by_path_.try_emplace(path, nullptr);
  if (!is_new_path) return {known->second, false};
  const auto status = files().find_status(path);
  if (!status || status->type != EntryType::File) return {nullptr, false};
  const auto [entry, is_new_file] = by_identity_.try_emplace(status->identity);
  Library& library = entry->second;
  if (is_new_file) {
    library.path = in_real_folder(path);
    library.files = &files();
    library.id = static_cast<uint32_t>(by_identity_.size() - 1);
    library.size = status->size;
  }
  return {known->second = &library, is_new_file};
}

Library* LibraryStore::open(const std::string& path) {
  const auto [library, is_new] = find_or_add(path);
  if (is_new) read_headers(*library);
  return library;
}

void LibraryStore::open_all(const std::vector<std::string>& paths) {
  std::vector<Library*> unread;
  for (const std::string& path : paths) {
    if (const auto [library, is_new] = find_or_add(path); is_new) unread.push_back(library);
  }
  run_in_parallel(unread.size(), ContentReader::kMostThreads,
                  [&](size_t index) { read_headers(*unread[index]); });
}

const std::shared_ptr<const BinaryFile>& LibraryStore::content(Library& library) const {
  if (library.content) return library.content;
  BinaryFile file{.path = label(library.path)};
  try {
    if (library.damage.empty()) {
      const bool seeks =
          !target_->cpu_lacks.is_empty() && !is_named_for_a_cpu(file.path, *catalog_);
      file = read_binary(files(), library.path, library.type, *catalog_, search_,
                         seeks ? target_->cpu_lacks : CpuFeatures{});
      file.path = label(library.path);
      attach_side_kernels(file, library.path, files(), &target_->variables);
    }
  } catch (const Error& error) {
    library.damage = error.what();
  }
  return library.content = std::make_shared<const BinaryFile>(std::move(file));
}

void LibraryStore::read_contents(std::vector<Library*> libraries) const {
  std::ranges::sort(libraries, std::greater{},
                    [](Library* library) { return std::pair(library->size, library); });
  libraries.erase(std::ranges::unique(libraries).begin(), libraries.end());
  run_in_parallel(libraries.size(), ContentReader::kMostThreads,
                  [&](size_t index) { content(*libraries[index]); });
}

GpuEvidence LibraryStore::gpu_evidence(Library& library) const {
  if (library.gpu_evidence) return *library.gpu_evidence;
  const BinaryFile& file = *content(library);
  const GpuLibrary* known = identify_library(file, *catalog_);
  if (has_registered_kernels(file) || (known != nullptr && known->role == LibraryRole::Vendor))
    return library.gpu_evidence.emplace(GpuEvidence::Direct);
  return library.gpu_evidence.emplace(has_to_do_with_gpus(file, *catalog_) ? GpuEvidence::Indirect
                                                                           : GpuEvidence::None);
}

std::string LibraryStore::label(const std::string& path) const {
  for (const std::string& root : roots_) {
    if (is_inside(path, root)) return relative_path(path, root);
  }
  return path;
}

}  // namespace willrun
