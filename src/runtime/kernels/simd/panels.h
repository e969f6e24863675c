#pragma once

#include "runtime/kernels/simd/vector.h"

// A panel is up to two vectors of columns of a matrix, stored row after row. A tile is a few rows
// of a product, times one panel. The left matrix is only ever broadcast, so any strides suit it.

namespace willrun::runtime::WILLRUN_SET {

inline constexpr int64_t kWidth = 2 * kLanes;
inline constexpr int64_t kTileRows = kLanes == 16 ? 12 : 6;

struct Matrix {
  const float* data;
  Strides strides;

  WILLRUN_INLINE Matrix from(int64_t row, int64_t column) const {
    return {data + (row * strides.row) + (column * strides.column), strides};
  }
  WILLRUN_INLINE Matrix transposed() const { return {data, {strides.column, strides.row}}; }
};

/// What stands for a missing bias.
inline constexpr float kZero = 0;
inline constexpr Matrix kNoBias{&kZero, {}};

/// One vector of a row of a bias.
WILLRUN_INLINE Vector bias_at(Matrix bias, int64_t row, int64_t column, int64_t count) {
  const float* first = bias.from(row, column).data;
  return bias.strides.column == 0 ? Vector(*first) : load_up_to(first, count);
}

/// For a matrix whose columns are contiguous. It writes the depth rounded up to whole vectors.
inline void pack_turned(Matrix matrix, int64_t depth, int64_t columns, float* panel) {
  for (int64_t first = 0; first < columns; first += kLanes) {
    const int64_t last = columns - first - 1;
    along(depth, [&](int64_t k, auto part) __attribute__((always_inline)) {
      Vectors<kLanes> square;
      WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) {
        square[i] = part.get(matrix.from(k, first + least(i, last)).data);
      }
      transpose(square);
      WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) {
        store(panel + ((k + i) * kWidth) + first, square[i]);
      }
    });
  }
}

inline void pack(Matrix matrix, int64_t depth, int64_t columns, float* panel) {
  if (matrix.strides.column != 1 && matrix.strides.row == 1) {
    pack_turned(matrix, depth, columns, panel);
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

struct Tiles {
  Matrix left;
  const float* panel;
  int64_t depth;
  Matrix bias;
  float* out;
  int64_t out_pitch;
  int64_t columns;
  Matrix coming{};  // what the next panel is made of, where the weights are on the right
};

template <int64_t Rows, int64_t Wide>
WILLRUN_INLINE void multiply_tile(const Tiles& tiles, int64_t first_row) {
  Vectors<Rows * Wide> sums;
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) sums[(r * Wide) + v] = Vector(0.F);
  }
  const auto [left_pitch, left_step] = tiles.left.strides;
  const float* left = tiles.left.from(first_row, 0).data;
  // Weights come from far away. On the left, the next tile's lie just after this one's.
  const bool is_left = tiles.coming.data == nullptr;
  const float* ahead = is_left ? left + (Rows * left_pitch)
                               : tiles.coming.data + (first_row / Rows % 2 * (kWidth - 1));
  const int64_t ahead_step = is_left ? Rows : tiles.coming.strides.row;
  const float* end = tiles.panel + (tiles.depth * kWidth);
  for (const float* panel = tiles.panel; panel != end;
       panel += kWidth, left += left_step, ahead += ahead_step) {
    __builtin_prefetch(ahead, 0, 2);
    Vectors<Wide> right;
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) right[v] = load(panel + (v * kLanes));
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      const Vector factor(left[r * left_pitch]);
      WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
        sums[(r * Wide) + v] = xsimd::fma(factor, right[v], sums[(r * Wide) + v]);
      }
    }
  }
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
      const int64_t count = tiles.columns - (v * kLanes);
      store_up_to(tiles.out + ((first_row + r) * tiles.out_pitch) + (v * kLanes),
                  sums[(r * Wide) + v] + bias_at(tiles.bias, first_row + r, v * kLanes, count),
                  count);
    }
  }
}

template <int64_t Wide>
[[gnu::noinline]] void multiply_tiles(const Tiles& given, int64_t rows) {
  const Tiles tiles = given;
  int64_t row = 0;
  // Eight rows go faster as four and four than as six and two.
  const int64_t tall = rows % kTileRows == 2 && rows > 2 ? rows - 8 : rows;
  for (; tall - row >= kTileRows; row += kTileRows) multiply_tile<kTileRows, Wide>(tiles, row);
  for (; rows - row >= 4; row += 4) multiply_tile<4, Wide>(tiles, row);
  for (; rows - row >= 2; row += 2) multiply_tile<2, Wide>(tiles, row);
  if (row < rows) multiply_tile<1, Wide>(tiles, row);
}

inline void multiply_panel(const Tiles& tiles, int64_t rows) {
  if (tiles.columns > kLanes) {
    multiply_tiles<2>(tiles, rows);
  } else {
    multiply_tiles<1>(tiles, rows);
  }
}

inline void run(const Pack& work, Memory memory) {
  const Matrix matrix{memory.floats(1), work.matrix};
  for (int64_t column = 0; column < work.columns; column += kWidth) {
    pack(matrix.from(0, column), work.depth, least(kWidth, work.columns - column),
         memory.floats(0) + (column * round_up(work.depth, kMostLanes)));
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
