#include <array>

#include "runtime/kernels/kernels.h"
#include "runtime/lowering/site.h"

namespace willrun::runtime {
namespace {

/// The slides down and across. With one side, the image is a single row.
struct Slides {
  size_t sides;
  std::array<Slide, 2> both;

  /// From the last of `numbers`, where a single one stands for every side.
  void set(int64_t Slide::* field, const Dims& numbers) {
    require(!numbers.empty());
    both[1].*field = numbers.back();
    if (sides == 2) both[0].*field = numbers[numbers.size() > 1 ? numbers.size() - 2 : 0];
  }
};

Slides slides_of(const Site& site, size_t sides, const Dims& window, const Dims& step,
                 const Dims& padding) {
  const Value out = site.value(site.float_result());
  require((sides == 1 || sides == 2) && out.is_contiguous());
  Slides slides{sides};
  slides.set(&Slide::in, site.value(site.contiguous_floats(0)).sizes);
  slides.set(&Slide::out, out.sizes);
  slides.set(&Slide::window, window);
  slides.set(&Slide::step, step.empty() ? window : step);
  slides.set(&Slide::padding, padding);
  return slides;
}

void convolve(Site& site, size_t groups) {
  const Value weight = site.value(site.contiguous_floats(1));
  Slides slides =
      slides_of(site, weight.rank() - 2, weight.sizes, site.get<Dims>(3), site.get<Dims>(4));
  slides.set(&Slide::dilation, site.get<Dims>(5));
  const auto [down, across] = slides.both;
  const int64_t results = site.value(site.result()).count();
  Convolution work{.images = results / (weight.sizes[0] * down.out * across.out),
                   .groups = site.get<int64_t>(groups),
                   .in_channels = weight.sizes[1],
                   .out_channels = weight.sizes[0] / site.get<int64_t>(groups),
                   .down = down,
                   .across = across,
                   .has_bias = site.has(2)};
  const int64_t depth = weight.count() / weight.sizes[0];
  // With few channels to share them, gathering the patches costs as much as eight would.
  Family family = depth == work.in_channels ? Family::Pointwise : Family::Convolution;
  if (work.out_channels < 8) family = Family::Depthwise;
  site.require_faster(family, results / work.out_channels * depth * (work.out_channels + 8));
  const int64_t pitch = padded(across);
  for (int64_t channel = 0; channel < work.in_channels; ++channel) {
    for (int64_t y = 0; y < down.window; ++y) {
      const int64_t row = (channel * padded(down)) + (y * down.dilation);
      for (int64_t x = 0; x < across.window; ++x)
        work.taps.push_back((row * pitch) + (x * across.dilation));
    }
  }
  std::vector<size_t> reads = {site.floats(0), site.floats(1)};
  if (work.has_bias) reads.push_back(site.contiguous_floats(2));
  site.emit(std::move(work), site.result(), std::move(reads), results * depth);
}

void pool(Site& site, size_t sides, bool is_mean) {
  const auto [down, across] =
      slides_of(site, sides, site.get<Dims>(1), site.get<Dims>(2), site.get<Dims>(3)).both;
  if (is_mean) {
    const bool counts_padding = site.number(5) != 0 || down.padding + across.padding == 0;
    require(site.number(4) == 0 && counts_padding && !site.has(6));
  } else {
    const Dims& dilation = site.get<Dims>(4);
    require(dilation == Dims(dilation.size(), 1) && site.number(5) == 0);
  }
  const int64_t count = site.value(site.floats(0)).count();
  site.require_faster(Family::Pool, count);
  site.emit(Pool{is_mean, count / (down.in * across.in), down, across}, site.result(),
            {site.floats(0)}, count);
}

}  // namespace

void lower_sliding(Site& site) {
  const std::string_view name = site.full_name();
  if (name == "conv1d" || name == "conv2d") convolve(site, 6);
  if (name == "convolution" && site.number(6) == 0) convolve(site, 8);
  if (name == "max_pool1d" || name == "avg_pool1d") pool(site, 1, name.starts_with("avg"));
  if (name == "max_pool2d" || name == "avg_pool2d") pool(site, 2, name.starts_with("avg"));
}

}  // namespace willrun::runtime
