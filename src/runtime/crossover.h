#pragma once

#include <cstdint>

namespace willrun::runtime {

/// The first three count their work in elements, and the others in multiplications.
enum class Family : uint8_t {
  Elements,
  Transcendental,
  Pool,
  Linear,  // a product that reads each weight about once, in the order that it is stored
  Product,
  Attention,
  Convolution,
  Pointwise,  // a convolution with a window of one
  Depthwise,  // one with too few channels in a group to share the patches
};

/// The size up to which our kernel, on one thread, beats ATen on `threads`.
int64_t most_work(Family family, int64_t threads, int64_t lanes);

/// Up to which a product with rows of weights is of the family Linear.
int64_t most_linear_rows(int64_t lanes);

}  // namespace willrun::runtime
