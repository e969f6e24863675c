#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "io/source.h"

namespace willrun {

/// Takes a file's dynamic symbols as they are read. The texts last only for the call.
class SymbolSink {
 public:
  SymbolSink() = default;
  virtual ~SymbolSink() = default;
  SymbolSink(const SymbolSink&) = delete;
  SymbolSink& operator=(const SymbolSink&) = delete;
  SymbolSink(SymbolSink&&) = delete;
  SymbolSink& operator=(SymbolSink&&) = delete;

  /// How many calls of `define` and `use` are to come at most, where the file tells.
  virtual void expect(size_t /*definitions*/, size_t /*uses*/) {}
  virtual void define(std::string_view name, std::string_view version) = 0;
  /// One that must be found. `library` is empty where any may define it.
  virtual void use(std::string_view /*name*/, std::string_view /*version*/,
                   std::string_view /*library*/) {}
  virtual void define_version(std::string_view /*version*/) {}
  virtual void need_version(std::string_view /*version*/, std::string_view /*library*/) {}
};

/// Returns false where the file does not say, as its section table was stripped.
bool read_elf_symbols(Source& source, SymbolSink& sink);

/// The address of a symbol that a 64-bit file defines.
std::optional<uint64_t> find_elf_symbol(Source& source, std::string_view name);

/// The undefined symbols that the file only calls, through its procedure linkage table.
std::set<std::string> read_elf_lazy_symbols(Source& source);

}  // namespace willrun
