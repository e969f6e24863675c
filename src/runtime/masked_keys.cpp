// Texts of different lengths are padded to make a batch, and a mask hides the padding from
// attention. So the keys and values of those tokens get no weight, and need not be computed. They
// are a sixth of a transformer's multiplications for each token, and often a third of the tokens
// are padding.
//
// Which rows those are depends on the data. So a small kernel reads the mask in each run, just
// before the linear layer, and flags the rows that it must compute. The others become zeros.
// Nothing but the attention may read them, so its result stays the same.

#include "runtime/masked_keys.h"

#include <algorithm>
#include <span>

namespace willrun::runtime {
namespace {

// Among an attention's reads. In its loops, its result comes before them.
constexpr size_t kKey = 1;
constexpr size_t kValue = 2;
constexpr size_t kMask = 3;

/// In a smaller layer, looking at a row costs too much beside multiplying it.
constexpr int64_t kFewestWeights = int64_t{64} * 64;

/// With this many rows, the transposed strategy gains too little to be kept where rows could be
/// skipped.
constexpr int64_t kFewestRowsForPanels = 48;

template <typename Work>
const Work* kernel_of(const Step& step) {
  return step.kernel ? std::get_if<Work>(&*step.kernel) : nullptr;
}

/// The step's GEMM, if it could skip rows, and fills a buffer that is the plan's own.
const Gemm* as_linear_layer(const Graph& graph, const Step& step) {
  const Gemm* gemm = kernel_of<Gemm>(step);
  if (gemm == nullptr) return nullptr;
  const Value& out = graph.values[step.writes.front()];
  using enum Gemm::Strategy;
  const bool has_panels = gemm->strategy == Panels || gemm->strategy == Prepacked ||
                          (gemm->strategy == Transposed && gemm->rows >= kFewestRowsForPanels);
  const bool is_plain = gemm->batch.empty() && gemm->left.column == 1 && gemm->bias.row == 0 &&
                        gemm->activation == Function::Identity;
  const bool fills_its_buffer =
      out.offset == 0 && gemm->out_pitch == gemm->columns &&
      out.count() == graph.values[graph.buffers[out.buffer].whole].extent();
  return has_panels && is_plain && fills_its_buffer && !graph.buffers[out.buffer].is_shared() &&
                 gemm->depth * gemm->columns >= kFewestWeights
             ? gemm
             : nullptr;
}

/// Where an attention's keys or values lie among the layer's rows. Each must lie within one row.
std::optional<NeededKeys> locate_keys(const Gemm& layer, const Attention& attention, size_t read,
                                      int64_t offset) {
  const Gemm& scores = attention.scores;
  const Gemm& output = attention.output;
  const int64_t width = layer.columns;
  const int64_t key_stride = read == kKey ? scores.right.column : output.right.row;
  int64_t last_column =
      (offset % width) + (read == kKey ? (scores.depth - 1) * scores.right.row
                                       : (output.columns - 1) * output.right.column);
  NeededKeys work{.queries = scores.rows,
                  .keys = scores.columns,
                  .first_row = offset / width,
                  .row_step = key_stride / width,
                  .mask = attention.mask,
                  .rows = layer.rows,
                  .depth = layer.depth,
                  .pitch = layer.left.row};
  for (const Axis& axis : attention.heads) {
    const int64_t stride = axis.strides.at(1 + read);
    last_column += (axis.size - 1) * (stride % width);
    const Offsets strides{stride / width, axis.strides[1 + kMask]};
    if (strides != Offsets{}) work.heads.push_back({axis.size, strides});
  }
  if (key_stride % width != 0 || last_column >= width) return std::nullopt;
  return work;
}

/// Whether a value already holds before these steps what it holds after them.
bool is_left_alone(const Graph& graph, size_t value, std::span<const Step> steps) {
  const auto shares_its_buffer = [&](size_t other) {
    return graph.values[other].buffer == graph.values[value].buffer;
  };
  return std::ranges::none_of(steps, [&](const Step& step) {
    return (step.is_call() && graph.buffer_of(value).is_shared()) ||
           std::ranges::any_of(step.writes, shares_its_buffer);
  });
}

struct Uses {
  size_t count = 0;  // as an operand of a step, or as an output
  size_t first = 0;  // step
};

std::vector<Uses> find_uses(const Graph& graph, const std::vector<Step>& steps) {
  std::vector<Uses> uses(graph.buffers.size());
  for (size_t i = steps.size(); i-- > 0;) {
    for (const auto* values : {&steps[i].writes, &steps[i].reads}) {
      for (const size_t value : *values) {
        Uses& each = uses[graph.values[value].buffer];
        each = {each.count + 1, i};
      }
    }
  }
  for (const size_t value : graph.outputs) ++uses[graph.values[value].buffer].count;
  return uses;
}

/// For each step, the one that flags its rows, if it can skip some.
std::vector<std::optional<Step>> plan_flags(Graph& graph, const std::vector<Step>& steps) {
  const std::vector<Uses> uses = find_uses(graph, steps);
  std::vector<std::optional<Step>> flagging(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto* attention = kernel_of<Attention>(steps[i]);
    if (attention == nullptr || steps[i].reads.size() <= kMask) continue;
    const size_t mask = steps[i].reads[kMask];
    for (const size_t read : {kKey, kValue}) {
      const Value keys = graph.values[steps[i].reads[read]];
      const auto [count, maker] = uses[keys.buffer];
      const Step& step = steps[maker];
      const Gemm* layer = as_linear_layer(graph, step);
      if (count != 2 || layer == nullptr ||
          graph.values[step.writes.front()].buffer != keys.buffer ||
          !is_left_alone(graph, mask, std::span(steps).subspan(maker, i - maker)))
        continue;
      if (auto work = locate_keys(*layer, *attention, read, keys.offset)) {
        const size_t flags = graph.add_buffer({.dtype = "bool", .element_bytes = 1}, {layer->rows});
        flagging[maker] = {step.nodes, {flags}, {mask, step.reads.front()}, std::move(*work)};
      }
    }
  }
  return flagging;
}

}  // namespace

std::vector<Step> skip_masked_keys(Graph& graph, std::vector<Step> steps) {
  if (std::ranges::none_of(steps, kernel_of<Attention>)) return steps;
  std::vector<std::optional<Step>> flagging = plan_flags(graph, steps);
  std::vector<Step> all;
  all.reserve(2 * steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    if (auto& flags = flagging[i]; flags && step.kernel) {
      auto& gemm = std::get<Gemm>(*step.kernel);
      if (gemm.strategy == Gemm::Strategy::Transposed) gemm.strategy = Gemm::Strategy::Panels;
      gemm.skips_rows = true;
      step.reads.push_back(flags->writes.front());
      all.push_back(std::move(*flags));
    }
    all.push_back(std::move(step));
  }
  return all;
}

}  // namespace willrun::runtime
