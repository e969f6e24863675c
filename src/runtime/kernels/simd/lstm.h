#pragma once

#include "runtime/kernels/simd/gemm.h"

namespace willrun::runtime::WILLRUN_SET {

WILLRUN_INLINE Vector logistic(Vector x) { return Vector(1.F) / (Vector(1.F) + exponential(-x)); }

/// Advances one sequence's states. The gates are in PyTorch's order: input, forget, cell, output.
inline void advance_cell(const float* gates, const float* bias, int64_t width, float* hidden,
                         float* cell, float* out) {
  for (int64_t i = 0; i < width; i += kLanes) {
    const int64_t count = width - i;
    const auto gate = [&](int64_t which) __attribute__((always_inline)) {
      const Vector sum = load_up_to(gates + (which * width) + i, count);
      return bias == nullptr ? sum : sum + load_up_to(bias + (which * width) + i, count);
    };
    const Vector kept = (logistic(gate(1)) * load_up_to(cell + i, count)) +
                        (logistic(gate(0)) * hyperbolic_tangent(gate(2)));
    const Vector shown = logistic(gate(3)) * hyperbolic_tangent(kept);
    store_up_to(cell + i, kept, count);
    store_up_to(hidden + i, shown, count);
    store_up_to(out + i, shown, count);
  }
}

inline void run(const Lstm& work, KernelArgs args) {
  const int64_t batch = work.gates.rows;
  const int64_t width = work.gates.depth;
  const int64_t pitch = work.gates.columns;
  float* hidden = args.floats(1);
  float* cell = args.floats(2);
  float* gates = args.scratch;
  const float* bias = work.has_bias ? args.floats(7) : nullptr;
  const size_t bytes = static_cast<size_t>(batch * width) * sizeof(float);
  std::memcpy(hidden, args.floats(4), bytes);
  std::memcpy(cell, args.floats(5), bytes);
  for (int64_t done = 0; done < work.steps; ++done) {
    const int64_t step = work.is_reversed ? work.steps - 1 - done : done;
    const Matrix from_input{args.floats(3) + (step * batch * pitch), {pitch, 1}};
    multiply(work.gates,
             {gates,
              {hidden, work.gates.left},
              {args.floats(6), work.gates.right},
              from_input,
              batch,
              pitch,
              work.gates.depth},
             gates + round_up(batch * pitch, kMostLanes));
    for (int64_t row = 0; row < batch; ++row) {
      advance_cell(gates + (row * pitch), bias, width, hidden + (row * width), cell + (row * width),
                   args.floats(0) + (step * work.out_step) + (row * work.out_pitch));
    }
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
