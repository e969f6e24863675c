// Lowers nn.LSTM. In each layer and direction, one GEMM multiplies the inputs of all the steps by
// their weights, and one kernel then walks through the steps.

#include <span>

#include "runtime/lowering/lowering.h"

namespace willrun::runtime {
namespace {

/// The steps run on one thread, so with more of them ATen gets the layers whose steps are large.
constexpr int64_t kLargestStep = int64_t{1} << 19;

Value swap_first_axes(Value value) {
  std::swap(value.sizes[0], value.sizes[1]);
  std::swap(value.strides[0], value.strides[1]);
  return value;
}

struct Direction {
  size_t in;  // as the next, by step, sequence and feature
  size_t out;
  std::span<const Tensor> weights;  // of the input and of the hidden state, then their biases
  int64_t index;                    // among the states
  bool is_reversed;
};

/// Gives the products of the input and its weights, by step, sequence and gate.
size_t multiply_inputs(LoweringContext& context, const Direction& direction) {
  Value in = context.value(direction.in);
  const Value weights = swap_first_axes(context.value(direction.weights[0].value));
  const size_t products = context.add_temporary({in.sizes[0], in.sizes[1], weights.sizes[1]});
  Value out = context.value(products);
  if (in.sizes[1] > 1 && in.strides[0] == in.sizes[1] * in.strides[1]) {
    for (Value* each : {&in, &out}) {
      each->sizes = {each->sizes[0] * each->sizes[1], each->sizes[2]};
      each->strides.erase(each->strides.begin());
    }
  } else {  // a matrix for each sequence
    in = swap_first_axes(in);
    out = swap_first_axes(out);
  }
  std::vector<size_t> reads = {context.add_value(in), context.add_value(weights)};
  if (direction.weights.size() > 2) reads.push_back(direction.weights[2].value);
  emit_gemm(context, context.add_value(out), std::move(reads));
  return products;
}

void lower_direction(LoweringContext& context, const Direction& direction) {
  const Value out = context.value(direction.out);
  const int64_t steps = out.sizes[0];
  const int64_t batch = out.sizes[1];
  const int64_t width = out.sizes[2];
  const auto state = [&](size_t id) {
    const Value all = context.value(id);
    require(all.is_contiguous());
    return context.add_value(
        {all.buffer, all.offset + (direction.index * batch * width), {batch, width}, {width, 1}});
  };
  const auto& first = context.get<std::vector<Tensor>>(1);
  const size_t hidden = state(context.results()[1]);
  const size_t products = multiply_inputs(context, direction);
  size_t weights = context.add_value(swap_first_axes(context.value(direction.weights[1].value)));
  const Lstm work{.gates = describe_repeated(context, {0, 0, {batch, 4 * width}, {4 * width, 1}},
                                             context.value(hidden), weights, steps),
                  .steps = steps,
                  .out_step = out.strides[0],
                  .out_pitch = out.strides[1],
                  .is_reversed = direction.is_reversed,
                  .has_bias = direction.weights.size() > 2};
  std::vector<size_t> reads = {products, state(first[0].value), state(first[1].value), weights};
  if (work.has_bias) reads.push_back(direction.weights[3].value);
  context.emit(work, direction.out, std::move(reads), out.count() * 4 * width);
  context.also_write(hidden);
  context.also_write(state(context.results()[2]));
}

/// ATen does not check every shape that it is given, and a projection changes some.
void require_shapes(const LoweringContext& context, const Value& in, int64_t directions,
                    size_t each) {
  const int64_t states = context.get<int64_t>(4) * directions;
  const int64_t width = context.value(context.results()[2]).sizes.back();
  const auto expect = [&](Tensor tensor, const Dims& sizes) {
    const Value value = context.value(tensor.value);
    require(context.buffer(tensor.value).dtype == "float32" && value.sizes == sizes &&
            value.is_contiguous());
  };
  const auto& first = context.get<std::vector<Tensor>>(1);
  const auto& weights = context.get<std::vector<Tensor>>(2);
  require(first.size() == 2 && weights.size() == static_cast<size_t>(states) * each);
  for (const Tensor state : first) expect(state, {states, in.sizes[1], width});
  for (size_t i = 0; i < weights.size(); ++i) {
    const bool is_first_layer = i < static_cast<size_t>(directions) * each;
    Dims sizes = {4 * width};
    if (i % each == 0) sizes.push_back(is_first_layer ? in.sizes[2] : directions * width);
    if (i % each == 1) sizes.push_back(width);
    expect(weights[i], sizes);
  }
}

}  // namespace

void lower_lstm(LoweringContext& context) {
  if (context.full_name() != "lstm.input") return;
  const auto by_step = [&](size_t id) {
    const Value value = context.value(id);
    require(value.rank() == 3);
    return context.number(8) != 0 ? swap_first_axes(value) : value;
  };
  const Value input = by_step(context.floats(0));
  const Value result = by_step(context.float_result());
  const int64_t layers = context.get<int64_t>(4);
  const int64_t directions = context.number(7) != 0 ? 2 : 1;
  const size_t each = context.number(3) != 0 ? 4 : 2;
  const bool has_dropout = context.number(5) != 0 && context.number(6) != 0;
  require(!has_dropout && (result.strides[2] == 1 || result.sizes[2] == 1));
  require_shapes(context, input, directions, each);
  const int64_t width = result.sizes[2] / directions;
  const int64_t step_work = result.sizes[1] * 4 * width * width;
  require(context.threads() == 1 || step_work <= kLargestStep);
  context.require_faster(Family::Lstm, result.sizes[0] * step_work);

  const std::span weights(context.get<std::vector<Tensor>>(2));
  size_t in = context.add_value(input);
  for (int64_t layer = 0; layer < layers; ++layer) {
    const size_t out =
        layer + 1 == layers ? context.add_value(result) : context.add_temporary(result.sizes);
    for (int64_t side = 0; side < directions; ++side) {
      const int64_t index = (layer * directions) + side;
      Value half = context.value(out);
      half.offset += side * width;
      half.sizes[2] = width;
      lower_direction(context,
                      {in, context.add_value(half),
                       weights.subspan(static_cast<size_t>(index) * each, each), index, side == 1});
    }
    in = out;
  }
}

}  // namespace willrun::runtime
