#include "loader/library_summary.h"

#include <optional>
#include <utility>

#include "formats/binary_reader.h"
#include "formats/object/coff.h"

namespace willrun {

LibraryHeaders read_library_headers(Source& file) {
  LibraryHeaders headers;
  try {
    headers.type = identify(file).type;
    std::optional<HostLayout> layout = read_host_layout(file, headers.type);
    if (!layout)
      throw Error(file.size() == 0 ? "it is empty" : "it is named as a library but is not one");
    headers.layout = std::move(*layout);
    headers.layout.sections = {};
  } catch (const Error& error) {
    headers.damage = error.what();
  }
  return headers;
}

bool read_library_symbols(Source& file, const Platform& platform, SymbolSink& sink) try {
  if (platform.is_apples()) return false;
  if (platform.os != "windows") return read_elf_symbols(file, sink);
  read_coff_symbols(file, sink);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace willrun
