#include "runtime/crossover.h"

namespace willrun::runtime {

int64_t most_work(Family /*family*/, int64_t /*threads*/, int64_t /*lanes*/) {
  return int64_t{1} << 40;
}

}  // namespace willrun::runtime
