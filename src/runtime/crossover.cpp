#include "runtime/crossover.h"

#include <algorithm>
#include <array>

namespace willrun::runtime {
namespace {

/// As powers of two, from `bench/run crossover`.
struct Limits {
  const char* name;
  int avx512;
  int avx2;
  int two_threads;
};
constexpr int kAny = 50;
constexpr auto kLimits = std::to_array<Limits>({
    {"serial", 19, 19, 16},
    {"elementwise", 19, 19, 16},
    {"transcendental", 15, 15, 14},
    {"pool", kAny, kAny, 18},
    {"linear", kAny, kAny, 19},
    {"gemm", 19, 19, 18},
    {"attention", 25, 25, 19},
    {"convolution", 27, 25, 24},
    {"pointwise", 20, 20, 20},
    {"grouped", 22, 21, 21},
    {"depthwise", 19, 18, 18},
    {"lstm", 20, 20, 20},
});
/// Narrower vectors were not measured, so they only take what is mostly ATen's overhead.
constexpr int kBaseline = 16;

}  // namespace

const char* name_of(Family family) { return kLimits.at(static_cast<size_t>(family)).name; }

int64_t most_work(Family family, int64_t threads, int64_t lanes) {
  const Limits& limits = kLimits.at(static_cast<size_t>(family));
  int power = lanes > 8 ? limits.avx512 : limits.avx2;
  if (lanes < 8) power = std::min(power, kBaseline);
  const int64_t alone = int64_t{1} << power;
  if (threads <= 1) return alone;
  // More threads share the work further, but each also costs ATen more to wake.
  return std::min(alone, (int64_t{2} << limits.two_threads) / std::min<int64_t>(threads, 4));
}

int64_t most_linear_rows(int64_t lanes) { return lanes > 8 ? 48 : 256; }

}  // namespace willrun::runtime
