// A classifier reads only the first token of its encoder's last layer, and a language model often
// only the last. The linear layers, norms and elementwise operators before that treat each row on
// its own, so the other rows need never be computed.
//
// This walks the graph backwards, and keeps for each buffer the rows that later nodes read. A node
// that is narrowed still writes them in their usual places, so its readers do not change.

#include "runtime/narrowing.h"

#include <utility>

#include "runtime/lowering/lowering.h"

namespace willrun::runtime {
namespace {

/// Evenly spaced rows of a contiguous tensor, whose last axis is the row.
struct Rows {
  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;

  bool operator==(const Rows&) const = default;
};
constexpr Rows kNone{};
constexpr Rows kAll{.count = -1};

/// The rows of its buffer that a value touches.
Rows rows_of(const Graph& graph, const Value& value) {
  const Value& whole = graph.values[graph.buffers[value.buffer].whole];
  const int64_t count = value.count();
  if (count == 0 || 2 * count > whole.count() || value.rank() == 0 || !whole.is_contiguous())
    return kAll;
  const int64_t length = whole.sizes.back();
  Rows rows{value.offset / length, 1};
  if (value.strides.back() != 1 || (value.offset % length) + value.sizes.back() > length)
    return kAll;
  for (size_t axis = 0; axis + 1 < value.rank(); ++axis) {
    if (value.sizes[axis] == 1) continue;
    if (rows.count > 1 || value.strides[axis] == 0 || value.strides[axis] % length != 0)
      return kAll;
    rows = {rows.first, value.sizes[axis], value.strides[axis] / length};
  }
  return 2 * rows.count * length <= whole.count() ? rows : kAll;
}

/// Adds a value for those rows of a matrix, or of a contiguous tensor.
size_t add_rows(Graph& graph, size_t id, const Rows& rows) {
  const Value& value = graph.values[id];
  require(value.rank() == 2 || value.is_contiguous());
  const int64_t pitch = value.rank() == 2 ? value.strides[0] : value.sizes.back();
  graph.values.push_back({value.buffer,
                          value.offset + (rows.first * pitch),
                          {rows.count, value.sizes.back()},
                          {rows.step * pitch, value.strides.back()}});
  return graph.values.size() - 1;
}

/// The node for only those rows of its result. It throws Unsupported if rows depend on each other.
Node narrowed(Graph& graph, Node node, const Rows& rows) {
  const Dims sizes = graph.values[node.results.front()].sizes;
  const bool is_product = node.name == "mm" || node.name == "addmm";
  const bool is_norm = node.name == "layer_norm" || node.name == "rms_norm";
  require(is_product || is_elementwise(node.name) ||
          (is_norm && std::get<Dims>(node.arguments.at(1)).size() == 1));
  const size_t left = node.name == "addmm" ? 1 : 0;
  node.reads.clear();
  for (size_t i = 0; i < node.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&node.arguments[i]);
    if (tensor == nullptr) continue;
    const Value& operand = graph.values[tensor->value];
    if (is_product ? i == left : operand.sizes == sizes) {
      tensor->value = add_rows(graph, tensor->value, rows);
    } else {
      require(operand.rank() <= 1 || (is_product && i > left));
    }
    node.reads.push_back(tensor->value);
  }
  node.results = {add_rows(graph, node.results.front(), rows)};
  return node;
}

void try_narrowing(Graph& graph, size_t index, const Rows& rows, const PlanOptions& options) {
  try {
    Node whole = std::exchange(graph.nodes[index], narrowed(graph, graph.nodes[index], rows));
    // A call to PyTorch was recorded with its whole tensors.
    if (lower(graph, index, options).front().is_call()) graph.nodes[index] = std::move(whole);
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): it stays whole
  }
}

}  // namespace

void narrow_to_needed_rows(Graph& graph, const PlanOptions& options) {
  std::vector<Rows> needed(graph.buffers.size(), kNone);
  for (const size_t value : graph.outputs) needed[graph.values[value].buffer] = kAll;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    if (const Node& node = graph.nodes[index]; node.results.size() == 1 && node.writes.empty()) {
      const size_t buffer = graph.values[node.results.front()].buffer;
      if (needed[buffer].count > 0 && !graph.buffers[buffer].is_shared())
        try_narrowing(graph, index, needed[buffer], options);
    }
    for (const size_t id : graph.nodes[index].reads) {
      Rows& known = needed[graph.values[id].buffer];
      const Rows rows = rows_of(graph, graph.values[id]);
      known = known == kNone || known == rows ? rows : kAll;
    }
  }
}

}  // namespace willrun::runtime
