#include "runtime/graph.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace willrun::runtime {

int64_t Value::count() const {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

int64_t Value::extent() const {
  if (count() == 0) return 0;
  int64_t last = 0;
  for (size_t i = 0; i < rank(); ++i) last += (sizes[i] - 1) * strides[i];
  return last + 1;
}

bool Value::is_contiguous() const {
  int64_t wanted = 1;
  for (size_t i = rank(); i-- > 0;) {
    if (sizes[i] != 1 && strides[i] != wanted) return false;
    wanted *= std::max<int64_t>(sizes[i], 1);
  }
  return true;
}

bool Value::may_overlap(const Value& other) const {
  return buffer == other.buffer && offset < other.offset + other.extent() &&
         other.offset < offset + extent();
}

Dims contiguous_strides(const Dims& sizes) {
  Dims strides(sizes.size(), 1);
  for (size_t i = sizes.size(); i > 1; --i)
    strides[i - 2] = strides[i - 1] * std::max<int64_t>(sizes[i - 1], 1);
  return strides;
}

size_t Graph::add_buffer(Buffer buffer, const Dims& sizes) {
  buffer.whole = values.size();
  values.push_back({buffers.size(), 0, sizes, contiguous_strides(sizes)});
  buffers.push_back(std::move(buffer));
  return buffers.back().whole;
}

std::vector<bool> output_buffers(const Graph& graph) {
  std::vector<bool> is_output(graph.buffers.size());
  for (const size_t value : graph.outputs) is_output[graph.values[value].buffer] = true;
  return is_output;
}

}  // namespace willrun::runtime
