#include "runtime/kernels/kernels.h"

#include <algorithm>

namespace willrun::runtime {

// simd/kernel_set.cpp, once for each.
extern const KernelSet baseline_kernels;
extern const KernelSet avx2_kernels;
extern const KernelSet avx512_kernels;

namespace {

int64_t scratch(const Map& map) {
  return static_cast<int64_t>(map.operands.size() + map.temporaries) * map.block_rows * map.pitch;
}

int64_t scratch(const Product& product) {
  if (product.form == Product::Form::Panels) return round_up(product.depth, kMostLanes) * kPanel;
  if (product.form != Product::Form::Turned) return 0;
  return (round_up(product.depth, kMostLanes) + kTurnedRows) * kPanel;
}

int64_t scratch(const Attention& attention) {
  return round_up(attention.scores.rows * attention.scores.out_pitch, kMostLanes) +
         std::max(scratch(attention.scores), scratch(attention.blend));
}

int64_t scratch(const Convolution& convolution) {
  return (std::ssize(convolution.taps) * kPanel) +
         (convolution.in_channels * padded(convolution.down) * padded(convolution.across)) + kPanel;
}

int64_t scratch(const Pool& pool) { return pool.down.out * (padded(pool.across) + (4 * kPanel)); }

int64_t scratch(const auto& /*other*/) { return 0; }

}  // namespace

std::vector<const KernelSet*> usable_kernel_sets() {
  std::vector<const KernelSet*> sets = {&baseline_kernels};
#ifdef __x86_64__
  // These also ask whether the OS saves the registers.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back(&avx2_kernels);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512vl"))
    sets.push_back(&avx512_kernels);
#endif
  return sets;
}

const KernelSet& choose_kernel_set(std::string_view limit) {
  const auto sets = usable_kernel_sets();
  for (const KernelSet* set : sets) {
    if (set->name == limit) return *set;
  }
  return *sets.back();
}

int64_t scratch_for(const Kernel& kernel) {
  return std::visit([](const auto& each) { return scratch(each); }, kernel);
}

}  // namespace willrun::runtime
