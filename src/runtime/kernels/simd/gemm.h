#pragma once

// Matrix multiplication, after the scheme of GotoBLAS and BLIS. The result is computed in blocks,
// which runtime/blocking.cpp sizes for the cache and for the number of threads. panels.h explains
// panels and tiles.
//
// Packing costs about as much as multiplying a few rows, so small shapes have other strategies. The
// planner picks one by its estimated cost:
//
//  Panels      packs the right matrix in each run.
//  Prepacked   uses panels that were packed once, from frozen weights.
//  Transposed  computes the transposed result, so that the left matrix is the one to be packed.
//  Dot         takes dot products of rows and columns that are both contiguous, as in nn.Linear.
//  Axpy        adds up scaled rows of the right matrix, for a left one with very few rows.

#include "runtime/kernels/simd/functions.h"
#include "runtime/kernels/simd/panels.h"

namespace willrun::runtime::WILLRUN_SET {

/// The matrices of one block of a GEMM.
struct GemmOperands {
  float* out;
  Matrix left;
  Matrix right;
  Matrix bias;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const std::byte* needed = nullptr;  // a flag for each row, unless all are
};

/// Adds up the lanes of each sum. Where all the totals fit in one vector, they are made together.
template <int64_t Rows, int64_t Columns>
WILLRUN_INLINE Vectors<Rows> totals_by_row(Vectors<Rows * Columns>& sums) {
  Vectors<Rows> totals;
  if constexpr (Rows * Columns == kLanes) {
    totals[0] = reduce_lanes(sums, kAdd);
    WILLRUN_UNROLLED for (int64_t r = 1; r < Rows; ++r) {
      totals[r] = rotate<Columns>(totals[r - 1], LaneIndices{});
    }
  } else {
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      Vectors<Columns> row;
      WILLRUN_UNROLLED for (int64_t c = 0; c < Columns; ++c) row[c] = sums[(r * Columns) + c];
      totals[r] = reduce_lanes(row, kAdd);
    }
  }
  return totals;
}

inline constexpr int64_t kDotRows = kRegisters == 32 ? 4 : 3;

/// Weights are seldom in the cache, so each tile of these columns prefetches `Ahead` of the next
/// ones.
template <int64_t Rows, int64_t Columns, bool AtEdge, int64_t Ahead>
WILLRUN_INLINE void dot_tile(const Gemm& gemm, const GemmOperands& operands, int64_t row,
                             int64_t column) {
  const int64_t count = AtEdge ? operands.columns - column : Columns;
  const float* left = operands.left.from(row, 0).data;
  const float* right = operands.right.from(0, column).data;
  const int64_t left_pitch = operands.left.strides.row;
  const int64_t right_pitch = operands.right.strides.column;
  const float* ahead = right + ((Columns + (Ahead * (row / kDotRows) % Columns)) * right_pitch);
  Vectors<Rows * Columns> sums;
  WILLRUN_UNROLLED for (int64_t i = 0; i < Rows * Columns; ++i) sums[i] = Vector(0.F);
  for_each_vector(operands.depth, [&](int64_t k, auto part) __attribute__((always_inline)) {
    WILLRUN_UNROLLED for (int64_t c = 0; c < Ahead; ++c) {
      __builtin_prefetch(ahead + (c * right_pitch) + k, 0, 2);
    }
    Vectors<Rows> lefts;
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      lefts[r] = in_register(part.get(left + (r * left_pitch) + k));
    }
    WILLRUN_UNROLLED for (int64_t c = 0; c < Columns; ++c) {
      const Vector loaded = part.get(right + (min(c, count - 1) * right_pitch) + k);
      const Vector weights = Rows > 1 ? in_register(loaded) : loaded;
      WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
        sums[(r * Columns) + c] = xsimd::fma(lefts[r], weights, sums[(r * Columns) + c]);
      }
    }
  });
  Vectors<Rows> totals = totals_by_row<Rows, Columns>(sums);
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
    const Vector total = totals[r] + bias_at(operands.bias, row + r, column, count);
    float* to = operands.out + ((row + r) * gemm.out_pitch) + column;
    if constexpr (AtEdge) {
      store_part(to, total, count);
    } else {
      std::memcpy(to, &total, Columns * sizeof(float));
    }
  }
}

