#pragma once

#include "runtime/kernels/simd/vector.h"

namespace willrun::runtime::WILLRUN_SET {

inline void run(const Copy& copy, Memory memory) {
  std::byte* to = memory.operands[0];
  const std::byte* from = memory.operands[1];
  if (copy.nest.empty()) {
    std::memcpy(to, from, copy.run_bytes);
    return;
  }
  walk(copy.nest,
       [&](const Offsets& at) { std::memcpy(to + at[0], from + at[1], copy.run_bytes); });
}

inline bool gather_rows(const Gather& gather, Memory memory) {
  const std::byte* indices = memory.operands[2];
  std::byte* to = memory.operands[0];
  for (int64_t i = 0; i < gather.count; ++i, to += gather.row_bytes) {
    const int64_t at = i * gather.index_stride;
    const int64_t row = gather.has_long_indices ? reinterpret_cast<const int64_t*>(indices)[at]
                                                : reinterpret_cast<const int32_t*>(indices)[at];
    if (row < 0 || row >= gather.table_rows) return false;
    std::memcpy(to, memory.operands[1] + (row * gather.table_pitch), gather.row_bytes);
  }
  return true;
}

}  // namespace willrun::runtime::WILLRUN_SET
