#pragma once

#include <string_view>

#include "runtime/kernels/descriptions.h"

namespace willrun::runtime {

/// The memory that one launch of a kernel works on.
struct KernelArgs {
  std::byte* const* operands = nullptr;
  float* scratch = nullptr;    // aligned to a cache line, and this thread's own
  int64_t* claimed = nullptr;  // counts the blocks that threads have taken; null on one thread

  [[nodiscard]] float* floats(size_t operand) const {
    return reinterpret_cast<float*>(operands[operand]);
  }
};

/// The dispatch table of the kernels that were compiled for one instruction set.
struct KernelTable {
  const char* name;
  int64_t lanes;
  /// False where an index is out of range.
  bool (*run)(const Kernel&, KernelArgs);
};

/// The tables that this CPU can run, the widest last.
std::vector<const KernelTable*> usable_kernel_tables();

/// The widest, up to `limit`: a value of ATEN_CPU_CAPABILITY. Any other text is no limit.
/// On 64-bit Arm the only table is NEON, and it is called "default", as ATen's NEON kernels are.
const KernelTable& choose_kernel_table(std::string_view limit);

/// The floats of scratch that a kernel needs on each thread, in whole cache lines.
int64_t scratch_for(const Kernel& kernel);

inline constexpr int64_t kPanel = 2 * kMostLanes;
/// How many columns of a transposed GEMM are computed before they are transposed back.
inline constexpr int64_t kTransposedRows = 48;

static constexpr int64_t padded(const Window& window) { return window.in + (2 * window.padding); }

static constexpr int64_t divide_up(int64_t number, int64_t by) { return (number + by - 1) / by; }

static constexpr int64_t round_up(int64_t number, int64_t unit) {
  return divide_up(number, unit) * unit;
}

static constexpr int64_t band_pitch(const Convolution& work) {
  return work.width.stride * work.phase_width;
}

/// Where the parts of a convolution's scratch begin. Its panels come first.
struct ConvolutionScratch {
  int64_t weights;  // Winograd's
  int64_t sums;
  int64_t margin;  // the padding to the left of the band's first row
  int64_t band;
  int64_t end;
};

static constexpr ConvolutionScratch scratch_of(const Convolution& work) {
  constexpr int64_t kSlack = 8 * kMostLanes;  // for whole vectors to run into
  const int64_t places = round_up(work.block_places, kPanel);
  int64_t panels = work.in_channels * work.height.size * work.width.size * places;
  int64_t weights = 0;
  int64_t sums = Convolution::kStrip * places;
  if (work.method == Convolution::Method::Winograd) {
    panels += 16 * places;
    weights = 16 * Convolution::kStrip * Convolution::kWinogradDepth;
    sums = (16 * (sums + kMostLanes)) + (4 * places);
  } else if (work.method == Convolution::Method::Depthwise) {
    panels = 0;
    sums = places + (work.height.out < 4 ? 0 : 3 * work.width.out);
  }
  const int64_t margin = round_up(panels + weights + sums + kSlack, kMostLanes);
  const int64_t band = margin + round_up(work.width.padding + 1, kMostLanes);
  return {panels, panels + weights, margin, band,
          band + (work.in_channels * work.band_height * band_pitch(work)) + kSlack};
}

}  // namespace willrun::runtime