template <bool AtEdge, int64_t Ahead>
WILLRUN_INLINE void dot_columns(const Gemm& gemm, const GemmOperands& operands, int64_t column) {
  int64_t row = 0;
  for (; operands.rows - row >= kDotRows; row += kDotRows)
    dot_tile<kDotRows, 4, AtEdge, Ahead>(gemm, operands, row, column);
  for (; operands.rows - row >= 2; row += 2)
    dot_tile<2, 4, AtEdge, Ahead>(gemm, operands, row, column);
  if (row < operands.rows) dot_tile<1, 4, AtEdge, Ahead>(gemm, operands, row, column);
}

[[gnu::noinline]] inline void multiply_by_dot(const Gemm& gemm, const GemmOperands& given) {
  const GemmOperands operands = given;
  int64_t column = 0;
  constexpr int64_t kWide = kLanes < 8 ? kLanes : 8;
  for (; operands.rows == 1 && column + kWide <= operands.columns; column += kWide)
    dot_tile<1, kWide, false, 0>(gemm, operands, 0, column);
  // With under four tiles, one column for each would not cover the next four.
  for (; operands.rows <= 3 * kDotRows && column + 4 <= operands.columns; column += 4)
    dot_columns<false, 2>(gemm, operands, column);
  for (; column + 4 <= operands.columns; column += 4) dot_columns<false, 1>(gemm, operands, column);
  if (column < operands.columns) dot_columns<true, 0>(gemm, operands, column);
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

inline void multiply_by_axpy(const Gemm& gemm, const GemmOperands& operands) {
  // The CPU's prefetcher can follow only a few long rows at once.
  const int64_t span = operands.columns > 128 ? 8 : operands.depth;
  for (int64_t k = 0; k < operands.depth; k += span) {
    const int64_t depth = min(span, operands.depth - k);
    for (int64_t row = 0; row < operands.rows; ++row) {
      float* out = operands.out + (row * gemm.out_pitch);
      const Matrix left = operands.left.from(row, k);
      const Matrix start = k == 0 ? operands.bias.from(row, 0) : Matrix{out, {0, 1}};
      int64_t column = 0;
      for (; column + (4 * kLanes) <= operands.columns; column += 4 * kLanes) {
        add_rows<4>(left, operands.right.from(k, column), depth, start.from(0, column),
                    out + column, Whole{});
      }
      for_each_vector(operands.columns - column, [&](int64_t i, auto part) {
        add_rows<1>(left, operands.right.from(k, column + i), depth, start.from(0, column + i),
                    out + column + i, part);
      });
    }
  }
}

inline void multiply_by_panels(const Gemm& gemm, const GemmOperands& operands, float* scratch) {
  const int64_t needed_rows = count_needed(operands.needed, operands.rows);
  for (int64_t column = 0; column < operands.columns; column += kWidth) {
    const int64_t columns = min(kWidth, operands.columns - column);
    const float* panel = scratch;
    Matrix next_panel = operands.right.from(0, column + kWidth);
    if (gemm.strategy == Gemm::Strategy::Prepacked) {
      const int64_t depth = round_up(operands.depth, kMostLanes);
      panel = operands.right.data + (column * depth);
      next_panel = {panel + (kWidth * depth), {kWidth, 1}};
    } else {
      pack(operands.right.from(0, column), operands.depth, columns, scratch);
    }
    const Tiles tiles{operands.left,
                      panel,
                      operands.depth,
                      operands.bias.from(0, column),
                      operands.out + column,
                      gemm.out_pitch,
                      columns,
                      Prefetch::of(next_panel, needed_rows)};
    if (operands.needed == nullptr) {
      multiply_panel(tiles, operands.rows);
    } else {
      multiply_needed_rows(tiles, operands.needed, operands.rows);
    }
  }
}

/// Writes the transpose of a panel, plus the bias.
inline void store_transposed(const float* transposed, int64_t rows, int64_t columns, Matrix bias,
                             float* out, int64_t pitch) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      Vectors<kLanes> square;
      WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) {
        square[i] = load(transposed + ((column + i) * kWidth) + row);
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

inline void multiply_transposed(const Gemm& gemm, const GemmOperands& operands, float* scratch) {
  float* transposed = scratch;
  float* panel = scratch + (kTransposedRows * kWidth);
  for (int64_t row = 0; row < operands.rows; row += kWidth) {
    const int64_t rows = min(kWidth, operands.rows - row);
    pack(operands.left.from(row, 0).transposed(), operands.depth, rows, panel);
    for (int64_t column = 0; column < operands.columns; column += kTransposedRows) {
      const int64_t columns = min(kTransposedRows, operands.columns - column);
      multiply_panel({operands.right.from(0, column).transposed(), panel, operands.depth, kNoBias,
                      transposed, kWidth, round_up(rows, kLanes)},
                     columns);
      store_transposed(transposed, rows, columns, operands.bias.from(row, column),
                       operands.out + (row * gemm.out_pitch) + column, gemm.out_pitch);
    }
  }
}

inline void multiply(const Gemm& gemm, const GemmOperands& operands, float* scratch) {
  switch (gemm.strategy) {
    case Gemm::Strategy::Dot: multiply_by_dot(gemm, operands); break;
    case Gemm::Strategy::Axpy: multiply_by_axpy(gemm, operands); break;
    case Gemm::Strategy::Transposed: multiply_transposed(gemm, operands, scratch); break;
    default: multiply_by_panels(gemm, operands, scratch);
  }
}

inline void multiply_block(const Gemm& gemm, KernelArgs args, const Offsets& at, int64_t row,
                           int64_t column) {
  const int64_t rows = min(gemm.block_rows, gemm.rows - row);
  const int64_t columns = min(gemm.block_columns, gemm.columns - column);
  float* out = args.floats(0) + at[0] + (row * gemm.out_pitch) + column;
  const Matrix left{args.floats(1) + at[1], gemm.left};
  Matrix right{args.floats(2) + at[2], gemm.right};
  if (gemm.strategy == Gemm::Strategy::Prepacked)
    right.strides.column = round_up(gemm.depth, kMostLanes);
  const Matrix bias = gemm.has_bias ? Matrix{args.floats(3) + at[3], gemm.bias} : kNoBias;
  const std::byte* needed = gemm.skips_rows ? args.operands[gemm.has_bias ? 4 : 3] + row : nullptr;
  multiply(gemm,
           {out, left.from(row, 0), right.from(0, column), bias.from(row, column), rows, columns,
            gemm.depth, needed},
           args.scratch);
  if (gemm.activation == Function::Identity) return;
  const Block all{out, gemm.out_pitch, 1};
  const bool is_one_run = columns == gemm.columns;
  apply(gemm.activation,
        {all, all, all, all, is_one_run ? 1 : rows, is_one_run ? rows * columns : columns});
}

inline void run(const Gemm& gemm, KernelArgs args) {
  Claims claims(args);
  for_each_iteration(gemm.batch, [&](const Offsets& at) {
    for (int64_t column = 0; column < gemm.columns; column += gemm.block_columns) {
      for (int64_t row = 0; row < gemm.rows; row += gemm.block_rows)
        if (claims.take()) multiply_block(gemm, args, at, row, column);
    }
  });
}

}  // namespace willrun::runtime::WILLRUN_SET
