#pragma once

// A depthwise convolution has too few weights for each pixel to be worth a GEMM. Its tile is a
// column of vectors of the result. The windows of those rows overlap, so each vector that is loaded
// from the band serves several of them.

#include "runtime/kernels/simd/band.h"

namespace willrun::runtime::WILLRUN_SET {

/// Rows of vectors, in the band or in the sums.
template <typename Number>
struct Column {
  Number* data;
  int64_t pitch;
};

/// Takes a column of `Size` weights at a time. With a `Size` of 1 it suits any window.
template <int64_t Rows, int64_t Size, int64_t Stride>
WILLRUN_INLINE void add_taps(const Convolution& work, const float* weights,
                             Column<const float> from, Column<float> to) {
  Vectors<Rows> sums;
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) sums[r] = Vector(0.F);
  const int64_t columns = Size == 1 ? std::ssize(work.taps) : work.width.size;
  for (int64_t x = 0; x < columns; ++x) {
    Vectors<Size> factors;
    WILLRUN_UNROLLED for (int64_t y = 0; y < Size; ++y) {
      factors[y] = Vector(weights[(y * columns) + x]);
    }
    const float* row = from.data + work.taps[static_cast<size_t>(x)];
    _Pragma("GCC unroll 32") for (int64_t i = 0; i < ((Rows - 1) * Stride) + Size; ++i) {
      const Vector pixels = in_register(load(row));
      row += from.pitch;
      WILLRUN_UNROLLED for (int64_t y = i % Stride; y < Size; y += Stride) {
        const int64_t r = (i - y) / Stride;
        if (r >= 0 && r < Rows) sums[r] = xsimd::fma(factors[y], pixels, sums[r]);
      }
    }
  }
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) store(to.data + (r * to.pitch), sums[r]);
}

/// Gives the sums of 8 rows, or of 4 if no more are `left`. It goes from right to left, so that
/// what is written past the end of a row is overwritten by the next.
template <int64_t Size, int64_t Stride>
[[gnu::noinline]] void add_down(const Convolution& work, const float* weights, const float* band,
                                int64_t left, float* sums) {
  const int64_t width = work.width.out;
  const int64_t pitch = band_pitch(work) * (Size == 1 ? work.height.stride : 1);
  for (int64_t x = (width - 1) / kLanes * kLanes; x >= 0; x -= kLanes) {
    if (left > 4) {
      add_taps<8, Size, Stride>(work, weights, {band + x, pitch}, {sums + x, width});
    } else {
      add_taps<4, Size, Stride>(work, weights, {band + x, pitch}, {sums + x, width});
    }
  }
}

/// Gives the sums of one row, for an image with too few to fill a tile.
inline void add_across(const Convolution& work, const float* weights, const float* band,
                       int64_t /*left*/, float* sums) {
  const int64_t width = work.width.out;
  int64_t x = 0;
  for (; width - x > 4 * kLanes; x += 8 * kLanes)
    add_taps<8, 1, 1>(work, weights, {band + x, kLanes}, {sums + x, kLanes});
  if (x < width) add_taps<4, 1, 1>(work, weights, {band + x, kLanes}, {sums + x, kLanes});
}

inline auto adder_for(const Window& height) {
  if (height.out < 4) return add_across;
  const auto is = [&](int64_t size, int64_t stride) {
    return height.size == size && height.stride == stride && height.dilation == 1;
  };
  if (is(3, 1)) return add_down<3, 1>;
  if (is(3, 2)) return add_down<3, 2>;
  if (is(5, 1)) return add_down<5, 1>;
  if (is(5, 2)) return add_down<5, 2>;
  if (is(7, 1)) return add_down<7, 1>;
  return add_down<1, 1>;
}

inline void convolve_depthwise(const Convolution& work, KernelArgs args) {
  constexpr int64_t kFinished = 1024;  // sums are finished while they are in the first cache
  const Window height = work.height;
  const int64_t width = work.width.out;
  const int64_t pixels = height.in * work.width.in;
  const int64_t pitch = band_pitch(work);
  const int64_t rows = min(height.in, work.band_height - height.padding);
  const int64_t step = height.out < 4 ? 1 : 8;
  const auto add = adder_for(height);
  const Finisher finish(work, args);
  float* sums = args.scratch;
  float* band = args.scratch + scratch_of(work).band;
  Claims claims(args, divide_up(kGrain, pixels));
  for (int64_t plane = 0, group = 0; plane < work.images * work.groups; ++plane, ++group) {
    if (group == work.groups) group = 0;
    if (!claims.take()) continue;
    copy_rows(work, args.floats(1) + (plane * pixels), rows, band + (height.padding * pitch));
    for (int64_t member = 0; member < work.out_channels; ++member) {
      const int64_t channel = (group * work.out_channels) + member;
      const float* weights = args.floats(2) + (channel * std::ssize(work.taps));
      int64_t offset = ((plane * work.out_channels) + member) * height.out * width;
      for (int64_t y = 0, count = 0; y < height.out; y += step) {
        add(work, weights, band + (y * height.stride * pitch), height.out - y, sums + count);
        count += min(step, height.out - y) * width;
        if (count < kFinished && y + step < height.out) continue;
        finish.row(sums, count, finish.factors(channel), offset);
        offset += count;
        count = 0;
      }
    }
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
