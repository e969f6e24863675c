#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "loader/library_search.h"

namespace willrun {

/// A name that some file needs, with what the catalog says of it.
struct LibraryName {
  std::string text;
  uint32_t id = 0;
  uint32_t lower_case_id = 0;
  bool comes_with_driver = false;
  bool is_cuda_driver = false;  // also under the name of a bundled copy
  bool is_vendors = false;      // of one vendor's GPUs, and no optional part
  bool is_torchs = false;
  bool is_base = false;  // every Linux system has it
};

/// One library that a file asks for.
struct NeededLibrary {
  const LibraryName* name = nullptr;
  bool optional = false;
  bool by_name = false;  // opened at run time, and not listed in the file
};

/// A resolved library, with all that loading it takes. There is one for each path and search step.
struct LoadableLibrary : ResolvedLibrary {
  const Requester* requester = nullptr;
  const LibraryName* own_name = nullptr;  // its soname, or a DLL's file name; may be null
  bool is_torchs = false;
  std::vector<NeededLibrary> needs;
};

/// The files that led to a library and have a say in its searches, the nearest first.
struct RequesterChain {
  const Requester* requester = nullptr;
  const RequesterChain* rest = nullptr;

  auto operator<=>(const RequesterChain&) const = default;
};

/// Everything that decides what a file's names lead to, other than the hints.
struct SearchContext {
  const LoadableLibrary* file = nullptr;
  const RequesterChain* chain = nullptr;
  const DynamicLinker* linker = nullptr;
  bool is_python_import = false;

  bool operator==(const SearchContext&) const = default;
};

/// A copy that a build carries or depends on, which its own code may load by its path.
struct PreloadCandidate {
  std::string path;
  bool comes_first = false;        // before the loader is asked
  bool is_meant = true;            // for this build, so that another copy shadows it
  std::optional<LinkIssue> issue;  // where the loader alone would find none
  bool beats_system = false;       // it is there to be used, whatever the system has installed
};

/// Another copy of a library than the one that loads. Both are null where there is none.
struct Rivals {
  const std::string* own_copy = nullptr;     // the build's own, which is shadowed
  const std::string* passed_over = nullptr;  // one that the user's setting would have chosen
};

/// What a search for one name gives, unless a library of that name is loaded already.
struct Resolution {
  const LoadableLibrary* found = nullptr;
  std::optional<LinkIssue> issue;  // with nothing found and no issue, the system provides it
  Rivals rivals;
};

/// The resolutions made so far.
class ResolutionCache {
 public:
  /// Also says whether it is new, and so still to be filled in.
  std::pair<Resolution*, bool> find_or_add(const SearchContext& context, const LibraryName& name);

 private:
  using Key = std::pair<SearchContext, const LibraryName*>;
  struct Hash {
    size_t operator()(const Key& key) const noexcept;
  };
  std::unordered_map<Key, Resolution, Hash> known_;
};

/// What a build adds to the loader's own search.
struct SearchHints {
  std::vector<std::string> homes;  // the folders that are the build's own
  std::function<std::optional<PreloadCandidate>(const std::string& name, const Library& requester)>
      find_preload;
  std::vector<std::string> dll_folders;
  LinkIssue toolkit_issue = LinkIssue::MaybeOffPath;  // of a copy in a CUDA or ROCm install
  bool searches_toolkits = false;                     // by itself, so that there is no issue
  bool is_before_python_3_8 = false;  // so that on Windows an import still searches PATH
  /// What was resolved with these hints, which therefore must not change once they are in use.
  mutable ResolutionCache resolved;

  [[nodiscard]] bool is_home(const std::string& path) const;
};

/// Decides which copy a name leads to. What it hands out lives as long as it does, and equal values
/// have equal addresses, so that a process can be kept as pointers and numbers.
class Resolver {
 public:
  Resolver(LibrarySearch& search, const Catalog& catalog) : search_(&search), catalog_(&catalog) {}

  const LibraryName& name(const std::string& text);
  const NeededLibrary& opened_by_name(const std::string& text);
  const LoadableLibrary& loadable(ResolvedLibrary resolved);
  /// The chain for the libraries that the context's file brings in.
  const RequesterChain* chain_below(const SearchContext& context);

  const Resolution& resolve(const SearchContext& context, const LibraryName& name,
                            const SearchHints& hints);
  /// The copies that the linker alone finds, the first of which it takes.
  std::vector<ResolvedLibrary> copies(const SearchContext& context, const LibraryName& name,
                                      const SearchHints& hints);
  /// For a `winner` that was in the process before the name was asked for.
  Rivals rivals_of(const ResolvedLibrary& winner, const SearchContext& context,
                   const LibraryName& name, const SearchHints& hints);
  /// For a `file` that is loaded by its path before anything asks for it.
  Rivals rivals_of_preloaded(const LoadableLibrary& file, const DynamicLinker& linker);

  [[nodiscard]] LibrarySearch& search() const { return *search_; }

 private:
  std::vector<NeededLibrary> needs_of(const ResolvedLibrary& file);
  Resolution search_for(const SearchContext& context, const LibraryName& name,
                        const SearchHints& hints);
  Resolution search_for_cuda_driver(const SearchContext& context, const LibraryName& name,
                                    const SearchHints& hints);
  Resolution search_off_path(const SearchContext& context, const LibraryName& name,
                             const SearchHints& hints);
  Rivals find_rivals(const ResolvedLibrary& winner, const std::vector<ResolvedLibrary>& copies,
                     const std::optional<PreloadCandidate>& preload, const SearchHints& hints);
  [[nodiscard]] bool is_provided(const SearchContext& context, const LibraryName& name) const;
  [[nodiscard]] bool may_be_systems(const LibraryName& name) const;
  const std::string* keep(std::string path) { return &*paths_.insert(std::move(path)).first; }

  LibrarySearch* search_;
  const Catalog* catalog_;
  std::unordered_map<std::string, LibraryName> names_;
  std::map<std::string, NeededLibrary> opened_;
  std::map<ResolvedLibrary, LoadableLibrary> loadables_;
  std::set<Requester> requesters_;
  std::set<RequesterChain> chains_;
  std::set<std::string> paths_;
};

}  // namespace willrun
