#pragma once

#include <string>

#include "formats/file_type.h"
#include "formats/object/layout.h"
#include "formats/object/symbols.h"
#include "loader/symbol_table.h"

// All that the loader reads of a file, but for its GPU code.

namespace willrun {

struct LibraryHeaders {
  FileType type = FileType::Other;
  HostLayout layout;   // without its sections
  std::string damage;  // why it cannot be read
};

LibraryHeaders read_library_headers(Source& file);
/// Returns false where they cannot be read.
bool read_library_symbols(Source& file, const Platform& platform, SymbolSink& sink);

/// A FileSummary that is also one of these stands in for the file, which is then never opened.
/// It does not say which symbols are bound lazily, since Python has all of them bound at once.
class LibrarySummary {
 public:
  LibrarySummary() = default;
  virtual ~LibrarySummary() = default;
  LibrarySummary(const LibrarySummary&) = delete;
  LibrarySummary& operator=(const LibrarySummary&) = delete;
  LibrarySummary(LibrarySummary&&) = delete;
  LibrarySummary& operator=(LibrarySummary&&) = delete;

  [[nodiscard]] virtual LibraryHeaders headers() const = 0;
  /// Returns false where its symbols could not be read.
  virtual bool fill(SymbolTable& table) const = 0;
  /// Only those that it defines, by name.
  virtual void read_definitions(SymbolSink& sink) const = 0;
};

}  // namespace willrun
