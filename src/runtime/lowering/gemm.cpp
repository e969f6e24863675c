// Lowers matrix multiplications and attention. kernels/simd/gemm.h explains the strategies.

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/loop_nest.h"
#include "runtime/lowering/lowering.h"

namespace willrun::runtime {
namespace {

/// A batch of matrices.
struct Matrices {
  Value batch;
  int64_t rows = 0;
  int64_t columns = 0;
  Strides strides;

  explicit Matrices(Value value) : batch(std::move(value)) {
    require(batch.rank() >= 2);
    for (auto [size, stride] :
         {std::pair(&columns, &strides.column), std::pair(&rows, &strides.row)}) {
      *size = batch.sizes.back();
      *stride = batch.strides.back();
      batch.sizes.pop_back();
      batch.strides.pop_back();
    }
  }

  [[nodiscard]] Matrices transposed() const {
    Matrices other = *this;
    std::swap(other.rows, other.columns);
    std::swap(other.strides.row, other.strides.column);
    return other;
  }
  [[nodiscard]] bool has_contiguous_rows() const { return columns == 1 || strides.column == 1; }
  [[nodiscard]] bool is_small() const { return rows * columns <= int64_t{128} * 128; }
};

/// The cycles that it takes to pack one vector of `matrix` into a panel.
double cost_to_pack(const Matrices& matrix, double lanes) {
  if (matrix.has_contiguous_rows()) return 1.5;
  return matrix.transposed().has_contiguous_rows() ? 3.5 : 2 * lanes;
}

/// The cheapest strategy, by an estimate of cycles on a CPU that starts two multiplications in
/// each.
Gemm::Strategy choose_strategy(const Matrices& left, const Matrices& right, int64_t lane_count,
                               bool may_prepack) {
  using enum Gemm::Strategy;
  const auto lanes = static_cast<double>(lane_count);
  const auto rows = static_cast<double>(left.rows);
  const auto columns = static_cast<double>(right.columns);
  const auto depth = static_cast<double>(left.columns);
  const auto vectors = [&](double count) { return std::ceil(count / lanes); };
  const auto tiles = [&](const Matrices& in_place, double width, double each) {
    // A narrow or short tile has too few independent sums to hide their latency.
    const double narrow = lane_count > 8 ? 1 : .7;
    const bool misses_the_cache =
        !in_place.has_contiguous_rows() && in_place.rows * in_place.columns > 8192;
    const double steps =
        (1.06 * std::floor(vectors(width) / 2)) + (narrow * std::fmod(vectors(width), 2));
    return std::max(static_cast<double>(in_place.rows), 4.) *
           ((depth * steps * (misses_the_cache ? 2 : 1)) + (vectors(width) * each));
  };
  std::vector<std::pair<double, Gemm::Strategy>> costs = {
      {tiles(left, columns, 2) + (vectors(columns) * depth * cost_to_pack(right, lanes)), Panels},
      {tiles(right.transposed(), rows, 5) +
           (vectors(rows) * depth * cost_to_pack(left.transposed(), lanes)),
       Transposed}};
  if (may_prepack) costs.emplace_back(tiles(left, columns, 2), Prepacked);
  if (right.has_contiguous_rows())
    costs.emplace_back(rows * vectors(columns) * depth * (columns >= 4 * lanes ? 1.2 : 4), Axpy);
  if (left.has_contiguous_rows() && right.transposed().has_contiguous_rows())
    costs.emplace_back(rows * columns * ((vectors(depth) * .6) + (rows == 1 ? 1.5 : 3)), Dot);
  return std::ranges::min(costs).second;
}

Gemm describe(const Matrices& out, const Matrices& left, const Matrices& right, int64_t lanes,
              bool may_prepack = false) {
  require(out.has_contiguous_rows());
  Gemm gemm{.strategy = choose_strategy(left, right, lanes, may_prepack),
            .rows = left.rows,
            .columns = right.columns,
            .depth = left.columns,
            .out_pitch = out.strides.row,
            .left = left.strides,
            .right = right.strides};
  if (right.columns == 1) gemm.right.column = 1;
  if (left.rows == 1) gemm.left.row = 1;
  return gemm;
}

/// A vector counts as one column.
Matrices as_matrices(Value value) {
  if (value.rank() == 1) {
    value.sizes.push_back(1);
    value.strides.push_back(1);
  }
  return Matrices(std::move(value));
}

bool can_pack_once(const LoweringContext& context, size_t value) {
  const Matrices right = as_matrices(context.value(value));
  // Large weights stream from memory faster as they are than as panels.
  return context.buffer(value).origin == Origin::Frozen && right.batch.rank() == 0 &&
         (right.is_small() || !right.transposed().has_contiguous_rows());
}

void pack_if_needed(LoweringContext& context, const Gemm& gemm, size_t& right) {
  if (gemm.strategy != Gemm::Strategy::Prepacked) return;
  const size_t panels = context.add_temporary(
      {round_up(gemm.depth, kMostLanes) * round_up(gemm.columns, 2 * context.lanes())});
  context.emit(Pack{gemm.depth, gemm.columns, gemm.right}, panels, {right}, 0);
  right = panels;
}

void multiply(LoweringContext& context, bool has_bias) {
  require(!context.is_inplace() &&
          (!has_bias || (context.number(3) == 1 && context.number(4) == 1)));
  std::vector<size_t> reads = {context.floats(has_bias ? 1 : 0), context.floats(has_bias ? 2 : 1)};
  const Value result = context.value(context.float_result());
  const Matrices out = as_matrices(result);
  const Matrices left(context.value(reads[0]));
  const Matrices right = as_matrices(context.value(reads[1]));
  const int64_t work = result.count() * left.columns;
  const bool is_in_order =
      can_pack_once(context, reads[1]) || right.transposed().has_contiguous_rows();
  if (is_in_order ? right.is_small() || left.rows <= most_linear_rows(context.lanes())
                  : left.rows == 1 && right.has_contiguous_rows()) {
    context.require_faster(Family::Linear, work);
  } else {
    if (left.columns > kDeepestPanel) context.require_small(Family::Gemm, work);
    context.require_faster(Family::Gemm, work, out.batch.count());
  }

  if (has_bias) reads.push_back(context.floats(0));
  emit_gemm(context, context.result(), std::move(reads));
}

/// For grouped-query attention: splits the heads into groups that share one key and one value.
void group_heads(std::vector<Value>& batches, int64_t groups) {
  for (Value& batch : batches) {
    if (batch.rank() == 0) continue;
    const int64_t members = std::max<int64_t>(batch.sizes.back() / groups, 1);
    const int64_t stride = batch.strides.back();
    batch.sizes.back() /= members;
    batch.strides.back() *= members;
    batch.sizes.push_back(members);
    batch.strides.push_back(stride);
  }
}

void attend(LoweringContext& context) {
  std::vector<size_t> reads = {context.floats(0), context.floats(1), context.floats(2)};
  const Matrices out(context.value(context.float_result()));
  const Matrices query(context.value(reads[0]));
  const Matrices key(context.value(reads[1]));
  const Matrices value(context.value(reads[2]));
  const int64_t work = out.batch.count() * query.rows * key.rows * (key.columns + value.columns);
  context.require_faster(Family::Attention, work);
  // Past these, ATen gains by taking the keys in blocks too, and by skipping the masked ones.
  const bool is_short = query.rows * key.rows <= int64_t{1} << 17;
  require(context.number(4) == 0 && (is_short || (key.rows <= 1024 && context.number(5) == 0)));

  // With other ranks ATen adds the causal mask, so that a masked NaN shows.
  require(context.number(5) == 0 || out.batch.rank() == 2);

  const Matrices scores({0, 0, {query.rows, key.rows}, {round_up(key.rows, kMostLanes), 1}});
  const double scale =
      context.has(6) ? context.number(6) : 1 / std::sqrt(static_cast<double>(query.columns));
  Attention attention{.scores = describe(scores, query, key.transposed(), context.lanes()),
                      .output = describe(out, scores, value, context.lanes()),
                      .scale = static_cast<float>(scale),
                      .mask = {context.number(5) != 0 ? Mask::Kind::Causal : Mask::Kind::None}};
  std::vector<Value> batches = {out.batch, query.batch, key.batch, value.batch};
  if (context.has(3)) {
    const bool is_bool = context.buffer(context.tensor(3)).dtype == "bool";
    reads.push_back(is_bool ? context.tensor(3) : context.floats(3));
    const Matrices mask(context.value(reads.back()));
    require(attention.mask.kind == Mask::Kind::None && mask.columns == key.rows &&
            mask.has_contiguous_rows());
    attention.mask = {is_bool ? Mask::Kind::Boolean : Mask::Kind::Additive,
                      mask.rows == 1 ? 0 : mask.strides.row, context.value(reads.back()).extent()};
    batches.push_back(mask.batch);
  }
  if (context.number(7) != 0) {
    require(key.batch.rank() > 0 && key.batch.sizes == value.batch.sizes);
    group_heads(batches, key.batch.sizes.back());
  }
  attention.heads = coalesced(broadcast_loops(batches.front().sizes, batches));
  context.emit(std::move(attention), context.result(), std::move(reads), work);
}

}  // namespace

void emit_gemm(LoweringContext& context, size_t written, std::vector<size_t> reads) {
  const Value result = context.value(written);
  const Matrices out = as_matrices(result);
  const Matrices left(context.value(reads[0]));
  const Matrices right = as_matrices(context.value(reads[1]));
  Gemm gemm = describe(out, left, right, context.lanes(), can_pack_once(context, reads[1]));
  std::vector<Value> batches = {out.batch, left.batch, right.batch};
  if (reads.size() > 2) {
    Value spread = result;
    const LoopNest axes = broadcast_loops(result.sizes, {context.value(reads[2])});
    std::ranges::transform(axes, spread.strides.begin(),
                           [](const Axis& axis) { return axis.strides[0]; });
    const Matrices bias = as_matrices(std::move(spread));
    require(bias.strides.column <= 1);
    gemm.has_bias = true;
    gemm.bias = bias.strides;
    batches.push_back(bias.batch);
  }
  gemm.batch = coalesced(broadcast_loops(out.batch.sizes, batches));
  pack_if_needed(context, gemm, reads[1]);
  context.emit(std::move(gemm), written, std::move(reads), result.count() * left.columns);
}

Gemm describe_repeated(LoweringContext& context, const Value& out, const Value& left, size_t& right,
                       int64_t repeats) {
  Gemm gemm = describe(Matrices(out), Matrices(left), Matrices(context.value(right)),
                       context.lanes(), repeats >= 4);
  pack_if_needed(context, gemm, right);
  return gemm;
}

void lower_gemm(LoweringContext& context) {
  const std::string_view name = context.full_name();
  if (name == "mm" || name == "bmm" || name == "mv") multiply(context, false);
  if (name == "addmm" || name == "baddbmm" || name == "addmv") multiply(context, true);
  if (name == "scaled_dot_product_attention") attend(context);
}

}  // namespace willrun::runtime
