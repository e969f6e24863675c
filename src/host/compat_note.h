#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/container_start.h"

namespace willrun::host {

/// Up to `size` bytes of a file.
using ReadBytes = std::function<std::string(uint64_t offset, size_t size)>;

/// The forward-compatibility note of a libcuda; empty where it has none, or is damaged. Only the
/// ELF header, the program headers and the note segments are read.
std::optional<CompatNote> parse_compat_note(const ReadBytes& read);

}  // namespace willrun::host
