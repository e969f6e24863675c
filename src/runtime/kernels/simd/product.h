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

template <int64_t Rows, int64_t Columns, bool AtEdge>
WILLRUN_INLINE void dot_tile(const Product& product, const Factors& factors, int64_t row,
                             int64_t column) {
  const int64_t count = AtEdge ? product.columns - column : Columns;
  const float* left = factors.left.from(row, 0).data;
  const float* right = factors.right.from(0, column).data;
  const int64_t left_pitch = factors.left.strides.row;
  const int64_t right_pitch = factors.right.strides.column;
  std::array<Vectors<Columns>, static_cast<size_t>(Rows)> sums;
  WILLRUN_UNROLLED for (size_t r = 0; r < Rows; ++r) {
    WILLRUN_UNROLLED for (int64_t c = 0; c < Columns; ++c) sums[r][c] = Vector(0.F);
  }
  along(product.depth, [&](int64_t k, auto part) __attribute__((always_inline)) {
    Vectors<Rows> lefts;
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      lefts[r] = part.get(left + (r * left_pitch) + k);
    }
    WILLRUN_UNROLLED for (int64_t c = 0; c < Columns; ++c) {
      const Vector weights = part.get(right + (least(c, count - 1) * right_pitch) + k);
      WILLRUN_UNROLLED for (size_t r = 0; r < Rows; ++r) {
        sums[r][c] = xsimd::fma(lefts.all[r], weights, sums[r][c]);
      }
    }
  });
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
    const Vector total = join_lanes(sums[static_cast<size_t>(r)], kAdd) +
                         bias_at(factors.bias, row + r, column, count);
    float* to = factors.out + ((row + r) * product.out_pitch) + column;
    if constexpr (AtEdge) {
      store_part(to, total, count);
    } else {
      std::memcpy(to, &total, Columns * sizeof(float));
    }
  }
}

template <int64_t Rows, int64_t Columns>
[[gnu::noinline]] void dot_rows(const Product& product, const Factors& given, int64_t row,
                                int64_t column, int64_t end) {
  const Factors factors = given;
  for (; column + Columns <= end; column += Columns)
    dot_tile<Rows, Columns, false>(product, factors, row, column);
  if (column < end) dot_tile<Rows, Columns, true>(product, factors, row, column);
}

inline void multiply_by_dots(const Product& product, const Factors& factors) {
  // As many columns as stay in the cache while each row meets them.
  const int64_t span =
      product.rows <= 3 ? product.columns : round_up(1 + (4096 / product.depth), 8);
  for (int64_t column = 0; column < product.columns; column += span) {
    const int64_t end = least(column + span, product.columns);
    int64_t row = 0;
    for (; product.rows - row >= 3 && product.rows - row != 4; row += 3)
      dot_rows<3, 4>(product, factors, row, column, end);
    for (; product.rows - row >= 2; row += 2) dot_rows<2, 4>(product, factors, row, column, end);
    if (row < product.rows)
      dot_rows<1, (kLanes < 8 ? kLanes : 8)>(product, factors, row, column, end);
  }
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
    if (product.form == Product::Form::Packed) {
      panel = factors.right.data + (column * round_up(product.depth, kMostLanes));
    } else {
      pack(factors.right.from(0, column), product.depth, columns, scratch);
    }
    multiply_panel({factors.left, panel, product.depth, factors.bias.from(0, column),
                    factors.out + column, product.out_pitch, columns},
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
