#pragma once

#include "runtime/kernels/simd/product.h"
#include "runtime/kernels/simd/rows.h"

namespace willrun::runtime::WILLRUN_SET {

/// Turns one query's scores into its weights. `mask_at` is where its row of the mask begins.
inline void weigh(const Attention& work, float* scores, int64_t query, Memory memory,
                  int64_t mask_at) {
  const int64_t keys = work.scores.columns;
  const int64_t seen = work.mask == Attention::Mask::Causal ? least(query + 1, keys) : keys;
  const Vector scale(work.scale);
  const float* added = work.mask == Attention::Mask::Added ? memory.floats(4) + mask_at : nullptr;
  along(seen, [&](int64_t i, auto part) {
    const Vector scaled = part.get(scores + i) * scale;
    part.put(scores + i, added != nullptr ? scaled + part.get(added + i) : scaled);
  });
  if (work.mask == Attention::Mask::Kept) {
    const std::byte* kept = memory.operands[4] + mask_at;
    for (int64_t i = 0; i < keys; ++i) scores[i] += kept[i] != std::byte{} ? 0 : -kInfinity;
  }
  const Vector largest = largest_of(scores, seen);
  // A row with every key masked attends to nothing, as in PyTorch.
  const int64_t weighed = first_of(largest) == -kInfinity ? 0 : seen;
  if (weighed > 0) softmax(scores, scores, weighed, largest);
  for (int64_t i = weighed; i < keys; ++i) scores[i] = 0;
}

inline void run(const Attention& work, Memory memory) {
  float* scores = memory.scratch;
  float* scratch = scores + round_up(work.scores.rows * work.scores.out_pitch, kMostLanes);
  walk(work.heads, [&](const Offsets& at) {
    multiply(work.scores,
             {scores,
              {memory.floats(1) + at[1], work.scores.left},
              {memory.floats(2) + at[2], work.scores.right},
              kNoBias},
             scratch);
    for (int64_t query = 0; query < work.scores.rows; ++query) {
      weigh(work, scores + (query * work.scores.out_pitch), query, memory,
            at[4] + (query * work.mask_pitch));
    }
    multiply(work.blend,
             {memory.floats(0) + at[0],
              {scores, work.blend.left},
              {memory.floats(3) + at[3], work.blend.right},
              kNoBias},
             scratch);
  });
}

}  // namespace willrun::runtime::WILLRUN_SET
