#pragma once

// Finds the keys that attention can leave out. runtime/masked_keys.cpp says why that is worth it.

#include "runtime/kernels/simd/reductions.h"

namespace willrun::runtime::WILLRUN_SET {

/// The keys that get no weight from any of some queries. It finds them only if those all have the
/// same mask, as they do where it stands for padding.
class MaskedKeys {
 public:
  /// `at` is where the first query's row begins, in elements.
  MaskedKeys(const Mask& mask, const std::byte* memory, int64_t at, int64_t queries, int64_t keys) {
    const int64_t bytes = mask.kind == Mask::Kind::Boolean ? 1 : sizeof(float);
    const std::byte* first = memory + (at * bytes);
    for (int64_t query = 1; query < queries && mask.pitch != 0; ++query) {
      const std::byte* other = first + (query * mask.pitch * bytes);
      if (std::memcmp(first, other, static_cast<size_t>(keys * bytes)) != 0) return;
    }
    if (mask.kind == Mask::Kind::Boolean) {
      // If every key is masked, they are all computed, so that a NaN in the weights still shows.
      if (std::memchr(first, 1, static_cast<size_t>(keys)) != nullptr) kept_ = first;
    } else {
      added_ = reinterpret_cast<const float*>(first);
      largest_ = first_of(row_max(added_, keys));
    }
  }

  [[nodiscard]] bool contains(int64_t key) const {
    if (kept_ != nullptr) return kept_[key] == std::byte{};
    // Many masks hold the lowest float rather than minus infinity. No score makes up for that,
    // unless every key has it. With a NaN in the mask, this is false for all.
    return added_ != nullptr && largest_ - added_[key] > 0x1p120F;
  }

 private:
  const std::byte* kept_ = nullptr;
  const float* added_ = nullptr;
  float largest_ = 0;
};

/// A key or value that is not finite makes attention's result NaN even if it is masked. So a row is
/// left out only if its numbers are so far from that, that their squares are finite too.
WILLRUN_INLINE bool is_harmless(const float* row, int64_t length) {
  return first_of(reduce_row(row, length, 0, kSquare, kAdd)) < kInfinity;
}

inline void run(const NeededKeys& work, KernelArgs args) {
  std::byte* needed = args.operands[0];
  std::memset(needed, 0, static_cast<size_t>(work.rows));
  for_each_iteration(work.heads, [&](const Offsets& at) {
    const MaskedKeys masked(work.mask, args.operands[1], at[1], work.queries, work.keys);
    for (int64_t key = 0; key < work.keys; ++key) {
      if (!masked.contains(key))
        needed[work.first_row + at[0] + (key * work.row_step)] = std::byte{1};
    }
  });
  for (int64_t row = 0; row < work.rows; ++row) {
    if (needed[row] == std::byte{} && !is_harmless(args.floats(2) + (row * work.pitch), work.depth))
      needed[row] = std::byte{1};
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
