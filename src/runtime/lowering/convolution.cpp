// Lowers convolution and pooling.

#include <algorithm>
#include <array>

#include "runtime/kernels/kernels.h"
#include "runtime/lowering/lowering.h"

namespace willrun::runtime {
namespace {

/// Each thread copies at least this band of the image, which should stay in the cache.
constexpr int64_t kLargestBand = int64_t{1} << 19;

/// The window along the height and the width. In one dimension, the image is a single row.
struct Windows {
  size_t sides;
  std::array<Window, 2> both;

  /// Sets a field from the last entries of `numbers`. A single entry stands for both axes.
  void set(int64_t Window::* field, const Dims& numbers) {
    require(!numbers.empty());
    both[1].*field = numbers.back();
    if (sides == 2) both[0].*field = numbers[numbers.size() > 1 ? numbers.size() - 2 : 0];
  }
};

Windows windows_of(const LoweringContext& context, size_t sides, const Dims& window,
                   const Dims& stride, const Dims& padding) {
  const Value out = context.value(context.float_result());
  require((sides == 1 || sides == 2) && out.is_contiguous());
  Windows windows{sides};
  windows.set(&Window::in, context.value(context.contiguous_floats(0)).sizes);
  windows.set(&Window::out, out.sizes);
  windows.set(&Window::size, window);
  windows.set(&Window::stride, stride.empty() ? window : stride);
  windows.set(&Window::padding, padding);
  return windows;
}

bool is_one_to_one(const Window& window) {
  return window.size == 1 && window.stride == 1 && window.padding == 0;
}

/// With few channels or few tiles, its transforms cost more than they save.
bool suits_winograd(const Convolution& work) {
  const auto suits = [](const Window& window) {
    return window.size == 3 && window.stride == 1 && window.dilation == 1 && window.out >= 4;
  };
  return suits(work.height) && suits(work.width) && work.height.out * work.width.out >= 49 &&
         work.in_channels % kMostLanes == 0 && work.in_channels >= 32 && work.out_channels >= 16;
}

void choose_method(Convolution& work, int64_t lanes) {
  using enum Convolution::Method;
  Window& width = work.width;
  if (work.in_channels == 1 && work.out_channels < 8 &&
      std::max(work.height.stride, width.stride) <= 4) {
    work.method = Depthwise;
  } else if (is_one_to_one(work.height) && is_one_to_one(width)) {
    work.method = Pointwise;
    return;
  } else if (suits_winograd(work)) {
    work.method = Winograd;
    for (Window* each : {&work.height, &width})
      *each = {each->in, divide_up(each->out, 2), 4, 2, each->padding};
  }
  if (width.out == 1) width.stride = 1;  // which could be far more than the image is wide
  work.phase_width =
      round_up(divide_up(width.in, width.stride) + divide_up(width.padding, width.stride), lanes);
}

size_t reshaped(LoweringContext& context, size_t id, const Dims& sizes, const Dims& strides = {}) {
  const Value value = context.value(id);
  return context.add_value(
      {value.buffer, value.offset, sizes, strides.empty() ? contiguous_strides(sizes) : strides});
}

/// A pointwise convolution that is too thin to fill a tile is left to the GEMM's strategies.
void multiply_pixels(LoweringContext& context, const Convolution& work,
                     const std::vector<size_t>& reads) {
  const auto as = [&](size_t id, const Dims& sizes) { return reshaped(context, id, sizes); };
  const int64_t places = work.height.out * work.width.out;
  std::vector<size_t> matrices = {as(reads[1], {work.out_channels, work.in_channels}),
                                  as(reads[0], {work.images, work.in_channels, places})};
  if (work.has_bias) matrices.push_back(as(reads[2], {work.out_channels, 1}));
  emit_gemm(context, as(context.result(), {work.images, work.out_channels, places}),
            std::move(matrices));
}

bool is_channels_last(Value value) {
  if (value.rank() != 4) return false;
  for (Dims* each : {&value.sizes, &value.strides})
    std::rotate(each->begin() + 1, each->begin() + 2, each->end());
  return value.is_contiguous();
}

/// With the channels last, as they are in a single pixel, a pointwise convolution is a linear
/// layer.
bool lower_as_linear(LoweringContext& context, const Value& weight) {
  const Value in = context.value(context.floats(0));
  const int64_t outward = weight.sizes[0];
  const int64_t inward = weight.sizes[1];
  const auto is_all = [&](size_t argument, int64_t number) {
    const Dims& given = context.get<Dims>(argument);
    return given == Dims(given.size(), number);
  };
  if (!is_channels_last(in) || !is_channels_last(context.value(context.float_result())) ||
      weight.count() != outward * in.sizes[1] || inward != in.sizes[1] || !is_all(3, 1) ||
      !is_all(4, 0))
    return false;
  const int64_t work = in.count() * outward;
  if (inward > kDeepestPanel) context.require_small(Family::Pointwise, work);
  context.require_faster(Family::Pointwise, work);
  const int64_t pixels = in.count() / inward;
  std::vector<size_t> reads = {
      reshaped(context, context.floats(0), {pixels, inward}),
      reshaped(context, context.floats(1), {inward, outward}, {1, inward})};
  if (context.has(2)) reads.push_back(context.contiguous_floats(2));
  emit_gemm(context, reshaped(context, context.result(), {pixels, outward}), std::move(reads));
  return true;
}

void convolve(LoweringContext& context, size_t groups) {
  const Value weight = context.value(context.contiguous_floats(1));
  if (lower_as_linear(context, weight)) return;
  Windows windows = windows_of(context, weight.rank() - 2, weight.sizes, context.get<Dims>(3),
                               context.get<Dims>(4));
  windows.set(&Window::dilation, context.get<Dims>(5));
  const auto [height, width] = windows.both;
  const int64_t results = context.value(context.result()).count();
  Convolution work{.images = results / (weight.sizes[0] * height.out * width.out),
                   .groups = context.get<int64_t>(groups),
                   .in_channels = weight.sizes[1],
                   .out_channels = weight.sizes[0] / context.get<int64_t>(groups),
                   .height = height,
                   .width = width,
                   .has_bias = context.has(2)};
  const int64_t depth = weight.count() / weight.sizes[0];
  std::vector<size_t> reads = {context.floats(0), context.floats(1)};
  if (work.has_bias) reads.push_back(context.contiguous_floats(2));
  choose_method(work, context.lanes());
  if (work.method == Convolution::Method::Depthwise) {
    if (padded(height) * padded(width) > kLargestBand)
      context.require_small(Family::Depthwise, results * depth);
    context.require_faster(Family::Depthwise, results * depth);
    context.emit(std::move(work), context.result(), std::move(reads), results * depth);
    return;
  }
  // Gathering the patches costs as much as eight more output channels would.
  Family family = depth == work.in_channels ? Family::Pointwise : Family::Convolution;
  if (work.out_channels < 8) family = Family::Grouped;
  const int64_t cost = results / work.out_channels * depth * (work.out_channels + 8);
  const int64_t band = work.in_channels * height.size * height.dilation * band_pitch(work);
  if (depth > kDeepestPanel || band > kLargestBand) context.require_small(family, cost);
  context.require_faster(family, cost);
  if (work.method == Convolution::Method::Pointwise && work.groups == 1 &&
      (height.out * width.out < 2 * context.lanes() || work.out_channels < 4)) {
    multiply_pixels(context, work, reads);
  } else {
    context.emit(std::move(work), context.result(), std::move(reads), results * depth);
  }
}

void pool(LoweringContext& context, size_t sides, bool is_mean) {
  const auto [height, width] =
      windows_of(context, sides, context.get<Dims>(1), context.get<Dims>(2), context.get<Dims>(3))
          .both;
  if (is_mean) {
    const bool counts_padding = context.number(5) != 0 || height.padding + width.padding == 0;
    require(context.number(4) == 0 && counts_padding && !context.has(6));
  } else {
    const Dims& dilation = context.get<Dims>(4);
    require(dilation == Dims(dilation.size(), 1) && context.number(5) == 0);
  }
  const int64_t count = context.value(context.floats(0)).count();
  context.require_faster(Family::Pool, count);
  context.emit(Pool{is_mean, count / (height.in * width.in), height, width}, context.result(),
               {context.floats(0)}, count);
}

}  // namespace

void lower_convolution(LoweringContext& context) {
  const std::string_view name = context.full_name();
  if (name == "conv1d" || name == "conv2d") convolve(context, 6);
  if (name == "convolution" && context.number(6) == 0) convolve(context, 8);
  if (name == "max_pool1d" || name == "avg_pool1d") pool(context, 1, name.starts_with("avg"));
  if (name == "max_pool2d" || name == "avg_pool2d") pool(context, 2, name.starts_with("avg"));
}

}  // namespace willrun::runtime
