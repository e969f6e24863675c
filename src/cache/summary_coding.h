#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "fs/file_tree.h"
#include "loader/library_summary.h"
#include "pyenv/binary_strings.h"

// What `environment_retention` learns of a binary, as bytes that can be saved.

namespace willrun {

std::string encode_summary(const FileSummary& summary);
/// Throws Error for bytes that are none.
std::shared_ptr<const FileSummary> decode_summary(std::string_view bytes);
void decode_summary(std::string_view bytes, StringsSummary& summary);

std::string encode_headers(LibraryHeaders headers);
LibraryHeaders decode_headers(std::string_view bytes);

}  // namespace willrun
