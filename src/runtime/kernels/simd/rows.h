#pragma once

#include "runtime/kernels/simd/functions.h"

// What looks at a whole row: softmax, norms and reductions.

namespace willrun::runtime::WILLRUN_SET {

inline constexpr auto kItself = [](Vector x) { return x; };
inline constexpr auto kSquare = [](Vector x) { return x * x; };

/// In every lane. Four chains hide the latency, and round less than one.
template <typename Term, typename Join>
WILLRUN_INLINE Vector join_row(const float* row, int64_t length, float start, const Term& term,
                               const Join& join) {
  const Vector first(start);
  Vectors<4> chains{first, first, first, first};
  int64_t done = 0;
  for (; done + (4 * kLanes) <= length; done += 4 * kLanes) {
    WILLRUN_UNROLLED for (int64_t v = 0; v < 4; ++v) {
      chains[v] = join(chains[v], term(load(row + done + (v * kLanes))));
    }
  }
  Vector all = done == 0 ? first : join(join(chains[0], chains[1]), join(chains[2], chains[3]));
  along(length - done, [&](int64_t i, auto part) {
    all = join(all, part.filled(term(part.get(row + done + i)), first));
  });
  return join_all(all, join);
}

WILLRUN_INLINE Vector largest_of(const float* row, int64_t length) {
  return join_row(row, length, -kInfinity, kItself, kLarger);
}

inline void softmax(const float* in, float* out, int64_t length, Vector largest) {
  Vector sum(0.F);
  along(length, [&](int64_t i, auto part) __attribute__((always_inline)) {
    const Vector power = exponential(part.filled(part.get(in + i) - largest, Vector(0.F)));
    sum += part.filled(power, Vector(0.F));
    part.put(out + i, power);
  });
  const Vector scale = Vector(1.F) / join_all(sum, kAdd);
  along(length, [&](int64_t i, auto part) { part.put(out + i, part.get(out + i) * scale); });
}

inline void log_softmax(const float* in, float* out, int64_t length) {
  const Vector largest = largest_of(in, length);
  const auto power = [&](Vector x) { return exponential(x - largest); };
  const Vector shift = xsimd::log(join_row(in, length, 0, power, kAdd));
  along(length,
        [&](int64_t i, auto part) { part.put(out + i, part.get(in + i) - largest - shift); });
}

inline void norm(const Normalise& work, const float* in, float* out, Memory memory) {
  const Vector count(static_cast<float>(work.length));
  const Vector mean = work.kind == Normalise::Kind::Layer
                          ? join_row(in, work.length, 0, kItself, kAdd) / count
                          : Vector(0.F);
  const auto deviation = [&](Vector x) { return kSquare(x - mean); };
  const Vector variance = join_row(in, work.length, 0, deviation, kAdd) / count;
  const Vector scale = Vector(1.F) / xsimd::sqrt(variance + Vector(work.epsilon));
  const float* weight = work.has_weight ? memory.floats(2) : nullptr;
  const float* bias = work.has_bias ? memory.floats(work.has_weight ? 3 : 2) : nullptr;
  along(work.length, [&](int64_t i, auto part) {
    Vector value = (part.get(in + i) - mean) * scale;
    if (weight != nullptr) value *= part.get(weight + i);
    if (bias != nullptr) value += part.get(bias + i);
    part.put(out + i, value);
  });
}

inline void run(const Normalise& work, Memory memory) {
  walk(work.rows, [&](const Offsets& at) {
    float* out = memory.floats(0) + at[0];
    const float* in = memory.floats(1) + at[1];
    switch (work.kind) {
      case Normalise::Kind::Softmax:
        softmax(in, out, work.length, largest_of(in, work.length));
        break;
      case Normalise::Kind::LogSoftmax: log_softmax(in, out, work.length); break;
      default: norm(work, in, out, memory);
    }
  });
}

template <typename Term, typename Join>
void reduce(const Reduce& work, Memory memory, float start, const Term& term, const Join& join) {
  const auto finish = [&](Vector total) {
    if (work.kind == Reduce::Kind::Mean) return total / Vector(static_cast<float>(work.along.size));
    return work.kind == Reduce::Kind::Norm ? xsimd::sqrt(total) : total;
  };
  walk(work.outer, [&](const Offsets& at) {
    float* out = memory.floats(0) + at[0];
    const float* in = memory.floats(1) + at[1];
    if (work.along.strides[1] == 1) {
      for (int64_t i = 0; i < work.columns.size; ++i) {
        const float* row = in + (i * work.columns.strides[1]);
        out[i * work.columns.strides[0]] =
            first_of(finish(join_row(row, work.along.size, start, term, join)));
      }
      return;
    }
    along(work.columns.size, [&](int64_t i, auto part) {
      constexpr int64_t kRun = 32;  // a sum of short sums rounds less
      Vector total(start);
      for (int64_t first = 0; first < work.along.size; first += kRun) {
        Vector some(start);
        for (int64_t k = first; k < least(first + kRun, work.along.size); ++k)
          some = join(some, term(part.get(in + (k * work.along.strides[1]) + i)));
        total = join(total, some);
      }
      part.put(out + i, finish(total));
    });
  });
}

inline void run(const Reduce& work, Memory memory) {
  switch (work.kind) {
    case Reduce::Kind::Norm: reduce(work, memory, 0, kSquare, kAdd); break;
    case Reduce::Kind::Largest: reduce(work, memory, -kInfinity, kItself, kLarger); break;
    case Reduce::Kind::Smallest: reduce(work, memory, kInfinity, kItself, kSmaller); break;
    default: reduce(work, memory, 0, kItself, kAdd);
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
