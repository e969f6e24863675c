#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/lowering/site.h"
#include "runtime/nest.h"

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
};

/// Cycles for one vector of a panel of `matrix`.
double cost_to_pack(const Matrices& matrix, double lanes) {
  if (matrix.has_contiguous_rows()) return 1.5;
  return matrix.transposed().has_contiguous_rows() ? 3.5 : 2 * lanes;
}

/// The cheapest form, by a count of cycles where two multiplications start in each.
Product::Form choose_form(const Matrices& left, const Matrices& right, int64_t lane_count,
                          bool can_pack_once) {
  using enum Product::Form;
  const auto lanes = static_cast<double>(lane_count);
  const auto rows = static_cast<double>(left.rows);
  const auto columns = static_cast<double>(right.columns);
  const auto depth = static_cast<double>(left.columns);
  const auto vectors = [&](double count) { return std::ceil(count / lanes); };
  const auto tiles = [&](const Matrices& in_place, double across, double each) {
    // A narrow or short tile waits for its own loads and sums.
    const double narrow = lane_count > 8 ? 1 : .7;
    const bool misses_the_cache =
        !in_place.has_contiguous_rows() && in_place.rows * in_place.columns > 8192;
    const double step = (across > lanes ? .53 : narrow) * (misses_the_cache ? 2 : 1);
    return vectors(across) * std::max(static_cast<double>(in_place.rows), 4.) *
           ((depth * step) + each);
  };
  std::vector<std::pair<double, Product::Form>> costs = {
      {tiles(left, columns, 2) + (vectors(columns) * depth * cost_to_pack(right, lanes)), Panels},
      {tiles(right.transposed(), rows, 5) +
           (vectors(rows) * depth * cost_to_pack(left.transposed(), lanes)),
       Turned}};
  if (can_pack_once) costs.emplace_back(tiles(left, columns, 2), Packed);
  if (right.has_contiguous_rows())
    costs.emplace_back(rows * vectors(columns) * depth * (columns >= 4 * lanes ? 1.2 : 4), Rows);
  if (left.has_contiguous_rows() && right.transposed().has_contiguous_rows())
    costs.emplace_back(rows * columns * ((vectors(depth) * .6) + (rows == 1 ? 1.5 : 3)), Dots);
  return std::ranges::min(costs).second;
}

Product describe(const Matrices& out, const Matrices& left, const Matrices& right, int64_t lanes,
                 bool can_pack_once = false) {
  require(out.has_contiguous_rows());
  Product product{.form = choose_form(left, right, lanes, can_pack_once),
                  .rows = left.rows,
                  .columns = right.columns,
                  .depth = left.columns,
                  .out_pitch = out.strides.row,
                  .left = left.strides,
                  .right = right.strides};
  if (right.columns == 1) product.right.column = 1;
  if (left.rows == 1) product.left.row = 1;
  return product;
}

/// A vector counts as one column.
Matrices as_matrices(Value value) {
  if (value.rank() == 1) {
    value.sizes.push_back(1);
    value.strides.push_back(1);
  }
  return Matrices(std::move(value));
}

