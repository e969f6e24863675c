#pragma once

#include "runtime/kernels/simd/functions.h"
#include "runtime/kernels/simd/panels.h"

namespace willrun::runtime::WILLRUN_SET {

/// One product of a batch.
struct Factors {
  float* out;
  Matrix left;
  Matrix right;
  Matrix bias;
};

/// Adds up the lanes of each sum. Where all the totals fit in one vector, they are made together.
template <int64_t Rows, int64_t Columns>
WILLRUN_INLINE Vectors<Rows> totals_by_row(Vectors<Rows * Columns>& sums) {
  Vectors<Rows> totals;
  if constexpr (Rows * Columns == kLanes) {
    totals[0] = join_lanes(sums, kAdd);
    WILLRUN_UNROLLED for (int64_t r = 1; r < Rows; ++r) {
      totals[r] = rotate<Columns>(totals[r - 1], LaneIndices{});
    }
  } else {
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      Vectors<Columns> row;
      WILLRUN_UNROLLED for (int64_t c = 0; c < Columns; ++c) row[c] = sums[(r * Columns) + c];
      totals[r] = join_lanes(row, kAdd);
    }
  }
  return totals;
}

template <int64_t Rows, int64_t Columns, bool AtEdge>
WILLRUN_INLINE void dot_tile(const Product& product, const Factors& factors, int64_t row,
                             int64_t column) {
  const int64_t count = AtEdge ? product.columns - column : Columns;
  const float* left = factors.left.from(row, 0).data;
  const float* right = factors.right.from(0, column).data;
  const int64_t left_pitch = factors.left.strides.row;
  const int64_t right_pitch = factors.right.strides.column;
  // Weights come from far away. The tiles of these columns share the fetching of the next ones.
  const float* ahead = right + ((Columns + (row / Rows % Columns)) * right_pitch);
  Vectors<Rows * Columns> sums;
  WILLRUN_UNROLLED for (int64_t i = 0; i < Rows * Columns; ++i) sums[i] = Vector(0.F);
  along(product.depth, [&](int64_t k, auto part) __attribute__((always_inline)) {
    if constexpr (Rows > 2) __builtin_prefetch(ahead + k, 0, 2);
    Vectors<Rows> lefts;
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      lefts[r] = in_register(part.get(left + (r * left_pitch) + k));
    }
    WILLRUN_UNROLLED for (int64_t c = 0; c < Columns; ++c) {
      const Vector loaded = part.get(right + (least(c, count - 1) * right_pitch) + k);
      const Vector weights = Rows > 1 ? in_register(loaded) : loaded;
      WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
        sums[(r * Columns) + c] = xsimd::fma(lefts[r], weights, sums[(r * Columns) + c]);
      }
    }
  });
  Vectors<Rows> totals = totals_by_row<Rows, Columns>(sums);
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
    const Vector total = totals[r] + bias_at(factors.bias, row + r, column, count);
    float* to = factors.out + ((row + r) * product.out_pitch) + column;
    if constexpr (AtEdge) {
      store_part(to, total, count);
    } else {
      std::memcpy(to, &total, Columns * sizeof(float));
    }
  }
}

inline constexpr int64_t kDotRows = kLanes == 16 ? 4 : 3;

template <bool AtEdge>
WILLRUN_INLINE void dot_columns(const Product& product, const Factors& factors, int64_t column) {
  int64_t row = 0;
  for (; product.rows - row >= kDotRows; row += kDotRows)
    dot_tile<kDotRows, 4, AtEdge>(product, factors, row, column);
  for (; product.rows - row >= 2; row += 2) dot_tile<2, 4, AtEdge>(product, factors, row, column);
  if (row < product.rows) dot_tile<1, 4, AtEdge>(product, factors, row, column);
}

[[gnu::noinline]] inline void multiply_by_dots(const Product& product, const Factors& given) {
  const Factors factors = given;
  int64_t column = 0;
  constexpr int64_t kWide = kLanes < 8 ? kLanes : 8;
  for (; product.rows == 1 && column + kWide <= product.columns; column += kWide)
    dot_tile<1, kWide, false>(product, factors, 0, column);
  for (; column + 4 <= product.columns; column += 4) dot_columns<false>(product, factors, column);
  if (column < product.columns) dot_columns<true>(product, factors, column);
}

/// Adds `depth` rows of the right, each times its factor, to `start`.
template <int64_t Wide, typename Cover>
WILLRUN_INLINE void add_rows(Matrix left, Matrix right, int64_t depth, Matrix start, float* out,
                             Cover cover) {
  Vectors<Wide> sums;
  WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
    sums[v] =
        start.strides.column == 0 ? Vector(*start.data) : cover.get(start.data + (v * kLanes));
  }
  for (int64_t k = 0; k < depth; ++k) {
    const Vector factor(*left.from(0, k).data);
    const float* row = right.from(k, 0).data;
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
      sums[v] = xsimd::fma(factor, cover.get(row + (v * kLanes)), sums[v]);
    }
  }
  WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) cover.put(out + (v * kLanes), sums[v]);
}

