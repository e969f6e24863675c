#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.h"

// What the cache saves is a run of fields. An integer is little-endian, and a text is a length of 4
// and that many bytes.

namespace willrun {

inline void put_integer(std::string& out, uint64_t value, size_t width) {
  for (; width > 0; --width, value >>= 8U) out += static_cast<char>(value & 0xFFU);
}

inline void put_text(std::string& out, std::string_view text) {
  put_integer(out, text.size(), 4);
  out += text;
}

/// It borrows the bytes, and throws Error for a field that passes their end.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool has_more() const { return at_ < bytes_.size(); }

  uint64_t integer(size_t width) { return bytes_.integer(std::exchange(at_, at_ + width), width); }

  std::string_view text() {
    const uint64_t length = integer(4);
    return bytes_.slice(std::exchange(at_, at_ + length), length).text();
  }

 private:
  Bytes bytes_;
  uint64_t at_ = 0;
};

}  // namespace willrun
