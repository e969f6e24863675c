#pragma once

#include "runtime/kernels/simd/functions.h"

namespace willrun::runtime::WILLRUN_SET {

/// Where one operand's share of a block lies in its own memory.
struct Window {
  std::byte* base;
  int64_t offset;
  Strides strides;
  int64_t rows, columns;
};

template <typename Number>
void read_block(const Window& window, const Block& block) {
  for (int64_t row = 0; row < window.rows; ++row) {
    const Number* from =
        reinterpret_cast<const Number*>(window.base) + window.offset + (row * window.strides.row);
    float* to = block.data + (row * block.pitch);
    if (window.strides.column == 0) {
      store(to, Vector(static_cast<float>(*from)));
      continue;
    }
    for (int64_t i = 0; i < window.columns; ++i)
      to[i] = static_cast<float>(from[i * window.strides.column]);
  }
}

template <typename Number>
void write_block(const Window& window, const Block& block) {
  for (int64_t row = 0; row < window.rows; ++row) {
    Number* to =
        reinterpret_cast<Number*>(window.base) + window.offset + (row * window.strides.row);
    const float* from = block.data + (row * block.pitch);
    for (int64_t i = 0; i < window.columns; ++i)
      to[i * window.strides.column] = static_cast<Number>(from[i]);
  }
}

inline void read_block(Map::Access access, const Window& window, Block& block) {
  if (window.strides.column == 0) block.step = 0;
  switch (access) {
    case Map::Access::Bools: read_block<uint8_t>(window, block); break;
    case Map::Access::Longs: read_block<int64_t>(window, block); break;
    case Map::Access::Ints: read_block<int32_t>(window, block); break;
    default: read_block<float>(window, block);
  }
}

class MapRun {
 public:
  MapRun(const Map& map, Memory memory) : map_(map), memory_(memory) {
    size_t next = 0;
    float* scratch = memory.scratch;
    const auto take_scratch = [&] {
      registers_[next++] = {scratch, map.pitch, 1};
      scratch += map.block_rows * map.pitch;
    };
    while (next < map.operands.size()) take_scratch();
    for (size_t i = 0; i < map.constants.size(); i += kMostLanes)          // only ever read
      registers_[next++] = {const_cast<float*>(&map.constants[i]), 0, 0};  // NOLINT(*-const-cast)
    for (size_t i = 0; i < map.temporaries; ++i) take_scratch();
  }

  void run_block(const Offsets& at, int64_t row, int64_t column) {
    const int64_t rows = least(map_.block_rows, map_.rows.size - row);
    const int64_t columns = least(map_.block_columns, map_.columns.size - column);
    const auto window = [&](size_t i) {
      const Strides strides{map_.rows.strides[i], map_.columns.strides[i]};
      return Window{memory_.operands[i], at[i] + (row * strides.row) + (column * strides.column),
                    strides, rows, columns};
    };
    for (size_t i = 0; i < map_.operands.size(); ++i) {
      if (map_.operands[i] == Map::Access::Direct) {
        registers_[i] = {memory_.floats(i) + window(i).offset, map_.rows.strides[i], 1};
      } else if (i >= map_.written) {
        read_block(map_.operands[i], window(i), registers_[i]);
      }
    }
    for (const Map::Instruction& each : map_.instructions) {
      apply(each.function, {registers_[each.result], registers_[each.inputs[0]],
                            registers_[each.inputs[1]], registers_[each.inputs[2]], rows, columns});
    }
    for (size_t i = 0; i < map_.written; ++i) {
      if (map_.operands[i] == Map::Access::Strided) write_block<float>(window(i), registers_[i]);
      if (map_.operands[i] == Map::Access::Bools) write_block<bool>(window(i), registers_[i]);
    }
  }

 private:
  const Map& map_;
  Memory memory_;
  std::array<Block, Map::kMostRegisters> registers_;
};

inline void run(const Map& map, Memory memory) {
  MapRun state(map, memory);
  walk(map.outer, [&](const Offsets& at) {
    for (int64_t row = 0; row < map.rows.size; row += map.block_rows) {
      for (int64_t column = 0; column < map.columns.size; column += map.block_columns)
        state.run_block(at, row, column);
    }
  });
}

}  // namespace willrun::runtime::WILLRUN_SET
