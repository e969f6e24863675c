#pragma once

#include "runtime/kernels/simd/gemm.h"
#include "runtime/kernels/simd/reductions.h"

namespace willrun::runtime::WILLRUN_SET {

/// Adds minus infinity to each score whose byte is 0.
inline void add_boolean_mask(float* scores, const std::byte* kept, int64_t keys) {
  using Bytes = uint8_t __attribute__((vector_size(kLanes)));
  using Words = int32_t __attribute__((vector_size(sizeof(Vector))));
  int64_t i = 0;
  for (; i + kLanes <= keys; i += kLanes) {
    Bytes bytes{};
    std::memcpy(&bytes, kept + i, sizeof bytes);
    const Words words = __builtin_convertvector(bytes, Words);
    const Words added = (words == 0) & std::bit_cast<Words>(Vector(-kInfinity));
    store(scores + i, load(scores + i) + std::bit_cast<Vector>(added));
  }
  for (; i < keys; ++i) scores[i] += kept[i] != std::byte{} ? 0 : -kInfinity;
}

/// Scales and masks one query's scores, and takes their softmax. `mask_at` is where its row of the
/// mask begins.
inline void masked_softmax(const Attention& work, float* scores, int64_t query, KernelArgs args,
                           int64_t mask_at) {
  const int64_t keys = work.scores.columns;
  const int64_t seen = work.mask == Attention::Mask::Causal ? min(query + 1, keys) : keys;
  const Vector scale(work.scale);
  const float* added = work.mask == Attention::Mask::Additive ? args.floats(4) + mask_at : nullptr;
  for_each_vector(seen, [&](int64_t i, auto part) {
    const Vector scaled = part.get(scores + i) * scale;
    part.put(scores + i, added != nullptr ? scaled + part.get(added + i) : scaled);
  });
  if (work.mask == Attention::Mask::Boolean)
    add_boolean_mask(scores, args.operands[4] + mask_at, keys);
  const Vector largest = row_max(scores, seen);
  // A row with every key masked attends to nothing, as in PyTorch.
  const int64_t weighed = first_of(largest) == -kInfinity ? 0 : seen;
  if (weighed > 0) softmax(scores, scores, weighed, largest);
  for (int64_t i = weighed; i < keys; ++i) scores[i] = 0;
}

/// One head's block of queries, from `first` on.
inline void attend(const Attention& work, KernelArgs args, const Offsets& at, int64_t first) {
  const int64_t count = min(work.block_queries, work.scores.rows - first);
  float* scores = args.scratch;
  float* scratch = scores + round_up(work.block_queries * work.scores.out_pitch, kMostLanes);
  const Matrix queries{args.floats(1) + at[1], work.scores.left};
  const Matrix keys{args.floats(2) + at[2], work.scores.right};
  const Matrix values{args.floats(3) + at[3], work.output.right};
  multiply(work.scores, {scores, queries.from(first, 0), keys, kNoBias, count, work.scores.columns},
           scratch);
  for (int64_t i = 0; i < count; ++i) {
    masked_softmax(work, scores + (i * work.scores.out_pitch), first + i, args,
                   at[4] + ((first + i) * work.mask_pitch));
  }
  float* out = args.floats(0) + at[0] + (first * work.output.out_pitch);
  multiply(work.output,
           {out, {scores, work.output.left}, values, kNoBias, count, work.output.columns}, scratch);
}

inline void run(const Attention& work, KernelArgs args) {
  Claims claims(args);
  for_each_iteration(work.heads, [&](const Offsets& at) {
    for (int64_t first = 0; first < work.scores.rows; first += work.block_queries)
      if (claims.take()) attend(work, args, at, first);
  });
}

}  // namespace willrun::runtime::WILLRUN_SET
