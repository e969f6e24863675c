#pragma once

#include "runtime/kernels/simd/gemm.h"
#include "runtime/kernels/simd/reductions.h"

// Convolution and pooling. A convolution is a GEMM of the weights and the image's patches. The
// patches are gathered one panel at a time, so the whole im2col matrix never exists.

namespace willrun::runtime::WILLRUN_SET {

/// It may write up to one vector past `count`.
WILLRUN_INLINE void fill(float* to, int64_t count, float value) {
  for (int64_t i = 0; i < count; i += kLanes) store(to + i, Vector(value));
}

/// Lanes 0, 2, 4 and so on of the two vectors at `from`.
template <size_t... Lane>
WILLRUN_INLINE Vector every_other(const float* from, std::index_sequence<Lane...> /*lanes*/) {
  const Lanes first = load(from);
  const Lanes second = load(from + kLanes);
  const Lanes picked = __builtin_shufflevector(first, second, (2 * Lane)...);
  return picked;
}

/// Only for scratch, as it may read up to two vectors past what it needs.
WILLRUN_INLINE Vector load_strided(const float* from, int64_t stride, int64_t count) {
  if (stride == 1) return load(from);
  if (stride == 2) return every_other(from, LaneIndices{});
  std::array<float, kLanes> lanes{};
  for (int64_t i = 0; i < min(count, kLanes); ++i) lanes[static_cast<size_t>(i)] = from[i * stride];
  return load(lanes.data());
}

/// Copies the band of the padded image that begins at row `top`. The padding at its sides is
/// already zero, and what is written past the end of a row is zero too.
inline void copy_band(const Convolution& work, const float* in, int64_t top, float* band) {
  const int64_t pitch = padded(work.width);
  const int64_t width = work.width.in;
  const int64_t height = work.height.in;
  const int64_t first = top - work.height.padding;
  const int64_t end = first + work.band_height;
  const bool is_only_band = work.block_places == work.height.out * work.width.out;
  float* to = band + work.width.padding;
  for (int64_t channel = 0; channel < work.in_channels; ++channel, in += height * width) {
    for (int64_t y = first; y < end; ++y, to += pitch) {
      if (y < 0 || y >= height) {
        if (!is_only_band) fill(to, width, 0);
        continue;
      }
      for_each_vector(width,
                      [&](int64_t i, auto part) { store(to + i, part.get(in + (y * width) + i)); });
    }
  }
}

/// Fills a panel with a row for each weight, and a column for each of `count` window positions.
inline void im2col(const Convolution& work, const float* image, int64_t first, int64_t count,
                   float* panel) {
  const int64_t stride = work.width.stride;
  // What a run writes past its end is overwritten by the next run, or never used.
  for (int64_t done = 0; done < count;) {
    const int64_t y = (first + done) / work.width.out;
    const int64_t x = (first + done) % work.width.out;
    const int64_t length = min(min(count - done, work.width.out - x), kLanes);
    const float* corner = image + (y * work.height.stride * padded(work.width)) + (x * stride);
    float* to = panel + done;
    const int64_t excess = done + kLanes - kWidth;
    if (excess > 0 && stride == 1) {
      // Storing part of a vector is slow on AMD, so the row's last vector is rewritten whole.
      const auto is_earlier = first_lanes(excess);
      to -= excess;
      for (const int64_t tap : work.taps) {
        store(to, xsimd::select(is_earlier, load(to), load(corner + tap - excess)));
        to += kWidth;
      }
    } else if (excess > 0) {
      for (const int64_t tap : work.taps) {
        store_part(to, load_strided(corner + tap, stride, length), length);
        to += kWidth;
      }
    } else {
      for (const int64_t tap : work.taps) {
        store(to, load_strided(corner + tap, stride, length));
        to += kWidth;
      }
    }
    done += length;
  }
}

/// One block of the result. `group` counts through all the images.
inline void convolve_block(const Convolution& work, KernelArgs args, int64_t group, int64_t first,
                           int64_t first_channel) {
  const int64_t depth = std::ssize(work.taps);
  const int64_t places = work.height.out * work.width.out;
  const int64_t channels = min(work.block_channels, work.out_channels - first_channel);
  const int64_t channel = (group % work.groups * work.out_channels) + first_channel;
  const Matrix weights{args.floats(2) + (channel * depth), {depth, 1}};
  const Matrix bias = work.has_bias ? Matrix{args.floats(3) + channel, {1, 0}} : kNoBias;
  float* out = args.floats(0) + (((group * work.out_channels) + first_channel) * places);
  float* panel = args.scratch;
  float* band = panel + (depth * kWidth);
  const int64_t top = first / work.width.out;
  copy_band(work, args.floats(1) + (group * work.in_channels * work.height.in * work.width.in),
            top * work.height.stride, band);
  for (int64_t place = first; place < min(first + work.block_places, places); place += kWidth) {
    const int64_t count = min(kWidth, places - place);
    im2col(work, band, place - (top * work.width.out), count, panel);
    multiply_panel({weights, panel, depth, bias, out + place, places, count}, channels);
  }
}

inline void run(const Convolution& work, KernelArgs args) {
  fill(
      args.scratch,
      (std::ssize(work.taps) * kWidth) + (work.in_channels * work.band_height * padded(work.width)),
      0);
  Claims claims(args);
  for (int64_t group = 0; group < work.images * work.groups; ++group) {
    for (int64_t channel = 0; channel < work.out_channels; channel += work.block_channels) {
      for (int64_t place = 0; place < work.height.out * work.width.out; place += work.block_places)
        if (claims.take()) convolve_block(work, args, group, place, channel);
    }
  }
}

/// Pooling is separable: it reduces the rows under each window position first, and then the
/// columns.
template <typename Combine>
void pool(const Pool& work, KernelArgs args, float blank, const Combine& combine) {
  const Window height = work.height;
  const Window width = work.width;
  const int64_t pitch = round_up(padded(width), kLanes) + kWidth;
  const Vector count(static_cast<float>(height.size * width.size));
  fill(args.scratch, height.out * pitch, blank);
  Claims claims(args, divide_up(kGrain, height.in * width.in));
  for (int64_t plane = 0; plane < work.planes; ++plane) {
    if (!claims.take()) continue;
    const float* in = args.floats(1) + (plane * height.in * width.in);
    float* out = args.floats(0) + (plane * height.out * width.out);
    for (int64_t y = 0; y < height.out; ++y) {
      const int64_t top = (y * height.stride) - height.padding;
      const int64_t end = min(top + height.size, height.in);
      for_each_vector(width.in, [&](int64_t i, auto part) {
        int64_t row = top < 0 ? 0 : top;
        Vector all = part.get(in + (row * width.in) + i);
        while (++row < end) all = combine(all, part.get(in + (row * width.in) + i));
        store(args.scratch + (y * pitch) + width.padding + i, part.filled(all, Vector(blank)));
      });
    }
    for (int64_t y = 0; y < height.out; ++y, out += width.out) {
      for_each_vector(width.out, [&](int64_t i, auto part) {
        const float* first = args.scratch + (y * pitch) + (i * width.stride);
        Vector all = load_strided(first, width.stride, width.out - i);
        for (int64_t x = 1; x < width.size; ++x)
          all = combine(all, load_strided(first + x, width.stride, width.out - i));
        part.put(out + i, work.is_mean ? all / count : all);
      });
    }
  }
}

inline void run(const Pool& work, KernelArgs args) {
  if (work.is_mean) {
    pool(work, args, 0, kAdd);
  } else {
    pool(work, args, -kInfinity, kMax);
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
