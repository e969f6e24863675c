#pragma once

#include <string>
#include <string_view>

// Bytes that fit in memory, as one zstd frame.

namespace willrun {

std::string pack_zstd(std::string_view bytes);
/// Throws Error unless they unpack to exactly `size` bytes.
std::string unpack_zstd(std::string_view packed, size_t size);

}  // namespace willrun
