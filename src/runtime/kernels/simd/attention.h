#pragma once

#include "runtime/kernels/simd/gemm.h"
#include "runtime/kernels/simd/masked_keys.h"

namespace willrun::runtime::WILLRUN_SET {

/// One vector of the mask, from its element `at` on, as numbers to add to the scores. Only the
/// lanes that `cover` covers mean anything.
template <typename Cover>
WILLRUN_INLINE Vector mask_at(const Attention& work, KernelArgs args, int64_t at, Cover cover) {
  if (work.mask.kind == Mask::Kind::Additive) return cover.get(args.floats(4) + at);
  const std::byte* kept = args.operands[4] + at;
  std::array<std::byte, kLanes> last;
  if (!std::is_same_v<Cover, Whole> && at + kLanes > work.mask.extent) [[unlikely]] {
    for (size_t i = 0; i < kLanes; ++i)
      last[i] = std::cmp_less(i, work.mask.extent - at) ? kept[i] : std::byte{};
    kept = last.data();
  }
  return std::bit_cast<Vector>((load_bytes(kept) == 0) &
                               std::bit_cast<Integers>(Vector(-kInfinity)));
}

/// Scales and masks the scores of some queries, from `query` on, and takes their softmax. Rows are
/// often short, so several are interleaved. They are padded, and are read and written in whole
/// vectors. `mask` is where the first one's row of the mask begins.
template <int64_t Rows>
WILLRUN_INLINE void masked_softmax(const Attention& work, float* scores, int64_t query,
                                   int64_t keys, KernelArgs args, int64_t mask) {
  const int64_t pitch = work.scores.out_pitch;
  const bool is_causal = work.mask.kind == Mask::Kind::Causal;
  const bool has_mask = work.mask.extent > 0;
  const int64_t seen = is_causal ? min(query + Rows, keys) : keys;
  const Vector scale(work.scale);
  const Vector nothing(-kInfinity);
  Vectors<Rows> largest;
  Vectors<Rows> sums;
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
    largest[r] = nothing;
    sums[r] = Vector(0.F);
  }
  for_each_vector(seen, [&](int64_t i, auto part) __attribute__((always_inline)) {
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      Vector x = part.filled(load(scores + (r * pitch) + i), Vector(0.F)) * scale;
      if (has_mask) x += mask_at(work, args, mask + (r * work.mask.pitch) + i, part);
      if (is_causal) x = xsimd::select(first_lanes(query + r + 1 - i), x, nothing);
      x = part.filled(x, nothing);
      store(scores + (r * pitch) + i, x);
      largest[r] = at_least(largest[r], x);  // a NaN reaches the sum all the same
    }
  });
  // A row with every key masked attends to nothing, as in PyTorch.
  const Vector lowest(std::numeric_limits<float>::lowest());
  largest =
      each_of([&](Vector x) { return at_least(reduce_vector(x, at_least), lowest); }, largest);
  for (int64_t i = 0; i < seen; i += kLanes) {
    Vectors<Rows> exponents;
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      exponents[r] =
          (load(scores + (r * pitch) + i) - largest[r]) * Vector(std::numbers::log2e_v<float>);
    }
    // As in ATen, a weight that would be denormal is 0.
    auto powers =
        each_of([](Vector x, Vector power) { return zero_where_less(x, Vector(-125.F), power); },
                exponents, power_of_two(exponents));
    sums = each_of(kAdd, sums, powers);
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) store(scores + (r * pitch) + i, powers[r]);
  }
  // Any other row's sum is at least 1.
  auto factors = each_of(
      [](Vector x) { return Vector(1.F) / at_least(reduce_vector(x, kAdd), Vector(1.F)); }, sums);
  for (int64_t i = 0; i < keys; i += kLanes) {
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      float* at = scores + (r * pitch) + i;
      store(at, i < seen ? load(at) * factors[r] : Vector(0.F));
    }
  }
}

/// The number of keys, less the last ones if these queries mask them.
inline int64_t keys_before_padding(const Attention& work, Matrix key, Matrix value, KernelArgs args,
                                   int64_t mask, int64_t queries) {
  constexpr int64_t kFewestQueries = 8;  // for less, looking at a key costs as much as using it
  int64_t keys = work.scores.columns;
  if (work.mask.extent == 0 || queries < kFewestQueries || key.strides.row != 1 ||
      value.strides.column != 1)
    return keys;
  const MaskedKeys masked(work.mask, args.operands[4], mask, queries, keys);
  while (keys > 1 && masked.contains(keys - 1) &&
         is_harmless(key.from(0, keys - 1).data, work.scores.depth) &&
         is_harmless(value.from(keys - 1, 0).data, work.output.columns))
    --keys;
  return keys;
}

/// One head's block of queries, from `first` on.
inline void attend(const Attention& work, KernelArgs args, const Offsets& at, int64_t first) {
  const int64_t count = min(work.block_queries, work.scores.rows - first);
  float* scores = args.scratch;
  float* scratch = scores + round_up(work.block_queries * work.scores.out_pitch, kMostLanes);
  const Matrix query{args.floats(1) + at[1], work.scores.left};
  const Matrix key{args.floats(2) + at[2], work.scores.right};
  const Matrix value{args.floats(3) + at[3], work.output.right};
  const int64_t mask = at[4] + (first * work.mask.pitch);
  const int64_t keys = keys_before_padding(work, key, value, args, mask, count);
  multiply(work.scores,
           {scores, query.from(first, 0), key, kNoBias, count, keys, work.scores.depth}, scratch);
  const auto weigh = [&]<int64_t Rows>(int64_t row) __attribute__((noinline, flatten)) {
    masked_softmax<Rows>(work, scores + (row * work.scores.out_pitch), first + row, keys, args,
                         mask + (row * work.mask.pitch));
  };
  int64_t row = 0;
  for (; row + kInterleaved <= count; row += kInterleaved)
    weigh.template operator()<kInterleaved>(row);
  for (; row < count; ++row) weigh.template operator()<1>(row);
  float* out = args.floats(0) + at[0] + (first * work.output.out_pitch);
  multiply(work.output,
           {out, {scores, work.output.left}, value, kNoBias, count, work.output.columns, keys},
           scratch);
}

inline void run(const Attention& work, KernelArgs args) {
  Claims claims(args);
  for_each_iteration(work.heads, [&](const Offsets& at) {
    for (int64_t first = 0; first < work.scores.rows; first += work.block_queries)
      if (claims.take()) attend(work, args, at, first);
  });
}

}  // namespace willrun::runtime::WILLRUN_SET
