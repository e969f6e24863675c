#include "runtime/kernels/kernels.h"

#include <algorithm>

namespace willrun::runtime {

// Each is defined by one compilation of simd/kernel_table.cpp.
extern const KernelTable baseline_kernels;
extern const KernelTable avx2_kernels;
extern const KernelTable avx512_kernels;

namespace {

int64_t scratch(const Elementwise& work) {
  return static_cast<int64_t>(work.operands.size() + work.temporaries) * work.block_rows *
         work.pitch;
}

int64_t scratch(const Gemm& gemm) {
  if (gemm.strategy == Gemm::Strategy::Panels) return round_up(gemm.depth, kMostLanes) * kPanel;
  if (gemm.strategy != Gemm::Strategy::Transposed) return 0;
  return (round_up(gemm.depth, kMostLanes) + kTransposedRows) * kPanel;
}

int64_t scratch(const Attention& attention) {
  return round_up(attention.block_queries * attention.scores.out_pitch, kMostLanes) +
         std::max(scratch(attention.scores), scratch(attention.output));
}

int64_t scratch(const Convolution& convolution) { return scratch_of(convolution).end; }

int64_t scratch(const Lstm& lstm) {
  return round_up(lstm.gates.rows * lstm.gates.columns, kMostLanes) + scratch(lstm.gates);
}

int64_t scratch(const Pool& pool) { return pool.height.out * (padded(pool.width) + (4 * kPanel)); }

int64_t scratch(const auto& /*other*/) { return 0; }

}  // namespace

std::vector<const KernelTable*> usable_kernel_tables() {
  std::vector<const KernelTable*> tables = {&baseline_kernels};
#ifdef __x86_64__
  // These also ask whether the OS saves the registers.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return tables;
  tables.push_back(&avx2_kernels);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512vl"))
    tables.push_back(&avx512_kernels);
#endif
  return tables;
}

const KernelTable& choose_kernel_table(std::string_view limit) {
  const auto tables = usable_kernel_tables();
  for (const KernelTable* table : tables) {
    if (table->name == limit) return *table;
  }
  return *tables.back();
}

int64_t scratch_for(const Kernel& kernel) {
  return round_up(std::visit([](const auto& each) { return scratch(each); }, kernel), kMostLanes);
}

}  // namespace willrun::runtime
