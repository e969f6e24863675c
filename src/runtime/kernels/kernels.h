#pragma once

#include <string_view>

#include "runtime/kernels/descriptions.h"

namespace willrun::runtime {

struct Memory {
  std::byte* const* operands = nullptr;
  float* scratch = nullptr;  // aligned to a cache line

  [[nodiscard]] float* floats(size_t operand) const {
    return reinterpret_cast<float*>(operands[operand]);
  }
};

/// The kernels, as compiled for one instruction set.
struct KernelSet {
  const char* name;
  int64_t lanes;
  /// False where an index is out of range.
  bool (*run)(const Kernel&, Memory);
};

/// Those that this CPU can run, the widest last.
std::vector<const KernelSet*> usable_kernel_sets();

/// The widest, up to `limit`: a value of ATEN_CPU_CAPABILITY. Any other text is no limit.
const KernelSet& choose_kernel_set(std::string_view limit);

/// The floats of scratch that a kernel needs.
int64_t scratch_for(const Kernel& kernel);

inline constexpr int64_t kPanel = 2 * kMostLanes;
/// The columns of a turned product that are set upright together.
inline constexpr int64_t kTurnedRows = 48;

static constexpr int64_t padded(const Slide& slide) { return slide.in + (2 * slide.padding); }

static constexpr int64_t round_up(int64_t number, int64_t unit) {
  return (number + unit - 1) / unit * unit;
}

}  // namespace willrun::runtime
