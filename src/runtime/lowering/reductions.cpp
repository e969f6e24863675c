// Lowers softmax, the norms and the reductions.

#include <algorithm>
#include <limits>

#include "runtime/loop_nest.h"
#include "runtime/lowering/lowering.h"

namespace willrun::runtime {
namespace {

/// In longer sums, ATen's cascade summation has much less rounding error than ours.
constexpr int64_t kLongestSum = int64_t{1} << 16;

/// The loops over the chosen axes, coalesced into one, and the loops over the others.
std::pair<Axis, LoopNest> split_off(const LoopNest& all, const std::vector<bool>& is_chosen) {
  LoopNest chosen;
  LoopNest others;
  for (size_t i = 0; i < all.size(); ++i) (is_chosen[i] ? chosen : others).push_back(all[i]);
  chosen = coalesced(chosen, 1);
  require(chosen.size() <= 1);
  const Axis reduced = chosen.empty() ? Axis{1, {1, 1}} : chosen.front();
  require(reduced.size <= kLongestSum);
  return {reduced, coalesced(others, 1)};
}

void normalise(LoweringContext& context, Normalise work, const std::vector<bool>& is_in_row,
               std::vector<size_t> operands) {
  const Value in = context.value(context.floats(0));
  context.require_faster(Family::Elementwise, in.count());
  const auto [row, rows] =
      split_off(broadcast_loops(in.sizes, {context.value(context.float_result()), in}), is_in_row);
  require(row.strides[0] == 1 && row.strides[1] == 1);
  work.rows = rows;
  work.length = row.size;
  operands.insert(operands.begin(), context.floats(0));
  context.emit(std::move(work), context.result(), std::move(operands), in.count());
}

void softmax(LoweringContext& context, Normalise::Kind kind) {
  std::vector<bool> is_in_row(context.value(context.floats(0)).rank());
  is_in_row[LoweringContext::axis(context.get<int64_t>(1), is_in_row.size())] = true;
  normalise(context, {kind}, is_in_row, {});
}

void norm(LoweringContext& context, Normalise::Kind kind) {
  const bool is_layer = kind == Normalise::Kind::Layer;
  const size_t epsilon = is_layer ? 4 : 3;
  std::vector<bool> is_in_row(context.value(context.floats(0)).rank());
  const Dims shape = context.get<Dims>(1);
  std::fill_n(is_in_row.rbegin(), shape.size(), true);
  // The weight's elements must come in the order of the row's.
  require(shape.size() == 1 || context.value(context.floats(0)).is_contiguous());
  const Normalise work{.kind = kind,
                       .epsilon = context.has(epsilon) ? static_cast<float>(context.number(epsilon))
                                                       : std::numeric_limits<float>::epsilon(),
                       .has_weight = context.has(2),
                       .has_bias = is_layer && context.has(3)};
  std::vector<size_t> operands;
  if (work.has_weight) operands.push_back(context.contiguous_floats(2));
  if (work.has_bias) operands.push_back(context.contiguous_floats(3));
  normalise(context, work, is_in_row, std::move(operands));
}

/// `axes` is the argument that lists them. None, or an empty list, means all.
void reduce(LoweringContext& context, Reduce::Kind kind, size_t axes) {
  const Value in = context.value(context.floats(0));
  const Dims named = context.is<Dims>(axes) ? context.get<Dims>(axes) : Dims{};
  require(!context.is<int64_t>(axes));
  std::vector<bool> is_reduced(in.rank(), named.empty());
  for (const int64_t axis : named) is_reduced[LoweringContext::axis(axis, in.rank())] = true;
  Value out = context.value(context.float_result());
  const bool keeps_axes = out.rank() == in.rank();
  for (size_t i = 0; i < in.rank() && !keeps_axes; ++i) {
    if (!is_reduced[i]) continue;
    out.sizes.insert(out.sizes.begin() + static_cast<ptrdiff_t>(i), 1);
    out.strides.insert(out.strides.begin() + static_cast<ptrdiff_t>(i), 0);
  }
  auto [reduced, outer] = split_off(broadcast_loops(in.sizes, {out, in}), is_reduced);
  const Axis columns = take_innermost(outer);
  require(reduced.strides[1] == 1 || columns.size == 1 ||
          (columns.strides[0] == 1 && columns.strides[1] == 1));
  // Threads share contiguous rows, as they do a norm's.
  const bool has_rows = reduced.strides[1] == 1 && in.count() >= 16 * reduced.size;
  context.require_faster(has_rows ? Family::Elementwise : Family::Serial, in.count());
  context.emit(Reduce{kind, std::move(outer), columns, reduced}, context.result(),
               {context.floats(0)}, in.count());
}

}  // namespace

void lower_reductions(LoweringContext& context) {
  using enum Reduce::Kind;
  const std::string_view name = context.full_name();
  if (name == "_softmax") softmax(context, Normalise::Kind::Softmax);
  if (name == "_log_softmax") softmax(context, Normalise::Kind::LogSoftmax);
  if (name == "layer_norm") norm(context, Normalise::Kind::Layer);
  if (name == "rms_norm") norm(context, Normalise::Kind::Rms);
  if (name == "sum" || name == "sum.dim_IntList") reduce(context, Sum, 1);
  if (name == "mean" || name == "mean.dim") reduce(context, Mean, 1);
  if (name == "max" || name == "amax") reduce(context, Max, 1);
  if (name == "min" || name == "amin") reduce(context, Min, 1);
  if (name == "linalg_vector_norm" && context.number(1) == 2) reduce(context, Norm, 2);
}

}  // namespace willrun::runtime
