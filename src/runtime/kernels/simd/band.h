#pragma once

// What every method of convolution begins and ends with.
//
// The band is a copy of some rows of the image, with its padding. With a stride, each row is dealt
// out into phases: for a stride of 2, its even columns and then its odd ones. Each weight meets
// only one phase, and meets it with a stride of 1. The zeros between two phases pad both.

#include "runtime/kernels/simd/functions.h"

namespace willrun::runtime::WILLRUN_SET {

/// It may write up to one vector past `count`.
WILLRUN_INLINE void fill(float* to, int64_t count, float value) {
  for (int64_t i = 0; i < count; i += kLanes) store(to + i, Vector(value));
}

/// Lanes `First`, `First` + 2 and so on of the two vectors.
template <size_t First, size_t... Lane>
WILLRUN_INLINE Vector every_other(Vector a, Vector b, std::index_sequence<Lane...> /*lanes*/) {
  const Lanes from_a = a;
  const Lanes from_b = b;
  const Lanes picked = __builtin_shufflevector(from_a, from_b, ((2 * Lane) + First)...);
  return picked;
}

/// Copies rows of one channel into a band, whose padding is already zero.
inline void copy_rows(const Convolution& work, const float* in, int64_t rows, float* to) {
  const int64_t width = work.width.in;
  const int64_t stride = work.width.stride;
  const int64_t phase = work.phase_width;
  const float* end = in + (rows * width);
  for (; stride == 1 && in < end; in += width, to += phase)
    for_each_vector(width, [&](int64_t i, auto part) { store(to + i, part.get(in + i)); });
  for (; stride == 2 && in < end; in += width, to += 2 * phase) {
    const auto deal = [&](int64_t x, Vector a, Vector b) __attribute__((always_inline)) {
      store(to + (x >> 1), every_other<0>(a, b, LaneIndices{}));
      store(to + (x >> 1) + phase, every_other<1>(a, b, LaneIndices{}));
    };
    int64_t x = 0;
    for (; x + (2 * kLanes) <= width; x += 2 * kLanes) deal(x, load(in + x), load(in + x + kLanes));
    const int64_t rest = width - x;
    if (rest > kLanes) {
      deal(x, load(in + x), load_part(in + x + kLanes, rest - kLanes));
    } else if (rest > 0) {
      deal(x, load_part(in + x, rest), Vector(0.F));
    }
  }
  for (; in < end; in += width) {
    for (int64_t first = 0; first < stride; ++first, to += phase) {
      float* next = to;
      for (int64_t x = first; x < width; x += stride) *next++ = in[x];
    }
  }
}

WILLRUN_INLINE Vector clamp(Vector value, Vector least, Vector most) {
  return at_most(at_least(value, least), most);
}

/// Quicker than the elementwise one, for it gives 0 where the result would be below 1e-36.
WILLRUN_INLINE Vector quick_silu(Vector x) {
  const Vector t = clamp(x * Vector(-std::numbers::log2e_v<float>), Vector(-100.F), Vector(128.F));
  const Vector rounder(kRounder + 127);  // so that the integer is the biased exponent
  const Vector shifted = t + rounder;
  const Vector power =
      polynomial(t - (shifted - rounder), 1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F,
                 5.5504109e-2F, .24022651F, std::numbers::ln2_v<float>, 1.F);
  const auto two_to_n = std::bit_cast<Vector>(std::bit_cast<Bits>(shifted) << 23);
  return x / xsimd::fma(power, two_to_n, Vector(1.F));
}

/// Adds the bias to sums, takes them through the epilogue, and stores them.
class Finisher {
 public:
  /// For one channel. The shift includes the bias.
  struct Factors {
    float scale;
    float shift;
  };

  Finisher(const Convolution& work, KernelArgs args) : work_(work.epilogue), out_(args.floats(0)) {
    size_t next = 3;
    if (work.has_bias) bias_ = args.floats(next++);
    if (work_.has_scale) scale_ = args.floats(next++);
    if (work_.has_scale) shift_ = args.floats(next++);
    if (work_.has_residual) residual_ = args.floats(next);
  }

