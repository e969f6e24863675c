// A large result is computed in blocks, for two reasons. What a block reads again and again must
// stay in the cache, and blocks are what threads share. No sum is ever split between blocks, so
// threads need no locks and a plan gives the same bits in every run.
//
// A kernel runs on one thread or on all of PyTorch's, as GNU OpenMP ends the threads that a smaller
// team leaves out.

#include "runtime/blocking.h"

#include <algorithm>

namespace willrun::runtime {
namespace {

// The least work that is worth waking other threads for.
constexpr int64_t kSharedElements = int64_t{1} << 16;
constexpr int64_t kSharedProducts = int64_t{1} << 20;
constexpr int64_t kSharedWeights = int64_t{1} << 17;  // with few rows, reading them takes the time

constexpr int64_t kCachedFloats = int64_t{1} << 18;
constexpr int64_t kCachedPatches = int64_t{1} << 15;
constexpr int64_t kCachedScores = int64_t{1} << 16;

/// One side of a result, cut into nearly equal blocks of whole units.
struct Side {
  int64_t size;
  int64_t unit;
  int64_t parts = 1;

  [[nodiscard]] int64_t block() const {
    return std::min(size, round_up(divide_up(size, parts), unit));
  }
  [[nodiscard]] int64_t count() const { return divide_up(size, block()); }
  [[nodiscard]] bool can_be_cut() const { return block() > unit; }
};

/// Cuts the longer side until there are enough blocks. Square ones read the least for their size.
void cut(Side& rows, Side& columns, int64_t wanted) {
  while (rows.count() * columns.count() < wanted && (rows.can_be_cut() || columns.can_be_cut())) {
    const bool cuts_rows =
        rows.can_be_cut() && (!columns.can_be_cut() || rows.block() > columns.block());
    (cuts_rows ? rows : columns).parts *= 2;
  }
}

/// Makes the band high enough for so many rows of the result.
void lay_out_band(Convolution& work, int64_t rows) {
  const Window& height = work.height;
  const Window& width = work.width;
  work.band_height = ((rows - 1) * height.stride) + ((height.size - 1) * height.dilation) + 1;
  for (int64_t y = 0; y < height.size; ++y) {
    for (int64_t x = 0; x < width.size; ++x) {
      const int64_t column = (x * width.dilation) - width.padding;
      const int64_t phase = ((column % width.stride) + width.stride) % width.stride;
      work.taps.push_back((y * height.dilation * band_pitch(work)) + (phase * work.phase_width) +
                          ((column - phase) / width.stride));
    }
  }
}

/// Each call gives the number of threads to run on.
struct Blocking {
  int64_t work;
  int64_t threads;
  int64_t lanes;

  [[nodiscard]] int64_t threads_if(bool is_large) const { return is_large ? threads : 1; }

  /// With a few blocks for each thread, they finish at about the same time.
  static int64_t blocks_for(int64_t team) { return team == 1 ? 1 : 4 * team; }

  int64_t operator()(Gemm& gemm) const {
    using enum Gemm::Strategy;
    const int64_t team =
        threads_if(work >= kSharedProducts || gemm.depth * gemm.columns >= kSharedWeights);
    const bool is_transposed = gemm.strategy == Transposed;
    Side rows{gemm.rows, is_transposed ? 2 * lanes : 12};
    Side columns{gemm.columns, is_transposed ? kTransposedRows : 2 * lanes};
    // The operand that is not packed is read once for each panel. Each cut in it packs the other
    // one again, which a few hundred rows pay for.
    Side& in_place = is_transposed ? columns : rows;
    in_place.parts = divide_up(in_place.size, std::max<int64_t>(kCachedFloats / gemm.depth, 384));
    const int64_t matrices = work / (gemm.rows * gemm.columns * gemm.depth);
    // Axpy streams best along long rows.
    cut(rows, columns, divide_up(gemm.strategy == Axpy ? team : blocks_for(team), matrices));
    gemm.block_rows = rows.block();
    gemm.block_columns = columns.block();
    return team;
  }

  int64_t operator()(Attention& attention) const {
    const Gemm& scores = attention.scores;
    const int64_t team = threads_if(work >= kSharedProducts / 4);  // its softmax counts too
    const int64_t heads =
        work / (scores.rows * scores.columns * (scores.depth + attention.output.columns));
    const Side queries{
        scores.rows, 96,
        std::max(divide_up(scores.rows * scores.columns, kCachedScores), divide_up(team, heads))};
    attention.block_queries = queries.block();
    return team;
  }

  int64_t operator()(Convolution& convolution) const {
    const Window& height = convolution.height;
    const Window& width = convolution.width;
    if (convolution.method == Convolution::Method::Depthwise) {
      convolution.block_places = height.out * width.out;
      // Tiles are a multiple of four rows high.
      lay_out_band(convolution, height.out < 4 ? height.out : round_up(height.out, 4));
      return threads_if(work >= kSharedProducts / 4);
    }
    const int64_t team = threads_if(work >= kSharedProducts);
    const int64_t depth = convolution.in_channels * height.size * width.size;
    const int64_t images = convolution.images * convolution.groups;
    Side places{height.out * width.out, 2 * lanes};
    // Each block reads all the weights, which a few panels pay for.
    const int64_t fewest = std::clamp<int64_t>(kCachedFloats / depth, places.unit, 64);
    places.parts = divide_up(places.size, std::clamp<int64_t>(kCachedPatches / depth, fewest, 256));
    // Threads that share a block each gather its patches, so that is for where weights are larger.
    if (places.size > convolution.out_channels)
      places.parts = std::max(places.parts, divide_up(blocks_for(team), images));
    convolution.block_places = places.block();
    convolution.whole_blocks = (images * places.count()) - (team - 1);
    convolution.block_channels =
        Side{convolution.out_channels, Convolution::kStrip, 4 * blocks_for(team)}.block();
    if (convolution.method != Convolution::Method::Pointwise)
      lay_out_band(convolution, std::min(height.out, divide_up(places.block() - 1, width.out) + 1));
    return team;
  }

  int64_t operator()(Elementwise& /*work*/) const {
    return threads_if(work >= 2 * kSharedElements);
  }
  int64_t operator()(Normalise& /*work*/) const { return threads_if(work >= kSharedElements / 2); }
  int64_t operator()(Reduce& reduce) const {
    return threads_if(work >= kSharedElements && reduce.reduced.strides[1] == 1 &&
                      work >= threads * reduce.reduced.size);
  }
  int64_t operator()(Pool& pool) const {
    return threads_if(work >= kSharedElements && pool.planes >= threads);
  }
  int64_t operator()(auto& /*work*/) const { return 1; }
};

}  // namespace

void divide_into_blocks(Step& step, int64_t threads, int64_t lanes) {
  if (step.kernel) step.threads = std::visit(Blocking{step.work, threads, lanes}, *step.kernel);
}

}  // namespace willrun::runtime
