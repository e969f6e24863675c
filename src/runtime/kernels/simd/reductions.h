#pragma once

#include "runtime/kernels/simd/functions.h"

// The kernels that reduce along a row: softmax, norms, sums and extremes.

namespace willrun::runtime::WILLRUN_SET {

/// Reduces a row, and gives the result in every lane. Four accumulators hide the latency, and have
/// less rounding error than one.
template <typename Term, typename Combine>
WILLRUN_INLINE Vector reduce_row(const float* row, int64_t length, float start, const Term& term,
                                 const Combine& combine) {
  const Vector first(start);
  Vectors<4> chains{first, first, first, first};
  int64_t done = 0;
  for (; done + (4 * kLanes) <= length; done += 4 * kLanes) {
    WILLRUN_UNROLLED for (int64_t v = 0; v < 4; ++v) {
      chains[v] = combine(chains[v], term(load(row + done + (v * kLanes))));
    }
  }
  Vector all =
      done == 0 ? first : combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  for_each_vector(length - done, [&](int64_t i, auto part) {
    all = combine(all, part.filled(term(part.get(row + done + i)), first));
  });
  return reduce_vector(all, combine);
}

WILLRUN_INLINE Vector row_max(const float* row, int64_t length) {
  return reduce_row(row, length, -kInfinity, kIdentity, kMax);
}

inline void softmax(const float* in, float* out, int64_t length, Vector largest) {
  Vector sum(0.F);
  for_each_vector(length, [&](int64_t i, auto part) __attribute__((always_inline)) {
    const Vector power = exponential(part.filled(part.get(in + i) - largest, Vector(0.F)));
    sum += part.filled(power, Vector(0.F));
    part.put(out + i, power);
  });
  const Vector scale = Vector(1.F) / reduce_vector(sum, kAdd);
  for_each_vector(length,
                  [&](int64_t i, auto part) { part.put(out + i, part.get(out + i) * scale); });
}

inline void log_softmax(const float* in, float* out, int64_t length) {
  const Vector largest = row_max(in, length);
  const auto power = [&](Vector x) { return exponential(x - largest); };
  const Vector shift = xsimd::log(reduce_row(in, length, 0, power, kAdd));
  for_each_vector(
      length, [&](int64_t i, auto part) { part.put(out + i, part.get(in + i) - largest - shift); });
}

inline void norm(const Normalise& work, const float* in, float* out, KernelArgs args) {
  const Vector count(static_cast<float>(work.length));
  const Vector mean = work.kind == Normalise::Kind::Layer
                          ? reduce_row(in, work.length, 0, kIdentity, kAdd) / count
                          : Vector(0.F);
  const auto deviation = [&](Vector x) { return kSquare(x - mean); };
  const Vector variance = reduce_row(in, work.length, 0, deviation, kAdd) / count;
  const Vector scale = Vector(1.F) / xsimd::sqrt(variance + Vector(work.epsilon));
  const float* weight = work.has_weight ? args.floats(2) : nullptr;
  const float* bias = work.has_bias ? args.floats(work.has_weight ? 3 : 2) : nullptr;
  for_each_vector(work.length, [&](int64_t i, auto part) {
    Vector value = (part.get(in + i) - mean) * scale;
    if (weight != nullptr) value *= part.get(weight + i);
    if (bias != nullptr) value += part.get(bias + i);
    part.put(out + i, value);
  });
}

inline void run(const Normalise& work, KernelArgs args) {
  Claims claims(args, divide_up(kGrain, work.length));
  for_each_iteration(work.rows, [&](const Offsets& at) {
    if (!claims.take()) return;
    float* out = args.floats(0) + at[0];
    const float* in = args.floats(1) + at[1];
    switch (work.kind) {
      case Normalise::Kind::Softmax: softmax(in, out, work.length, row_max(in, work.length)); break;
      case Normalise::Kind::LogSoftmax: log_softmax(in, out, work.length); break;
      default: norm(work, in, out, args);
    }
  });
}

template <typename Term, typename Combine>
void reduce(const Reduce& work, KernelArgs args, float start, const Term& term,
            const Combine& combine) {
  const auto finish = [&](Vector total) {
    if (work.kind == Reduce::Kind::Mean)
      return total / Vector(static_cast<float>(work.reduced.size));
    return work.kind == Reduce::Kind::Norm ? xsimd::sqrt(total) : total;
  };
  Claims claims(args, divide_up(kGrain, work.reduced.size));
  for_each_iteration(work.outer, [&](const Offsets& at) {
    float* out = args.floats(0) + at[0];
    const float* in = args.floats(1) + at[1];
    if (work.reduced.strides[1] == 1) {
      for (int64_t i = 0; i < work.columns.size; ++i) {
        if (!claims.take()) continue;
        const float* row = in + (i * work.columns.strides[1]);
        out[i * work.columns.strides[0]] =
            first_of(finish(reduce_row(row, work.reduced.size, start, term, combine)));
      }
      return;
    }
    for_each_vector(work.columns.size, [&](int64_t i, auto part) {
      constexpr int64_t kRun = 32;  // a sum of short sums has less rounding error
      Vector total(start);
      for (int64_t first = 0; first < work.reduced.size; first += kRun) {
        Vector some(start);
        for (int64_t k = first; k < min(first + kRun, work.reduced.size); ++k)
          some = combine(some, term(part.get(in + (k * work.reduced.strides[1]) + i)));
        total = combine(total, some);
      }
      part.put(out + i, finish(total));
    });
  });
}

inline void run(const Reduce& work, KernelArgs args) {
  switch (work.kind) {
    case Reduce::Kind::Norm: reduce(work, args, 0, kSquare, kAdd); break;
    case Reduce::Kind::Max: reduce(work, args, -kInfinity, kIdentity, kMax); break;
    case Reduce::Kind::Min: reduce(work, args, kInfinity, kIdentity, kMin); break;
    default: reduce(work, args, 0, kIdentity, kAdd);
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
