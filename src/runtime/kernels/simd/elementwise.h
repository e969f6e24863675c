#pragma once

// The interpreter for fused elementwise chains, and the kernels that only copy.

#include "runtime/kernels/simd/functions.h"

namespace willrun::runtime::WILLRUN_SET {

/// Where one operand's share of a block lies in its own memory.
struct BlockView {
  std::byte* base;
  int64_t offset;
  Strides strides;
  int64_t rows, columns;
};

template <typename Number>
void read_block(const BlockView& view, const Block& block) {
  for (int64_t row = 0; row < view.rows; ++row) {
    const Number* from =
        reinterpret_cast<const Number*>(view.base) + view.offset + (row * view.strides.row);
    float* to = block.data + (row * block.pitch);
    if (view.strides.column == 0) {
      store(to, Vector(static_cast<float>(*from)));
      continue;
    }
    for (int64_t i = 0; i < view.columns; ++i)
      to[i] = static_cast<float>(from[i * view.strides.column]);
  }
}

template <typename Number>
void write_block(const BlockView& view, const Block& block) {
  for (int64_t row = 0; row < view.rows; ++row) {
    Number* to = reinterpret_cast<Number*>(view.base) + view.offset + (row * view.strides.row);
    const float* from = block.data + (row * block.pitch);
    for (int64_t i = 0; i < view.columns; ++i)
      to[i * view.strides.column] = static_cast<Number>(from[i]);
  }
}

inline void read_block(Elementwise::Access access, const BlockView& view, Block& block) {
  if (view.strides.column == 0) block.step = 0;
  switch (access) {
    case Elementwise::Access::Bool: read_block<uint8_t>(view, block); break;
    case Elementwise::Access::Int64: read_block<int64_t>(view, block); break;
    case Elementwise::Access::Int32: read_block<int32_t>(view, block); break;
    default: read_block<float>(view, block);
  }
}

class ElementwiseRun {
 public:
  ElementwiseRun(const Elementwise& work, KernelArgs args) : map_(work), memory_(args) {
    size_t next = 0;
    float* scratch = args.scratch;
    const auto take_scratch = [&] {
      registers_[next++] = {scratch, work.pitch, 1};
      scratch += work.block_rows * work.pitch;
    };
    while (next < work.operands.size()) take_scratch();
    for (size_t i = 0; i < work.constants.size(); i += kMostLanes)          // only ever read
      registers_[next++] = {const_cast<float*>(&work.constants[i]), 0, 0};  // NOLINT(*-const-cast)
    for (size_t i = 0; i < work.temporaries; ++i) take_scratch();
  }

  void run_block(const Offsets& at, int64_t row, int64_t column) {
    const int64_t rows = min(map_.block_rows, map_.rows.size - row);
    const int64_t columns = min(map_.block_columns, map_.columns.size - column);
    const auto view = [&](size_t i) {
      const Strides strides{map_.rows.strides[i], map_.columns.strides[i]};
      return BlockView{memory_.operands[i], at[i] + (row * strides.row) + (column * strides.column),
                       strides, rows, columns};
    };
    for (size_t i = 0; i < map_.operands.size(); ++i) {
      if (map_.operands[i] == Elementwise::Access::Direct) {
        registers_[i] = {memory_.floats(i) + view(i).offset, map_.rows.strides[i], 1};
      } else if (i >= map_.written) {
        read_block(map_.operands[i], view(i), registers_[i]);
      }
    }
    for (const Elementwise::Instruction& each : map_.instructions) {
      apply(each.function, {registers_[each.result], registers_[each.inputs[0]],
                            registers_[each.inputs[1]], registers_[each.inputs[2]], rows, columns});
    }
    for (size_t i = 0; i < map_.written; ++i) {
      if (map_.operands[i] == Elementwise::Access::Strided)
        write_block<float>(view(i), registers_[i]);
      if (map_.operands[i] == Elementwise::Access::Bool) write_block<bool>(view(i), registers_[i]);
    }
  }

 private:
  const Elementwise& map_;
  KernelArgs memory_;
  std::array<Block, Elementwise::kMostRegisters> registers_;
};

inline void run(const Elementwise& work, KernelArgs args) {
  ElementwiseRun state(work, args);
  Claims claims(args, kGrain / Elementwise::kBlock);
  for_each_iteration(work.outer, [&](const Offsets& at) {
    for (int64_t row = 0; row < work.rows.size; row += work.block_rows) {
      for (int64_t column = 0; column < work.columns.size; column += work.block_columns)
        if (claims.take()) state.run_block(at, row, column);
    }
  });
}

inline void run(const StridedCopy& copy, KernelArgs args) {
  std::byte* to = args.operands[0];
  const std::byte* from = args.operands[1];
  if (copy.nest.empty()) {
    std::memcpy(to, from, copy.run_bytes);
    return;
  }
  for_each_iteration(
      copy.nest, [&](const Offsets& at) { std::memcpy(to + at[0], from + at[1], copy.run_bytes); });
}

inline bool gather_rows(const Gather& gather, KernelArgs args) {
  const std::byte* indices = args.operands[2];
  std::byte* to = args.operands[0];
  for (int64_t i = 0; i < gather.count; ++i, to += gather.row_bytes) {
    const int64_t at = i * gather.index_stride;
    const int64_t row = gather.has_long_indices ? reinterpret_cast<const int64_t*>(indices)[at]
                                                : reinterpret_cast<const int32_t*>(indices)[at];
    if (row < 0 || row >= gather.table_rows) return false;
    std::memcpy(to, args.operands[1] + (row * gather.table_pitch), gather.row_bytes);
  }
  return true;
}

}  // namespace willrun::runtime::WILLRUN_SET
