#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace willrun {

enum class LinkIssue : uint8_t {
  Missing,
  LeftToSystem,  // the system is not at hand, and not every system has this library
  Damaged,
  Refused,         // the linker was seen to fail on it, for the reason in `damage`
  OffPath,         // `copy` would do, but the loader does not look there
  MaybeOffPath,    // the same, unless the program loads it by its path first
  Preloaded,       // the same, but the package requires it and so is taken to load it
  NeedsPreload,    // the same, unless the user makes the package's call for that
  MissingVersion,  // `copy` lacks the symbol version in `symbol`
  MissingSymbol,
  MaybeMissingSymbol,  // the program that loads the file may define it
  OtherAbi,            // `copy` has it only in the other of libstdc++'s two ABIs
  Shadowed,            // `copy` wins over `own_copy`, and nothing is seen to break
  PassedOver,          // `copy` would win, but the package loads `own_copy` first
  DriverStub,          // `copy` is NVIDIA's stub, and loads in place of the driver's libcuda
  DriverCopy,          // the same for a real libcuda that the build carries
};

/// The step of the search that led the loader to a file.
enum class FoundBy : uint8_t {
  Caller,      // the program itself, or a file that is opened by its path
  NeededPath,  // the name that is needed has a slash
  LdPreload,
  RunningProcess,  // which has it mapped already
  Rpath,
  LdLibraryPath,
  Runpath,
  LoaderCache,
  DefaultFolders,
  DllFolder,  // of the module, of the program, or one that the program adds
  WindowsFolder,
  CurrentFolder,
  Path,
  Preload,  // the build's own code loads it by its path
  Toolkit,  // a CUDA or ROCm install, where the loader does not look
};

/// As a message names it: "LD_LIBRARY_PATH", "the default folders".
std::string_view found_by_name(FoundBy found_by);

/// Whether it is a variable that the user sets.
constexpr bool is_variable(FoundBy found_by) {
  return found_by == FoundBy::LdPreload || found_by == FoundBy::LdLibraryPath ||
         found_by == FoundBy::Path;
}

/// The variable that lists folders for the loader to search.
enum class SearchVariable : uint8_t {
  LdLibraryPath,
  Path,
  None,  // Python on Windows, where only os.add_dll_directory adds a folder
};

std::string variable_name(SearchVariable variable);

/// Something that the loader will, or may, stumble over. Paths are absolute.
struct LinkProblem {
  LinkIssue issue = LinkIssue::Missing;
  std::string requester;  // as findings name it
  std::string library;    // the name asked for; empty where a symbol names none
  bool optional = false;
  bool opened_by_name = false;

  std::string damage;
  std::string symbol;  // as C++ spells it
  uint64_t symbol_count = 0;
  bool is_lazy = false;  // all are functions that the loader looks for only when they are called
  bool wants_new_abi = false;
  bool is_torchs = false;  // the symbol is of PyTorch's interface

  std::string copy;
  std::string own_copy;                // the build's own, where another wins
  FoundBy found_by = FoundBy::Caller;  // what made `copy` win
  std::string other_version;  // the name of a library that is there in place of a missing one

  /// The list of folders that would lead the loader to a copy, and whether it is empty now.
  SearchVariable search_variable = SearchVariable::LdLibraryPath;
  bool search_is_empty = true;
  std::string other_preloads;  // LD_PRELOAD without `copy`

  auto operator<=>(const LinkProblem&) const = default;
};

}  // namespace willrun