inline void multiply_by_rows(const Product& product, const Factors& factors) {
  // The CPU fetches ahead along only a few long rows at once.
  const int64_t span = product.columns > 128 ? 8 : product.depth;
  for (int64_t k = 0; k < product.depth; k += span) {
    const int64_t depth = least(span, product.depth - k);
    for (int64_t row = 0; row < product.rows; ++row) {
      float* out = factors.out + (row * product.out_pitch);
      const Matrix left = factors.left.from(row, k);
      const Matrix start = k == 0 ? factors.bias.from(row, 0) : Matrix{out, {0, 1}};
      int64_t column = 0;
      for (; column + (4 * kLanes) <= product.columns; column += 4 * kLanes) {
        add_rows<4>(left, factors.right.from(k, column), depth, start.from(0, column), out + column,
                    Whole{});
      }
      along(product.columns - column, [&](int64_t i, auto part) {
        add_rows<1>(left, factors.right.from(k, column + i), depth, start.from(0, column + i),
                    out + column + i, part);
      });
    }
  }
}

inline void multiply_by_panels(const Product& product, const Factors& factors, float* scratch) {
  for (int64_t column = 0; column < product.columns; column += kWidth) {
    const int64_t columns = least(kWidth, product.columns - column);
    const float* panel = scratch;
    Matrix coming = factors.right.from(0, column + kWidth);
    if (product.form == Product::Form::Packed) {
      const int64_t depth = round_up(product.depth, kMostLanes);
      panel = factors.right.data + (column * depth);
      coming = {panel + (kWidth * depth), {kWidth, 1}};
    } else {
      pack(factors.right.from(0, column), product.depth, columns, scratch);
    }
    multiply_panel({factors.left, panel, product.depth, factors.bias.from(0, column),
                    factors.out + column, product.out_pitch, columns, coming},
                   product.rows);
  }
}

/// Writes the transpose of a panel, plus the bias.
inline void set_upright(const float* turned, int64_t rows, int64_t columns, Matrix bias, float* out,
                        int64_t pitch) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      Vectors<kLanes> square;
      WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) {
        square[i] = load(turned + ((column + i) * kWidth) + row);
      }
      transpose(square);
      const int64_t count = columns - column;
      WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) {
        if (row + i >= rows) continue;
        store_up_to(out + ((row + i) * pitch) + column,
                    square[i] + bias_at(bias, row + i, column, count), count);
      }
    }
  }
}

inline void multiply_turned(const Product& product, const Factors& factors, float* scratch) {
  float* turned = scratch;
  float* panel = scratch + (kTurnedRows * kWidth);
  for (int64_t row = 0; row < product.rows; row += kWidth) {
    const int64_t rows = least(kWidth, product.rows - row);
    pack(factors.left.from(row, 0).transposed(), product.depth, rows, panel);
    for (int64_t column = 0; column < product.columns; column += kTurnedRows) {
      const int64_t columns = least(kTurnedRows, product.columns - column);
      multiply_panel({factors.right.from(0, column).transposed(), panel, product.depth, kNoBias,
                      turned, kWidth, round_up(rows, kLanes)},
                     columns);
      set_upright(turned, rows, columns, factors.bias.from(row, column),
                  factors.out + (row * product.out_pitch) + column, product.out_pitch);
    }
  }
}

inline void multiply(const Product& product, const Factors& factors, float* scratch) {
  switch (product.form) {
    case Product::Form::Dots: multiply_by_dots(product, factors); break;
    case Product::Form::Rows: multiply_by_rows(product, factors); break;
    case Product::Form::Turned: multiply_turned(product, factors, scratch); break;
    default: multiply_by_panels(product, factors, scratch);
  }
}

inline void run(const Product& product, Memory memory) {
  walk(product.batch, [&](const Offsets& at) {
    float* out = memory.floats(0) + at[0];
    multiply(product,
             {out,
              {memory.floats(1) + at[1], product.left},
              {memory.floats(2) + at[2], product.right},
              product.has_bias ? Matrix{memory.floats(3) + at[3], product.bias} : kNoBias},
             memory.scratch);
    if (product.activation == Function::Same) return;
    const Block all{out, 0, 1};
    apply(product.activation, {all, all, all, all, 1, product.rows * product.columns});
  });
}

}  // namespace willrun::runtime::WILLRUN_SET