void multiply(Site& site, bool has_bias) {
  require(!site.is_inplace() && (!has_bias || (site.number(3) == 1 && site.number(4) == 1)));
  std::vector<size_t> reads = {site.floats(has_bias ? 1 : 0), site.floats(has_bias ? 2 : 1)};
  const Value result = site.value(site.float_result());
  const Matrices out = as_matrices(result);
  const Matrices left(site.value(reads[0]));
  const Matrices right = as_matrices(site.value(reads[1]));
  const int64_t work = result.count() * left.columns;
  const bool is_small = right.rows * right.columns <= int64_t{128} * 128;
  const bool runs_along_depth = right.transposed().has_contiguous_rows();
  // Large weights stream from memory faster as they are than as panels.
  const bool can_pack_once = site.buffer(reads[1]).origin == Origin::Frozen &&
                             right.batch.rank() == 0 && (is_small || !runs_along_depth);
  const bool is_in_order = can_pack_once || runs_along_depth;
  if (is_in_order ? is_small || left.rows <= most_linear_rows(site.lanes())
                  : left.rows == 1 && right.has_contiguous_rows()) {
    site.require_faster(Family::Linear, work);
  } else {
    site.require_faster(Family::Product, work, out.batch.count());
  }

  Product product = describe(out, left, right, site.lanes(), can_pack_once);
  std::vector<Value> batches = {out.batch, left.batch, right.batch};
  if (has_bias) {
    reads.push_back(site.floats(0));
    Value spread = result;
    const Nest axes = broadcast_nest(result.sizes, {site.value(reads[2])});
    std::ranges::transform(axes, spread.strides.begin(),
                           [](const Axis& axis) { return axis.strides[0]; });
    const Matrices bias = as_matrices(std::move(spread));
    require(bias.strides.column <= 1);
    product.has_bias = true;
    product.bias = bias.strides;
    batches.push_back(bias.batch);
  }
  product.batch = simplified(broadcast_nest(out.batch.sizes, batches));
  if (product.form == Product::Form::Packed) {
    const size_t panels = site.add_temporary(
        {round_up(product.depth, kMostLanes) * round_up(product.columns, 2 * site.lanes())});
    site.emit(Pack{product.depth, product.columns, product.right}, panels, {reads[1]}, 0);
    reads[1] = panels;
  }
  site.emit(std::move(product), site.result(), std::move(reads), work);
}

/// Splits the heads into groups that share one key and one value.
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

void attend(Site& site) {
  std::vector<size_t> reads = {site.floats(0), site.floats(1), site.floats(2)};
  const Matrices out(site.value(site.float_result()));
  const Matrices query(site.value(reads[0]));
  const Matrices key(site.value(reads[1]));
  const Matrices value(site.value(reads[2]));
  const int64_t work = out.batch.count() * query.rows * key.rows * (key.columns + value.columns);
  site.require_faster(Family::Attention, work);
  constexpr int64_t kMostScores = int64_t{1} << 17;  // of one head, which must stay in the cache
  require(site.number(4) == 0 && query.rows * key.rows <= kMostScores);

  // With other ranks ATen adds the causal mask, so that a masked NaN shows.
  require(site.number(5) == 0 || out.batch.rank() == 2);

  const Matrices scores({0, 0, {query.rows, key.rows}, {round_up(key.rows, kMostLanes), 1}});
  const double scale =
      site.has(6) ? site.number(6) : 1 / std::sqrt(static_cast<double>(query.columns));
  Attention attention{
      .scores = describe(scores, query, key.transposed(), site.lanes()),
      .blend = describe(out, scores, value, site.lanes()),
      .scale = static_cast<float>(scale),
      .mask = site.number(5) != 0 ? Attention::Mask::Causal : Attention::Mask::None};
  std::vector<Value> batches = {out.batch, query.batch, key.batch, value.batch};
  if (site.has(3)) {
    const bool is_bool = site.buffer(site.tensor(3)).dtype == "bool";
    reads.push_back(is_bool ? site.tensor(3) : site.floats(3));
    const Matrices mask(site.value(reads.back()));
    require(attention.mask == Attention::Mask::None && mask.columns == key.rows &&
            mask.has_contiguous_rows());
    attention.mask = is_bool ? Attention::Mask::Kept : Attention::Mask::Added;
    attention.mask_pitch = mask.rows == 1 ? 0 : mask.strides.row;
    batches.push_back(mask.batch);
  }
  if (site.number(7) != 0) {
    require(key.batch.rank() > 0 && key.batch.sizes == value.batch.sizes);
    group_heads(batches, key.batch.sizes.back());
  }
  attention.heads = simplified(broadcast_nest(batches.front().sizes, batches));
  site.emit(std::move(attention), site.result(), std::move(reads), work);
}

}  // namespace

void lower_products(Site& site) {
  const std::string_view name = site.full_name();
  if (name == "mm" || name == "bmm" || name == "mv") multiply(site, false);
  if (name == "addmm" || name == "baddbmm" || name == "addmv") multiply(site, true);
  if (name == "scaled_dot_product_attention") attend(site);
}

}  // namespace willrun::runtime
