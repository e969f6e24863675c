#pragma once

// Convolution and pooling. A convolution is a GEMM of the weights and the image's patches. The
// patches are gathered one block at a time, so the whole im2col matrix never exists. The block is
// then multiplied by a strip of the weights at a time, whose sums go through the epilogue while
// they are in the cache.

#include "runtime/kernels/simd/depthwise.h"
#include "runtime/kernels/simd/reductions.h"
#include "runtime/kernels/simd/winograd.h"

namespace willrun::runtime::WILLRUN_SET {

/// As `tile_sums`, for a panel that is one contiguous column. Each sum fills its vector.
template <int64_t Rows>
WILLRUN_INLINE Vectors<Rows> column_sums(Matrix weights, const float* column, int64_t depth) {
  Vectors<Rows> sums;
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) sums[r] = Vector(0.F);
  for_each_vector(depth, [&](int64_t k, auto part) __attribute__((always_inline)) {
    const Vector pixels = part.get(column + k);
    WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) {
      sums[r] = xsimd::fma(part.get(weights.from(r, k).data), pixels, sums[r]);
    }
  });
  WILLRUN_UNROLLED for (int64_t r = 0; r < Rows; ++r) sums[r] = reduce_vector(sums[r], kAdd);
  return sums;
}

/// One thread's share of a convolution.
class ConvolutionRun {
 public:
  ConvolutionRun(const Convolution& work, KernelArgs args)
      : work_(work),
        args_(args),
        parts_(scratch_of(work)),
        finish_(work, args),
        is_winograd_(work.method == Convolution::Method::Winograd),
        places_(work.height.out * work.width.out),
        depth_(is_winograd_ ? work.in_channels
                            : work.in_channels * work.height.size * work.width.size),
        panel_size_((is_winograd_ ? kTerms * (depth_ + 1) : depth_) * kWidth),
        pitch_(round_up(work.block_places, kWidth)) {}

  /// Computes some channels of the block that begins at `first`. `group` counts through all images.
  void compute(int64_t group, int64_t first, int64_t channel, int64_t end) {
    if (group != group_ || first != first_) gather(group, first);
    // Eight rows go faster as four and four than as six and two.
    for (; end - channel >= kTileRows && (kTileRows > 8 || end - channel != 8);
         channel += kTileRows)
      compute_strip<kTileRows>(channel);
    for (; end - channel >= 4; channel += 4) compute_strip<4>(channel);
    for (; end - channel >= 2; channel += 2) compute_strip<2>(channel);
    if (channel < end) compute_strip<1>(channel);
  }

 private:
  static_assert(Convolution::kStrip % kTileRows == 0);
  static constexpr int64_t kDepth = Convolution::kWinogradDepth;

  /// Places of one row of the result that are gathered as one vector.
  struct Run {
    const float* corner;  // in the band
    int64_t column;       // in the panel
  };

  float* sums() const { return args_.scratch + parts_.sums; }
  float* band() const { return args_.scratch + parts_.band; }
  int64_t term_pitch() const { return (kTileRows * pitch_) + kMostLanes; }
  const float* image() const {
    return args_.floats(1) + (group_ * work_.in_channels * work_.height.in * work_.width.in);
  }
  /// A last place that has a panel to itself, as in an image of 7 by 7, is kept as one column.
  bool is_column(int64_t done) const { return places_ - first_ - done == 1; }

  void copy_band() const {
    const int64_t pitch = band_pitch(work_);
    const int64_t top = (top_ * work_.height.stride) - work_.height.padding;
    const int64_t above = top < 0 ? min(-top, work_.band_height) : 0;
    const int64_t rows = min(work_.band_height, work_.height.in - top) - above;
    const int64_t end = rows > 0 ? above + rows : above;
    for (int64_t channel = 0; channel < work_.in_channels; ++channel) {
      float* to = band() + (channel * work_.band_height * pitch);
      const int64_t row = (channel * work_.height.in) + top + above;
      fill(to, above * pitch, 0);
      if (rows > 0) copy_rows(work_, image() + (row * work_.width.in), rows, to + (above * pitch));
      fill(to + (end * pitch), (work_.band_height - end) * pitch, 0);
    }
  }

  /// Fills a panel with a row for each weight.
  void im2col(const Run& run, float* panel) const {
    const int64_t plane = work_.band_height * band_pitch(work_);
    // Storing part of a vector is slow on AMD, so the row's last vector is rewritten whole.
    const int64_t excess = run.column > kLanes ? run.column - kLanes : 0;
    const auto is_earlier = first_lanes(excess);
    const float* from = run.corner - excess;
    float* to = panel + run.column - excess;
    const int64_t* taps = work_.taps.data();
    const int64_t* end = taps + work_.taps.size();
    for (int64_t left = work_.in_channels; left > 0; --left, from += plane) {
      for (const int64_t* tap = taps; tap != end; ++tap, to += kWidth) {
        const Vector pixels = load(from + *tap);
        store(to, excess == 0 ? pixels : xsimd::select(is_earlier, load(to), pixels));
      }
    }
  }

