#include <algorithm>
#include <limits>

#include "runtime/lowering/site.h"
#include "runtime/nest.h"

namespace willrun::runtime {
namespace {

/// Past this, ATen's sums in a tree round much less than ours.
constexpr int64_t kLongestSum = int64_t{1} << 16;

/// The loops over the given axes, joined into one, and the loops over the others.
std::pair<Axis, Nest> split_off(const Nest& all, const std::vector<bool>& is_chosen) {
  Nest chosen;
  Nest others;
  for (size_t i = 0; i < all.size(); ++i) (is_chosen[i] ? chosen : others).push_back(all[i]);
  chosen = simplified(chosen, 1);
  require(chosen.size() <= 1);
  const Axis along = chosen.empty() ? Axis{1, {1, 1}} : chosen.front();
  require(along.size <= kLongestSum);
  return {along, simplified(others, 1)};
}

void normalise(Site& site, Normalise work, const std::vector<bool>& is_in_row,
               std::vector<size_t> factors) {
  const Value in = site.value(site.floats(0));
  site.require_faster(Family::Elements, in.count());
  const auto [row, rows] =
      split_off(broadcast_nest(in.sizes, {site.value(site.float_result()), in}), is_in_row);
  require(row.strides[0] == 1 && row.strides[1] == 1);
  work.rows = rows;
  work.length = row.size;
  factors.insert(factors.begin(), site.floats(0));
  site.emit(std::move(work), site.result(), std::move(factors), in.count());
}

void softmax(Site& site, Normalise::Kind kind) {
  std::vector<bool> is_in_row(site.value(site.floats(0)).rank());
  is_in_row[Site::axis(site.get<int64_t>(1), is_in_row.size())] = true;
  normalise(site, {kind}, is_in_row, {});
}

void norm(Site& site, Normalise::Kind kind) {
  const bool is_layer = kind == Normalise::Kind::Layer;
  const size_t epsilon = is_layer ? 4 : 3;
  std::vector<bool> is_in_row(site.value(site.floats(0)).rank());
  const Dims shape = site.get<Dims>(1);
  std::fill_n(is_in_row.rbegin(), shape.size(), true);
  // The weight's elements must come in the order of the row's.
  require(shape.size() == 1 || site.value(site.floats(0)).is_contiguous());
  const Normalise work{.kind = kind,
                       .epsilon = site.has(epsilon) ? static_cast<float>(site.number(epsilon))
                                                    : std::numeric_limits<float>::epsilon(),
                       .has_weight = site.has(2),
                       .has_bias = is_layer && site.has(3)};
  std::vector<size_t> factors;
  if (work.has_weight) factors.push_back(site.contiguous_floats(2));
  if (work.has_bias) factors.push_back(site.contiguous_floats(3));
  normalise(site, work, is_in_row, std::move(factors));
}

/// `axes` is the argument that lists them. None, or an empty list, means all.
void reduce(Site& site, Reduce::Kind kind, size_t axes) {
  const Value in = site.value(site.floats(0));
  site.require_faster(Family::Elements, in.count());
  const Dims named = site.is<Dims>(axes) ? site.get<Dims>(axes) : Dims{};
  require(!site.is<int64_t>(axes));
  std::vector<bool> is_reduced(in.rank(), named.empty());
  for (const int64_t axis : named) is_reduced[Site::axis(axis, in.rank())] = true;
  Value out = site.value(site.float_result());
  const bool keeps_axes = out.rank() == in.rank();
  for (size_t i = 0; i < in.rank() && !keeps_axes; ++i) {
    if (!is_reduced[i]) continue;
    out.sizes.insert(out.sizes.begin() + static_cast<ptrdiff_t>(i), 1);
    out.strides.insert(out.strides.begin() + static_cast<ptrdiff_t>(i), 0);
  }
  auto [along, outer] = split_off(broadcast_nest(in.sizes, {out, in}), is_reduced);
  const Axis columns = take_innermost(outer);
  require(along.strides[1] == 1 || columns.size == 1 ||
          (columns.strides[0] == 1 && columns.strides[1] == 1));
  site.emit(Reduce{kind, std::move(outer), columns, along}, site.result(), {site.floats(0)},
            in.count());
}

}  // namespace

void lower_rows(Site& site) {
  using enum Reduce::Kind;
  const std::string_view name = site.full_name();
  if (name == "_softmax") softmax(site, Normalise::Kind::Softmax);
  if (name == "_log_softmax") softmax(site, Normalise::Kind::LogSoftmax);
  if (name == "layer_norm") norm(site, Normalise::Kind::Layer);
  if (name == "rms_norm") norm(site, Normalise::Kind::RootMeanSquare);
  if (name == "sum" || name == "sum.dim_IntList") reduce(site, Sum, 1);
  if (name == "mean" || name == "mean.dim") reduce(site, Mean, 1);
  if (name == "max" || name == "amax") reduce(site, Largest, 1);
  if (name == "min" || name == "amin") reduce(site, Smallest, 1);
  if (name == "linalg_vector_norm" && site.number(1) == 2) reduce(site, Norm, 2);
}

}  // namespace willrun::runtime
