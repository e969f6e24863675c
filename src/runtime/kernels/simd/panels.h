#pragma once

// The micro-kernel of matrix multiplication, which convolutions use too.
//
// A panel is a slice of the right matrix, two vectors wide, packed row after row so that it is read
// sequentially. A tile is a few rows of the result, as wide as a panel. Its sums stay in registers
// while the micro-kernel walks the depth: it loads one row of the panel, broadcasts one element of
// each left row, and does a fused multiply-add for each pair. The left matrix is only ever
// broadcast, so it can have any strides.

#include "runtime/kernels/simd/vector.h"

namespace willrun::runtime::WILLRUN_SET {

inline constexpr int64_t kWidth = 2 * kLanes;
inline constexpr int64_t kTileRows = kRegisters == 32 ? 12 : 6;

struct Matrix {
  const float* data;
  Strides strides;

  WILLRUN_INLINE Matrix from(int64_t row, int64_t column) const {
    return {data + (row * strides.row) + (column * strides.column), strides};
  }
  WILLRUN_INLINE Matrix transposed() const { return {data, {strides.column, strides.row}}; }
};

/// A missing bias is read as a broadcast zero.
inline constexpr float kZero = 0;
inline constexpr Matrix kNoBias{&kZero, {}};

/// One vector of a row of a bias.
WILLRUN_INLINE Vector bias_at(Matrix bias, int64_t row, int64_t column, int64_t count) {
  const float* first = bias.from(row, column).data;
  return bias.strides.column == 0 ? Vector(*first) : load_up_to(first, count);
}

/// Packs a matrix whose columns are contiguous. It writes the depth rounded up to whole vectors.
inline void pack_transposed(Matrix matrix, int64_t depth, int64_t columns, float* panel) {
  // A cache line's worth of the depth at a time, so that no line of either side is fetched twice.
  const int64_t whole = columns == kWidth ? depth - (depth % kMostLanes) : 0;
  const int64_t pitch = matrix.strides.column;
  for (int64_t line = 0; line < whole; line += kMostLanes) {
    for (int64_t first = 0; first < kWidth; first += kLanes) {
      WILLRUN_UNROLLED for (int64_t k = 0; k < kMostLanes; k += kLanes) {
        copy_transposed(matrix.data + (first * pitch) + line + k, pitch,
                        panel + ((line + k) * kWidth) + first, kWidth);
      }
    }
  }
  for (int64_t first = 0; first < columns; first += kLanes) {
    const int64_t last = columns - first - 1;
    for_each_vector(depth - whole, [&](int64_t k, auto part) __attribute__((always_inline)) {
      Vectors<kLanes> square;
      WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) {
        square[i] = part.get(matrix.from(whole + k, first + min(i, last)).data);
      }
      transpose(square);
      WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) {
        store(panel + ((whole + k + i) * kWidth) + first, square[i]);
      }
    });
  }
}

inline void pack(Matrix matrix, int64_t depth, int64_t columns, float* panel) {
  if (matrix.strides.column != 1 && matrix.strides.row == 1) {
    pack_transposed(matrix, depth, columns, panel);
    return;
  }
  for (int64_t k = 0; k < depth; ++k, panel += kWidth) {
    const float* row = matrix.from(k, 0).data;
    if (matrix.strides.column == 1) {
      store(panel, load_up_to(row, columns));
      if (columns > kLanes) store(panel + kLanes, load_up_to(row + kLanes, columns - kLanes));
      continue;
    }
    for (int64_t i = 0; i < kWidth; ++i)
      panel[i] = i < columns ? row[i * matrix.strides.column] : 0;
  }
}

/// The first few tiles each prefetch a share of something, one step for each term of their sums.
struct Prefetch {
  const float* data = nullptr;
  int64_t tiles = 0;
  int64_t share = 0;
  int64_t step = 0;

  /// Of a panel's source, while `rows` are multiplied.
  static Prefetch of(Matrix source, int64_t rows) {
    if (source.strides.row != 1) return {source.data, 2, kWidth - 1, source.strides.row};
    // Its columns lie one after the other. The more tiles share them, the less each waits.
    const int64_t columns = divide_up(kWidth, divide_up(rows, kTileRows));
    return {source.data, divide_up(kWidth, columns), columns * source.strides.column, columns};
  }

  /// Leaves what remains after so many tiles.
  WILLRUN_INLINE void pass(int64_t done) {
    data += done * share;
    tiles -= done;
  }
};

/// The product of the left matrix and one panel.
struct Tiles {
  Matrix left;
  const float* panel;
  int64_t depth;
  Matrix bias;
  float* out;
  int64_t out_pitch;
  int64_t columns;
  Prefetch next_panel{};  // of its source, if the weights are on the right
};

