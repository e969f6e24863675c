#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "loader/process.h"

namespace willrun {

/// What may excuse a symbol that the loader's own scope lacks.
struct SymbolLeniency {
  /// Libraries that the program may have loaded for all to see. Asked for only on a miss.
  std::function<std::vector<Library*>()> others;
  bool has_python = false;    // Python's own symbols are there
  bool host_unknown = false;  // and so any symbol may be
  /// Whether the file is loaded as a program starts, and not by dlopen. Asked only on a miss.
  std::function<bool()> loads_with_program;
};

/// The libraries in which the symbols of one file, and of all that it needs, are looked for. It
/// borrows the process.
class SymbolScope {
 public:
  /// `reached` is the file and all that it leads to.
  SymbolScope(const Process& process, std::vector<size_t> reached, SymbolLeniency leniency);

  /// The symbols and symbol versions that a loaded file needs and the scope lacks. Each problem's
  /// `requester` is left for the caller.
  std::vector<LinkProblem> check(const LoadedLibrary& file);

 private:
  class FileCheck;

  [[nodiscard]] bool holds(const Library& library) const;
  [[nodiscard]] bool is_bound_as_before(const LoadedLibrary& file) const;
  [[nodiscard]] bool is_provided(std::string_view symbol) const;
  bool is_defined_by_others(const SymbolTable::Key& key);

  const Process* process_;
  SymbolLeniency leniency_;
  std::vector<size_t> members_;
  std::vector<uint8_t> is_member_;  // by the index in the process
  bool has_gaps_ = false;           // a library was not found, or is a part of another system
  bool lacks_base_ = false;         // the C or C++ runtime is that of another system
  bool has_driver_ = false;
  bool has_torch_ = false;
  bool lacks_torch_ = false;
  std::optional<std::vector<Library*>> others_;
};

}  // namespace willrun
