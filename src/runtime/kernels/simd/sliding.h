#pragma once

#include "runtime/kernels/simd/panels.h"
#include "runtime/kernels/simd/rows.h"

// What slides a window over an image: convolution and pooling.

namespace willrun::runtime::WILLRUN_SET {

/// It may write up to a vector too much.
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
WILLRUN_INLINE Vector load_stepped(const float* from, int64_t step, int64_t count) {
  if (step == 1) return load(from);
  if (step == 2) return every_other(from, LaneIndices{});
  std::array<float, kLanes> lanes{};
  for (int64_t i = 0; i < least(count, kLanes); ++i) lanes[static_cast<size_t>(i)] = from[i * step];
  return load(lanes.data());
}

/// The margins are already zero.
inline void copy_inside_margins(const Convolution& work, const float* in, float* image) {
  const int64_t pitch = padded(work.across);
  for (int64_t channel = 0; channel < work.in_channels; ++channel) {
    float* to =
        image + (((channel * padded(work.down)) + work.down.padding) * pitch) + work.across.padding;
    for (int64_t y = 0; y < work.down.in; ++y, to += pitch, in += work.across.in)
      along(work.across.in, [&](int64_t i, auto part) { part.put(to + i, part.get(in + i)); });
  }
}

/// A row of the panel for each weight, and a column for each of `count` places of the window.
inline void gather_patches(const Convolution& work, const float* image, int64_t first,
                           int64_t count, float* panel) {
  const int64_t step = work.across.step;
  // What a run writes past its end is overwritten by the next run, or never used.
  for (int64_t done = 0; done < count;) {
    const int64_t y = (first + done) / work.across.out;
    const int64_t x = (first + done) % work.across.out;
    const int64_t length = least(least(count - done, work.across.out - x), kLanes);
    const float* corner = image + (y * work.down.step * padded(work.across)) + (x * step);
    float* to = panel + done;
    if (done + kLanes > kWidth) {
      for (const int64_t tap : work.taps) {
        store_part(to, load_stepped(corner + tap, step, length), length);
        to += kWidth;
      }
    } else {
      for (const int64_t tap : work.taps) {
        store(to, load_stepped(corner + tap, step, length));
        to += kWidth;
      }
    }
    done += length;
  }
}

inline void run(const Convolution& work, Memory memory) {
  const int64_t depth = std::ssize(work.taps);
  const int64_t places = work.down.out * work.across.out;
  float* panel = memory.scratch;
  float* image = panel + (depth * kWidth);
  fill(panel, (depth * kWidth) + (work.in_channels * padded(work.down) * padded(work.across)), 0);
  for (int64_t i = 0; i < work.images * work.groups; ++i) {
    const int64_t channel = i % work.groups * work.out_channels;
    const Matrix weights{memory.floats(2) + (channel * depth), {depth, 1}};
    const Matrix bias = work.has_bias ? Matrix{memory.floats(3) + channel, {1, 0}} : kNoBias;
    float* out = memory.floats(0) + (i * work.out_channels * places);
    copy_inside_margins(
        work, memory.floats(1) + (i * work.in_channels * work.down.in * work.across.in), image);
    for (int64_t place = 0; place < places; place += kWidth) {
      const int64_t count = least(kWidth, places - place);
      gather_patches(work, image, place, count, panel);
      multiply_panel({weights, panel, depth, bias, out + place, places, count}, work.out_channels);
    }
  }
}

/// Joins the rows under each place of the window, and then the columns.
template <typename Join>
void pool(const Pool& work, Memory memory, float blank, const Join& join) {
  const Slide down = work.down;
  const Slide across = work.across;
  const int64_t pitch = round_up(padded(across), kLanes) + kWidth;
  const Vector count(static_cast<float>(down.window * across.window));
  const float* in = memory.floats(1);
  float* out = memory.floats(0);
  fill(memory.scratch, down.out * pitch, blank);
  for (int64_t plane = 0; plane < work.planes; ++plane, in += down.in * across.in) {
    for (int64_t y = 0; y < down.out; ++y) {
      const int64_t top = (y * down.step) - down.padding;
      const int64_t end = least(top + down.window, down.in);
      along(across.in, [&](int64_t i, auto part) {
        int64_t row = top < 0 ? 0 : top;
        Vector all = part.get(in + (row * across.in) + i);
        while (++row < end) all = join(all, part.get(in + (row * across.in) + i));
        store(memory.scratch + (y * pitch) + across.padding + i, part.filled(all, Vector(blank)));
      });
    }
    for (int64_t y = 0; y < down.out; ++y, out += across.out) {
      along(across.out, [&](int64_t i, auto part) {
        const float* first = memory.scratch + (y * pitch) + (i * across.step);
        Vector all = load_stepped(first, across.step, across.out - i);
        for (int64_t x = 1; x < across.window; ++x)
          all = join(all, load_stepped(first + x, across.step, across.out - i));
        part.put(out + i, work.is_mean ? all / count : all);
      });
    }
  }
}

inline void run(const Pool& work, Memory memory) {
  if (work.is_mean) {
    pool(work, memory, 0, kAdd);
  } else {
    pool(work, memory, -kInfinity, kLarger);
  }
}

}  // namespace willrun::runtime::WILLRUN_SET