  WILLRUN_INLINE Factors factors(int64_t channel) const {
    const float bias = bias_ == nullptr ? 0 : bias_[channel];
    if (scale_ == nullptr) return {1, bias};
    const float scale = scale_[channel];
    return {scale, first_of(xsimd::fma(Vector(bias), Vector(scale), Vector(shift_[channel])))};
  }

  /// Finishes a tile with a channel in each row. `last` covers the last vector of a row.
  template <int64_t Rows, int64_t Wide, typename Cover>
  WILLRUN_INLINE void tile(Vectors<Rows * Wide> sums, const Factors* factors, int64_t offset,
                           int64_t pitch, Cover last) const {
    const auto each = [&](const auto& change) __attribute__((always_inline)) {
      WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
        WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
          const int64_t at = offset + (r * pitch) + (v * kLanes);
          if (v + 1 < Wide) change(sums[(r * Wide) + v], r, at, Whole{});
          if (v + 1 == Wide) change(sums[(r * Wide) + v], r, at, last);
        }
      }
    };
    each([&](Vector& x, int64_t r, int64_t, auto) __attribute__((always_inline)) {
      x = xsimd::fma(x, Vector(factors[r].scale), Vector(factors[r].shift));
    });
    if (const float* residual = residual_) {
      each([&](Vector& x, int64_t, int64_t at, auto part)
               __attribute__((always_inline)) { x += part.get(residual + at); });
    }
    float* out = out_;
    with_activation([&](const auto& activate) __attribute__((always_inline)) {
      each([&](Vector& x, int64_t, int64_t at, auto part)
               __attribute__((always_inline)) { part.put(out + at, activate(x)); });
    });
  }

  /// Finishes sums of one channel that lie in scratch.
  [[gnu::noinline]] void row(const float* sums, int64_t count, Factors factors,
                             int64_t offset) const {
    const Vector scale(factors.scale);
    const Vector shift(factors.shift);
    const float* residual = residual_ == nullptr ? nullptr : residual_ + offset;
    float* out = out_ + offset;
    with_activation([&](const auto& activate) __attribute__((always_inline)) {
      const auto at = [&](int64_t i, auto part) __attribute__((always_inline)) {
        const Vector x = xsimd::fma(load(sums + i), scale, shift);
        return activate(residual == nullptr ? x : x + part.get(residual + i));
      };
      if (count < kLanes) {
        store_part(out, at(0, Part{count}), count);
        return;
      }
      // Storing part of a vector is slow on AMD, so the last one overlaps the one before.
      const Vector last = at(count - kLanes, Whole{});
      _Pragma("GCC unroll 2") for (int64_t i = 0; i < count - kLanes; i += kLanes) {
        store(out + i, at(i, Whole{}));
      }
      store(out + count - kLanes, last);
    });
    activate_stored(offset, 1, count, 0);
  }

  /// Applies an activation that `tile` does not.
  WILLRUN_INLINE void activate_stored(int64_t offset, int64_t rows, int64_t count,
                                      int64_t pitch) const {
    using enum Function;
    const Function function = work_.activation;
    if (function == Identity || function == Hardswish || function == Silu) return;
    const Block all{out_ + offset, pitch, 1};
    apply(function, {all, all, all, all, rows, count});
  }

 private:
  template <typename Body>
  WILLRUN_INLINE void with_activation(const Body& body) const {
    using V = Vector;
    if (work_.activation == Function::Hardswish) {
      body([](V x) __attribute__((always_inline)) {
        return x * clamp(x + V(3.F), V(0.F), V(6.F)) * V(1.F / 6);
      });
    } else if (work_.activation == Function::Silu) {
      body([](V x) __attribute__((always_inline)) { return quick_silu(x); });
    } else {
      body([least = V(work_.least), most = V(work_.most)](V x)
               __attribute__((always_inline)) { return clamp(x, least, most); });
    }
  }

  Epilogue work_;
  float* out_;
  const float* bias_ = nullptr;
  const float* scale_ = nullptr;
  const float* shift_ = nullptr;
  const float* residual_ = nullptr;
};

}  // namespace willrun::runtime::WILLRUN_SET
