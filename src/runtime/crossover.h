#pragma once

#include <cstdint>

namespace willrun::runtime {

enum class Family : uint8_t {
  Elements,  // counted in elements, as is the next; the others in multiplications
  Pool,
  Product,
  Attention,
  Convolution,
};

/// The size up to which our kernel, on one thread, beats ATen on `threads`.
int64_t most_work(Family family, int64_t threads, int64_t lanes);

}  // namespace willrun::runtime
