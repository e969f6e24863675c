#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace willrun::runtime {

/// As PyTorch's allocator aligns. MKL rounds differently at other alignments.
inline constexpr int64_t kAlignment = 64;

struct Lifetime {
  size_t first = 0;  // steps, both included
  size_t last = 0;
  int64_t bytes = 0;
};

struct Packing {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Places them after `reserved` bytes, so that no two share memory while both are alive.
Packing pack_arena(const std::vector<Lifetime>& lifetimes, int64_t reserved);

}  // namespace willrun::runtime