  /// What a run writes past its end is overwritten by the next, or never used.
  void gather_panel(int64_t first, int64_t count, float* panel) const {
    std::array<Run, kWidth> runs;
    size_t used = 0;
    for (int64_t done = 0; done < count; ++used) {
      const int64_t y = ((first + done) / work_.width.out) - top_;
      const int64_t x = (first + done) % work_.width.out;
      runs[used] = {band() + (y * work_.height.stride * band_pitch(work_)) + x, done};
      done += min(work_.width.out - x, kLanes);
    }
    if (count % kLanes != 0) fill(panel, panel_size_, 0);  // stale denormals would be slow
    if (!is_winograd_) {
      for (size_t i = 0; i < used; ++i) im2col(runs[i], panel);
      return;
    }
    // Each term has a spare row, for the last run and so that they fall into different cache sets.
    const int64_t plane = work_.band_height * band_pitch(work_);
    const int64_t pitch = panel_size_ / kTerms;
    for (int64_t channel = 0; channel < depth_; ++channel) {
      for (size_t i = 0; i < used; ++i) {
        transform_pixels(runs[i].corner + (channel * plane), work_.taps.data(),
                         panel + (channel * kWidth) + runs[i].column, pitch);
      }
    }
  }

  /// It reads along the rows, which the CPU's prefetcher can follow.
  void gather_pixels() const {
    const int64_t count = count_;
    const int64_t size = panel_size_;
    for (int64_t k = 0; k < depth_; ++k) {
      const float* from = image() + (k * places_) + first_;
      float* to = args_.scratch + (k * kWidth);
      int64_t i = 0;
      for (; i + kWidth <= count; i += kWidth, to += size) {
        __builtin_prefetch(from + i + (2 * places_));
        store(to, load(from + i));
        store(to + kLanes, load(from + i + kLanes));
      }
      for (; i < count; i += kLanes, to += kLanes) store(to, load_up_to(from + i, count - i));
    }
  }

  [[gnu::noinline]] void gather(int64_t group, int64_t first) {
    const bool has_band = group == group_ && first / work_.width.out == top_;
    group_ = group;
    first_ = first;
    top_ = first / work_.width.out;
    count_ = min(work_.block_places, places_ - first);
    if (work_.method == Convolution::Method::Pointwise) {
      gather_pixels();
    } else {
      if (!has_band) copy_band();
      for (int64_t done = 0; done < count_; done += kWidth) {
        gather_panel(first + done, min(kWidth, count_ - done),
                     args_.scratch + (done / kWidth * panel_size_));
      }
    }
    if (const int64_t last = (count_ - 1) / kWidth; is_column(last * kWidth)) {
      float* panel = args_.scratch + (last * panel_size_);
      for (int64_t k = 1; k < panel_size_ / kWidth; ++k) panel[k] = panel[k * kWidth];
    }
  }

  /// Multiplies by every panel of the block from its row `k`, and gives each tile to `put`.
  template <int64_t Rows, typename Put>
  WILLRUN_INLINE void multiply(Matrix weights, int64_t k, int64_t depth, Matrix ahead,
                               const Put& put) const {
    Tiles tiles{.left = weights,
                .panel = args_.scratch + (k * kWidth),
                .depth = depth,
                .next_panel = {ahead.data, ahead.data == nullptr ? 0 : 1, 0, ahead.strides.row}};
    int64_t done = 0;
    for (; count_ - done >= kWidth; done += kWidth, tiles.panel += panel_size_)
      put(tile_sums<Rows, 2>(tiles, 0), done, Whole{});
    if (const int64_t rest = count_ - done; rest > kLanes) {
      put(tile_sums<Rows, 2>(tiles, 0), done, Part{rest - kLanes});
    } else if (rest > 0) {
      put(is_column(done) ? column_sums<Rows>(weights, tiles.panel - (k * (kWidth - 1)), depth)
                          : tile_sums<Rows, 1>(tiles, 0),
          done, Part{rest});
    }
  }

  template <int64_t Rows>
  [[gnu::noinline]] void compute_strip(int64_t channel) const {
    const int64_t in_image = (group_ % work_.groups * work_.out_channels) + channel;
    const int64_t plane = (group_ * work_.out_channels) + channel;
    if (is_winograd_) {
      multiply_terms<Rows>(args_.floats(2) + (in_image * depth_ * 9));
      for (int64_t row = 0; row < Rows; ++row) finish_tiles(row, in_image + row, plane + row);
      return;
    }
    std::array<Finisher::Factors, static_cast<size_t>(Rows)> factors;
    for (int64_t next = in_image; auto& each : factors) each = finish_.factors(next++);
    const int64_t offset = (plane * places_) + first_;
    multiply<Rows>({args_.floats(2) + (in_image * depth_), {depth_, 1}}, 0, depth_, {},
                   [&]<int64_t Count>(Vectors<Count> tile, int64_t done, auto last)
                       __attribute__((always_inline)) {
                         finish_.tile<Rows, Count / Rows>(tile, factors.data(), offset + done,
                                                          places_, last);
                       });
    finish_.activate_stored(offset, Rows, count_, places_);
  }

