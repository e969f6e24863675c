// The build compiles this once for each instruction set, which it names in the macros.

#include "runtime/kernels/simd/attention.h"
#include "runtime/kernels/simd/convolution.h"
#include "runtime/kernels/simd/depthwise.h"
#include "runtime/kernels/simd/elementwise.h"
#include "runtime/kernels/simd/lstm.h"
#include "runtime/kernels/simd/masked_keys.h"
#include "runtime/kernels/simd/reductions.h"

namespace willrun::runtime {
namespace {

bool run_kernel(const Kernel& kernel, KernelArgs args) {
  return std::visit(
      [&]<typename Work>(const Work& work) __attribute__((noinline)) {
        if constexpr (std::is_same_v<Work, Gather>) {
          return WILLRUN_SET::gather_rows(work, args);
        } else {
          WILLRUN_SET::run(work, args);
          return true;
        }
      },
      kernel);
}

}  // namespace

extern const KernelTable WILLRUN_KERNELS = {WILLRUN_SET_NAME, WILLRUN_SET::kLanes, run_kernel};

}  // namespace willrun::runtime
