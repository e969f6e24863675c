#pragma once

// A depthwise convolution has too few weights for each pixel to be worth a GEMM. Instead, a padded
// plane is taken as one long row. Each weight then multiplies that row at a fixed offset, so every
// vector is full however narrow the image is. The sums that straddle two rows are thrown away.
//
// With a stride, the plane is first dealt out into phases: for a stride of 2, its even and odd rows
// and columns make four. Each weight meets only one phase, and meets it with a stride of 1.

#include "runtime/kernels/simd/convolution.h"

namespace willrun::runtime::WILLRUN_SET {

/// What each row writes past its end is overwritten by the next.
inline void split_into_phases(const Depthwise& work, const float* image, float* to) {
  const int64_t down = work.convolution.height.stride;
  const int64_t across = work.convolution.width.stride;
  const int64_t pitch = padded(work.convolution.width);
  const int64_t width = work.phase_width;
  for (int64_t phase = 0; phase < down * across; ++phase) {
    const float* from = image + (phase / across * pitch) + (phase % across);
    for (int64_t y = 0; y < work.phase_height; ++y, from += down * pitch, to += width) {
      for (int64_t x = 0; x < width; x += kLanes)
        store(to + x, load_strided(from + (x * across), across, width - x));
    }
  }
}

template <int64_t Wide>
WILLRUN_INLINE void add_taps(const Convolution& work, const float* weights, float bias,
                             const float* from, float* to) {
  Vectors<Wide> sums;
  WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) sums[v] = Vector(bias);
  for (const int64_t tap : work.taps) {
    const Vector weight(*weights++);
    WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) {
      sums[v] = xsimd::fma(weight, load(from + tap + (v * kLanes)), sums[v]);
    }
  }
  WILLRUN_UNROLLED for (int64_t v = 0; v < Wide; ++v) store(to + (v * kLanes), sums[v]);
}

/// Closes the gaps between rows. Storing part of a vector is slow, so it is left for the very end.
inline void copy_rows(const float* from, int64_t pitch, int64_t rows, int64_t width, float* out) {
  const float* end = out + (rows * width);
  for (; out != end; out += width, from += pitch) {
    for (int64_t x = 0; x < width; x += kLanes) store_up_to(out + x, load(from + x), end - out - x);
  }
}

inline void run(const Depthwise& depthwise, KernelArgs args) {
  const Convolution& work = depthwise.convolution;
  const Window height = work.height;
  const Window width = work.width;
  const int64_t pitch = depthwise.phase_width;
  const int64_t phase_count = height.stride * width.stride;
  float* image = args.scratch;
  float* phases =
      image + ((padded(height) + height.stride) * (padded(width) + width.stride)) + kSlack;
  float* sums = phases + (phase_count * depthwise.phase_height * pitch) + kSlack;
  fill(image, sums - image, 0);
  const float* source = phase_count == 1 ? image : phases;
  const int64_t length = ((height.out - 1) * pitch) + width.out;
  Claims claims(args, divide_up(kGrain, height.in * width.in));
  for (int64_t plane = 0; plane < work.images * work.groups; ++plane) {
    if (!claims.take()) continue;
    copy_band(work, args.floats(1) + (plane * height.in * width.in), 0, image);
    if (phase_count > 1) split_into_phases(depthwise, image, phases);
    for (int64_t member = 0; member < work.out_channels; ++member) {
      const int64_t channel = (plane % work.groups * work.out_channels) + member;
      const float* weights = args.floats(2) + (channel * std::ssize(work.taps));
      const float bias = work.has_bias ? args.floats(3)[channel] : 0;
      int64_t i = 0;
      for (; length - i > 4 * kLanes; i += 8 * kLanes)
        add_taps<8>(work, weights, bias, source + i, sums + i);
      if (i < length) add_taps<4>(work, weights, bias, source + i, sums + i);
      copy_rows(sums, pitch, height.out, width.out,
                args.floats(0) + (((plane * work.out_channels) + member) * height.out * width.out));
    }
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
