#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "catalog/catalog.h"
#include "formats/binary_reader.h"
#include "formats/object/layout.h"
#include "fs/target.h"
#include "loader/library_summary.h"
#include "loader/symbol_table.h"

namespace willrun {

class DynamicLinker;
struct Library;

/// Where a file's symbols were found when it was last checked. That holds for any process in which
/// the same linker gives it the same libraries.
struct Binding {
  const DynamicLinker* linker = nullptr;
  std::vector<const Library*> linked;     // what each of its needs led to; null for nothing
  std::vector<const Library*> providers;  // between them, they define all but the `unbound`
  std::vector<const SymbolUse*> unbound;
};

enum class GpuEvidence : uint8_t {
  None,
  Indirect,  // it links a GPU library, or shows some other sign
  Direct,    // it has kernels, or is one of a vendor's libraries
};

/// A file of the target that the loader may be led to. Only its headers are read at first, and
/// everything else once, when it is first asked for.
struct Library {
  std::string path;  // by which it was first met
  const FileTree* files = nullptr;
  uint32_t id = 0;  // counted from 0 in its store
  uint64_t size = 0;
  std::string damage;  // why it cannot be read
  FileType type = FileType::Other;
  HostLayout layout;
  std::shared_ptr<const LibrarySummary> summary;  // if the file itself was not kept
  std::shared_ptr<const BinaryFile> content;
  std::optional<GpuEvidence> gpu_evidence;
  std::unique_ptr<SymbolTable> symbols;
  Binding binding;
  std::optional<std::set<std::string>> lazy_symbols;
  std::map<std::string, bool> other_abi_symbols;

  [[nodiscard]] bool is_windows() const { return layout.platform.os == "windows"; }
  const SymbolTable& symbol_table();
  /// Whether the file lets the loader put off looking for `symbol` until it is called.
  bool may_bind_lazily(const std::string& symbol);
  /// Whether it defines `symbol` as compiled for libstdc++'s other string ABI.
  bool defines_in_other_abi(const std::string& symbol);
};

/// Reads each file once, however many paths and packages lead to it.
class LibraryStore {
 public:
  /// Findings name a file by its path inside the first of `roots` that holds it.
  LibraryStore(const Catalog& catalog, const Target& target, std::vector<std::string> roots,
               DataSearch search = DataSearch::WhenNeeded)
      : catalog_(&catalog), target_(&target), roots_(std::move(roots)), search_(search) {}

  /// Null where there is no regular file.
  Library* open(const std::string& path);

  /// The same for many files, whose headers it reads on several threads.
  void open_all(const std::vector<std::string>& paths);
  /// As FileTree::path_in_real_folder, which it asks once for each folder.
  std::string in_real_folder(const std::string& path);

  /// Reads the GPU code of those that lack their content, on several threads.
  void read_contents(std::vector<Library*> libraries) const;
  /// Never null. A file that turns out to be damaged gets its `damage` set.
  const std::shared_ptr<const BinaryFile>& content(Library& library) const;
  GpuEvidence gpu_evidence(Library& library) const;

  [[nodiscard]] std::string label(const std::string& path) const;
  [[nodiscard]] const Target& target() const { return *target_; }
  [[nodiscard]] const FileTree& files() const { return *target_->files; }

 private:
  /// Also says whether the file is new, so that its headers are still to be read.
  std::pair<Library*, bool> find_or_add(const std::string& path);

  const Catalog* catalog_;
  const Target* target_;
  std::vector<std::string> roots_;
  DataSearch search_;
  std::unordered_map<std::string, Library*> by_path_;
  std::map<std::string, std::string> real_folders_;
  std::map<std::pair<uint64_t, uint64_t>, Library> by_identity_;
};

}  // namespace willrun
