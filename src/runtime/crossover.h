#pragma once

#include <cstdint>

namespace willrun::runtime {

/// Our kernels have less overhead than ATen's, so they win on small inputs on any CPU. Which wins
/// on large ones depends on the host, and is asked for each family of kernels. The first four count
/// their size in elements, and the others in multiplications.
enum class Family : uint8_t {
  Serial,  // copies and reductions, which use one thread
  Elementwise,
  Transcendental,
  Pool,
  Linear,  // a GEMM that reads each weight about once, in the order that it is stored
  Gemm,
  Attention,
  Convolution,
  Pointwise,  // a convolution with a 1x1 window
  Grouped,    // a convolution with few output channels in each group
  Depthwise,  // and with one input channel
  Lstm,
};

/// As willrun.torch._static.crossovers knows it.
const char* name_of(Family family);

/// The size up to which our kernel, even on one thread, beats ATen on `threads`.
int64_t most_work(Family family, int64_t threads, int64_t lanes);

/// The most input rows with which a GEMM on row-major weights still counts as Linear.
int64_t most_linear_rows(int64_t lanes);

}  // namespace willrun::runtime
