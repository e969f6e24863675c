#pragma once

// Winograd's F(2x2, 3x3), as Lavin and Gray apply it to convolutions. A tile of 2 by 2 results
// takes 16 multiplications for each pair of channels instead of 36. Its 4 by 4 pixels and the 3 by
// 3 weights are each transformed into 16 terms, which makes 16 GEMMs over the channels, and their
// 16 sums are transformed back. Weights may change between runs, so they are transformed in each.

#include "runtime/kernels/simd/band.h"
#include "runtime/kernels/simd/functions.h"
#include "runtime/kernels/simd/panels.h"

namespace willrun::runtime::WILLRUN_SET {

inline constexpr int64_t kTerms = 16;
inline constexpr int64_t kTermWeights = kTileRows * Convolution::kWinogradDepth;

/// Applies a transform of `In` vectors into `Out` to the columns of a square, and then to its rows.
template <int64_t In, int64_t Out, typename Get, typename Transform, typename Put>
WILLRUN_INLINE void transform_square(const Get& get, const Transform& transform, const Put& put) {
  Vectors<Out * In> half;
  WILLRUN_UNROLLED for (int64_t x = 0; x < In; ++x) {
    Vectors<In> column;
    WILLRUN_UNROLLED for (int64_t y = 0; y < In; ++y) column[y] = get((y * In) + x);
    Vectors<Out> made = transform(column);
    WILLRUN_UNROLLED for (int64_t y = 0; y < Out; ++y) half[(y * In) + x] = made[y];
  }
  WILLRUN_UNROLLED for (int64_t y = 0; y < Out; ++y) {
    Vectors<In> row;
    WILLRUN_UNROLLED for (int64_t x = 0; x < In; ++x) row[x] = half[(y * In) + x];
    Vectors<Out> made = transform(row);
    WILLRUN_UNROLLED for (int64_t x = 0; x < Out; ++x) put((y * Out) + x, made[x]);
  }
}

/// Transforms one vector of tiles.
WILLRUN_INLINE void transform_pixels(const float* corner, const int64_t* taps, float* to,
                                     int64_t pitch) {
  transform_square<4, 4>(
      [&](int64_t i) { return load(corner + taps[i]); },
      [](Vectors<4> d) { return Vectors<4>{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; },
      [&](int64_t i, Vector term) { store(to + (i * pitch), term); });
}

/// Transforms one output channel's weights for `count` input channels. The halving that two of the
/// four terms need is left to `transform_sums`.
[[gnu::noinline]] inline void transform_weights(const float* from, int64_t count, float* to) {
  for (const float* end = to + count; to != end; from += 9 * kLanes, to += kLanes) {
    Vectors<9> taps;
    WILLRUN_UNROLLED for (int64_t done = 0; done < 9; done += kLanes) {
      const int64_t first = kLanes > 9 ? 0 : min(done, 9 - kLanes);
      Vectors<kLanes> square;
      WILLRUN_UNROLLED for (int64_t i = 0; i < kLanes; ++i) {
        square[i] = load_up_to(from + (9 * i) + first, 9);
      }
      transpose(square);
      WILLRUN_UNROLLED for (int64_t i = done; i < min(done + kLanes, 9); ++i) {
        taps[i] = square[i - first];
      }
    }
    transform_square<3, 4>(
        [&](int64_t i) { return taps[i]; },
        [](Vectors<3> g) { return Vectors<4>{g[0], g[0] + g[2] + g[1], g[0] + g[2] - g[1], g[2]}; },
        [&](int64_t i, Vector term) { store(to + (i * kTermWeights), term); });
  }
}

/// The lanes of the two vectors in turn, from lane `First` of each.
template <size_t First, size_t... Lane>
WILLRUN_INLINE Vector zip(Vector a, Vector b, std::index_sequence<Lane...> /*lanes*/) {
  const Lanes from_a = a;
  const Lanes from_b = b;
  const Lanes mixed =
      __builtin_shufflevector(from_a, from_b, (First + (Lane / 2) + (Lane % 2 * kLanes))...);
  return mixed;
}

/// Writes the upper rows of `count` tiles, and after `lower` floats their lower rows. It returns
/// whether all are finite.
inline bool transform_sums(const float* sums, int64_t pitch, int64_t count, float* to,
                           int64_t lower) {
  Vector zeros(0.F);
  for (int64_t tile = 0; tile < count; tile += kLanes) {
    Vectors<4> y;
    transform_square<4, 2>([&](int64_t i) { return load(sums + (i * pitch) + tile); },
                           [](Vectors<4> m) {
                             return Vectors<2>{xsimd::fma(m[1] + m[2], Vector(.5F), m[0]),
                                               xsimd::fms(m[1] - m[2], Vector(.5F), m[3])};
                           },
                           [&](int64_t i, Vector result) { y[i] = result; });
    WILLRUN_UNROLLED for (int64_t row = 0; row < 2; ++row) {
      float* pair = to + (row * lower) + (2 * tile);
      store(pair, zip<0>(y[2 * row], y[(2 * row) + 1], LaneIndices{}));
      store(pair + kLanes, zip<kLanes / 2>(y[2 * row], y[(2 * row) + 1], LaneIndices{}));
    }
    const Vector all = (y[0] + y[1]) + (y[2] + y[3]);
    zeros += xsimd::select(first_lanes(count - tile), all * Vector(0.F), Vector(0.F));
  }
  return xsimd::all(zeros == Vector(0.F));
}

/// The transforms make a NaN of an infinity, so a sum that is not finite is made again, plainly.
[[gnu::cold]] inline float plain_sum(const Convolution& work, const float* in, const float* weights,
                                     int64_t y, int64_t x) {
  float sum = 0;
  for (int64_t channel = 0; channel < work.in_channels && __builtin_isnan(sum) == 0; ++channel) {
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t row = y + (tap / 3) - work.height.padding;
      const int64_t column = x + (tap % 3) - work.width.padding;
      const bool is_inside =
          row >= 0 && row < work.height.in && column >= 0 && column < work.width.in;
      const int64_t at = (((channel * work.height.in) + row) * work.width.in) + column;
      sum += *weights++ * (is_inside ? in[at] : 0);
    }
  }
  return sum;
}

}  // namespace willrun::runtime::WILLRUN_SET