template <int64_t Rows, int64_t Wide>
WILLRUN_INLINE Vectors<Rows * Wide> tile_sums(const Tiles& tiles, int64_t first_row) {
  Vectors<Rows * Wide> sums;
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) sums[(r * Wide) + v] = Vector(0.F);
  }
  const auto [left_pitch, left_step] = tiles.left.strides;
  const float* left = tiles.left.from(first_row, 0).data;
  // Weights are seldom in the cache, so the next ones are prefetched. If they are on the left,
  // the next tile's lie just after this one's.
  const Prefetch& next = tiles.next_panel;
  const float* ahead = next.tiles > 0 ? next.data : left + (Rows * left_pitch);
  const int64_t ahead_step = next.tiles > 0 ? next.step : Rows;
  const float* end = tiles.panel + (tiles.depth * kWidth);
#pragma GCC unroll 2
  for (const float* panel = tiles.panel; panel != end;
       panel += kWidth, left += left_step, ahead += ahead_step) {
    __builtin_prefetch(ahead, 0, 2);
    Vectors<Wide> right;
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) right[v] = load(panel + (v * kLanes));
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
#ifdef __aarch64__
      // GCC would otherwise load every factor first, and spill the sums to make room.
      if (r > 0 && r % 4 == 0) asm volatile("");  // NOLINT(hicpp-no-assembler)
#endif
      const Vector factor(left[r * left_pitch]);
      WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
        sums[(r * Wide) + v] = xsimd::fma(factor, right[v], sums[(r * Wide) + v]);
      }
    }
  }
  return sums;
}

template <int64_t Rows, int64_t Wide>
WILLRUN_INLINE void multiply_tile(Tiles& tiles, int64_t first_row) {
  Vectors<Rows * Wide> sums = tile_sums<Rows, Wide>(tiles, first_row);
  tiles.next_panel.pass(1);
  float* out = tiles.out + (first_row * tiles.out_pitch);
  // The usual case, a linear layer away from its last columns, has no branch for each vector.
  if (tiles.columns == Wide * kLanes && tiles.bias.strides.row == 0) {
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
      const Vector bias = bias_at(tiles.bias, 0, v * kLanes, kLanes);
      WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
        store(out + (r * tiles.out_pitch) + (v * kLanes), sums[(r * Wide) + v] + bias);
      }
    }
    return;
  }
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
      const int64_t count = tiles.columns - (v * kLanes);
      store_up_to(out + (r * tiles.out_pitch) + (v * kLanes),
                  sums[(r * Wide) + v] + bias_at(tiles.bias, first_row + r, v * kLanes, count),
                  count);
    }
  }
}

template <int64_t Wide>
[[gnu::noinline]] void multiply_tiles(const Tiles& given, int64_t rows) {
  Tiles tiles = given;
  int64_t row = 0;
  // A tile of under four rows takes as long as one of four, so eight rows go as four and four.
  const auto leaves_enough = [&](int64_t height) {
    const int64_t rest = rows - row - height;
    return rest == 0 || (rest >= 4 && rest != 7);
  };
  for (; leaves_enough(kTileRows); row += kTileRows) multiply_tile<kTileRows, Wide>(tiles, row);
  for (; leaves_enough(5); row += 5) multiply_tile<5, Wide>(tiles, row);
  for (; rows - row >= 4; row += 4) multiply_tile<4, Wide>(tiles, row);
  if (rows - row == 3) multiply_tile<3, Wide>(tiles, row);
  if (rows - row == 2) multiply_tile<2, Wide>(tiles, row);
  if (rows - row == 1) multiply_tile<1, Wide>(tiles, row);
}

inline void multiply_panel(const Tiles& tiles, int64_t rows) {
  if (tiles.columns > kLanes) {
    multiply_tiles<2>(tiles, rows);
  } else {
    multiply_tiles<1>(tiles, rows);
  }
}

/// The rows that are flagged, or all if there are no flags. It gives at least 1.
inline int64_t count_needed(const std::byte* needed, int64_t rows) {
  if (needed == nullptr) return rows;
  int64_t count = 0;
  for (int64_t row = 0; row < rows; ++row) count += needed[row] != std::byte{} ? 1 : 0;
  return count > 0 ? count : 1;
}

/// Multiplies each run of rows that are needed, and gives the others zeros.
[[gnu::noinline]] inline void multiply_needed_rows(const Tiles& all, const std::byte* needed,
                                                   int64_t rows) {
  Tiles run = all;
  for (int64_t row = 0; row < rows;) {
    for (; row < rows && needed[row] == std::byte{}; ++row) {
      for_each_vector(all.columns, [&](int64_t i, auto part) {
        part.put(all.out + (row * all.out_pitch) + i, Vector(0.F));
      });
    }
    const int64_t first = row;
    while (row < rows && needed[row] != std::byte{}) ++row;
    run.left = all.left.from(first, 0);
    run.out = all.out + (first * all.out_pitch);
    multiply_panel(run, row - first);
    run.next_panel.pass(divide_up(row - first, kTileRows));
  }
}

inline void run(const Pack& work, KernelArgs args) {
  const Matrix matrix{args.floats(1), work.matrix};
  for (int64_t column = 0; column < work.columns; column += kWidth) {
    pack(matrix.from(0, column), work.depth, min(kWidth, work.columns - column),
         args.floats(0) + (column * round_up(work.depth, kMostLanes)));
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