  template <int64_t Rows>
  [[gnu::noinline]] void multiply_terms(const float* weights) const {
    float* terms = args_.scratch + parts_.weights;
    Matrix ahead{weights + (Rows * depth_ * 9), {divide_up(Rows * 9, kTerms), 0}};
    for (int64_t k = 0; k < depth_; k += kDepth) {
      const int64_t depth = min(kDepth, depth_ - k);
      for (int64_t row = 0; row < Rows; ++row)
        transform_weights(weights + (((row * depth_) + k) * 9), depth, terms + (row * kDepth));
      for (int64_t term = 0; term < kTerms; ++term, ahead = ahead.from(depth, 0)) {
        float* out = sums() + (term * term_pitch());
        const auto add = [&]<int64_t Count>(Vectors<Count> tile, int64_t done,
                                            auto /*last*/) __attribute__((always_inline)) {
          constexpr int64_t kWide = Count / Rows;
          const auto at = [&, pitch = pitch_](int64_t i) {
            return out + (i / kWide * pitch) + done + (i % kWide * kLanes);
          };
          if (k > 0) {
            _Pragma("GCC unroll 24") for (int64_t i = 0; i < Count; ++i) tile[i] += load(at(i));
          }
          _Pragma("GCC unroll 24") for (int64_t i = 0; i < Count; ++i) store(at(i), tile[i]);
        };
        multiply<Rows>({terms + (term * kTermWeights), {kDepth, 1}}, (term * (depth_ + 1)) + k,
                       depth, ahead, add);
      }
    }
  }

  [[gnu::noinline]] void finish_tiles(int64_t row, int64_t channel, int64_t plane) const {
    const int64_t height = padded(work_.height) - 2;
    const int64_t width = padded(work_.width) - 2;
    float* results = sums() + (kTerms * term_pitch());
    const bool is_finite =
        transform_sums(sums() + (row * pitch_), term_pitch(), count_, results, 2 * pitch_);
    const Finisher::Factors factors = finish_.factors(channel);
    int64_t x = 2 * (first_ - (top_ * work_.width.out));
    for (int64_t y = 2 * top_, done = 0; done < 2 * count_; y += 2, x = 0) {
      const int64_t count = min((2 * count_) - done, width - x);
      for (int64_t lower = 0; lower < min(2, height - y); ++lower) {
        float* line = results + (lower * 2 * pitch_) + done;
        for (int64_t i = 0; !is_finite && i < count; ++i) {
          if (__builtin_isfinite(line[i]) != 0) continue;
          line[i] =
              plain_sum(work_, image(), args_.floats(2) + (channel * depth_ * 9), y + lower, x + i);
        }
        finish_.row(line, count, factors, (((plane * height) + y + lower) * width) + x);
      }
      done += round_up(count, 2);
    }
  }

  const Convolution& work_;
  KernelArgs args_;
  ConvolutionScratch parts_;
  Finisher finish_;
  bool is_winograd_;
  int64_t places_;
  int64_t depth_;
  int64_t panel_size_;
  int64_t pitch_;  // of the sums
  // The block that the panels hold.
  int64_t group_ = -1;
  int64_t first_ = 0;
  int64_t count_ = 0;
  int64_t top_ = 0;  // the row of its first place
};

inline void run(const Convolution& work, KernelArgs args) {
  const ConvolutionScratch parts = scratch_of(work);
  fill(args.scratch + parts.margin, parts.end - parts.margin, 0);
  if (work.method == Convolution::Method::Depthwise) {
    convolve_depthwise(work, args);
    return;
  }
  ConvolutionRun state(work, args);
  Claims claims(args);
  int64_t block = 0;
  for (int64_t group = 0; group < work.images * work.groups; ++group) {
    for (int64_t place = 0; place < work.height.out * work.width.out; place += work.block_places) {
      const int64_t step = block++ < work.whole_blocks ? work.out_channels : work.block_channels;
      for (int64_t channel = 0; channel < work.out_channels; channel += step)
        if (claims.take())
          state.compute(group, place, channel, min(channel + step, work.out_channels));
    }
  }
}

/// Only for scratch, as it may read up to two vectors past what it needs.
WILLRUN_INLINE Vector load_strided(const float* from, int64_t stride, int64_t count) {
  if (stride == 1) return load(from);
  if (stride == 2) return every_other<0>(load(from), load(from + kLanes), LaneIndices{});
  std::array<float, kLanes> lanes{};
  for (int64_t i = 0; i < min(count, kLanes); ++i) lanes[static_cast<size_t>(i)] = from[i * stride];
  return load(lanes.data());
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
