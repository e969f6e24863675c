#include "io/zstd_block.h"

#include <new>

#include <zstd.h>

#include "base/error.h"

namespace willrun {

std::string pack_zstd(std::string_view bytes) {
  constexpr int kLevel = 1;
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), kLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // with this much room, nothing else fails
  packed.resize(size);
  return packed;
}

std::string unpack_zstd(std::string_view packed, size_t size) {
  if (ZSTD_getFrameContentSize(packed.data(), packed.size()) == size) {
    std::string bytes(size, '\0');
    if (ZSTD_decompress(bytes.data(), size, packed.data(), packed.size()) == size) return bytes;
  }
  throw Error("corrupt compressed data");
}

}  // namespace willrun
