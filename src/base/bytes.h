#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace willrun {

/// Whether [offset, offset + size) lies inside [0, limit), without overflowing.
constexpr bool fits(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

/// A borrowed, bounds-checked view of untrusted bytes. Integers are little-endian.
/// It remembers where it lies in its file, so that an error can say where.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string_view data, uint64_t origin = 0) : data_(data), origin_(origin) {}

  [[nodiscard]] size_t size() const { return data_.size(); }
  [[nodiscard]] std::string_view text() const { return data_; }
  [[nodiscard]] bool starts_with(std::string_view magic) const { return data_.starts_with(magic); }

  [[nodiscard]] Bytes slice(uint64_t offset, uint64_t size) const {
    if (!fits(offset, size, data_.size())) throw_outside(origin_);
    return Bytes({data_.data() + offset, size}, origin_ + offset);
  }

  [[nodiscard]] uint64_t integer(uint64_t offset, size_t width) const {
    const std::string_view field = slice(offset, width).data_;
    uint64_t value = 0;
#pragma GCC unroll 8  // so that it becomes one load
    for (size_t i = 0; i < width; ++i) {
      value |= uint64_t{static_cast<uint8_t>(field[i])} << (8 * i);
    }
    return value;
  }
  [[nodiscard]] uint8_t u8(uint64_t at) const { return static_cast<uint8_t>(integer(at, 1)); }
  [[nodiscard]] uint16_t u16(uint64_t at) const { return static_cast<uint16_t>(integer(at, 2)); }
  [[nodiscard]] uint32_t u32(uint64_t at) const { return static_cast<uint32_t>(integer(at, 4)); }
  [[nodiscard]] uint64_t u64(uint64_t at) const { return integer(at, 8); }

  /// The text from `offset` up to a NUL or the end of the view.
  [[nodiscard]] std::string_view c_string(uint64_t offset = 0) const {
    const std::string_view rest = slice(offset, size() - std::min<uint64_t>(offset, size())).data_;
    return rest.substr(0, rest.find('\0'));
  }

 private:
  // Apart, so that the checks are small enough to be inlined.
  [[noreturn, gnu::noinline]] static void throw_outside(uint64_t origin) {
    throw FormatError("truncated or corrupt: a field lies outside its structure", origin);
  }

  std::string_view data_;
  uint64_t origin_ = 0;
};

}  // namespace willrun
