#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "fs/file_tree.h"

// What `environment_retention` learns of a binary, as bytes that can be saved.

namespace willrun {

std::string encode_summary(const FileSummary& summary);
/// Throws Error for bytes that are none.
std::shared_ptr<const FileSummary> decode_summary(std::string_view bytes);

}  // namespace willrun
