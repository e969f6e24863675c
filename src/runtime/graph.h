#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

// What one call of a model did, with every shape known. Views leave no node: a view is only another
// Value on the same Buffer. Buffers, values and nodes name each other by index.

namespace willrun::runtime {

using Dims = std::vector<int64_t>;

enum class Origin : uint8_t {
  Input,
  Weight,        // or any other tensor that the model holds
  Frozen,        // a weight that the user has promised not to change
  Intermediate,  // the result of an operator
};

/// The memory of one tensor, which its views share.
struct Buffer {
  Origin origin = Origin::Intermediate;
  std::string dtype = "float32";  // empty for a lazily conjugated or negated tensor
  int64_t element_bytes = 4;
  size_t whole = 0;         // the value that covers it; offsets count from its first element
  bool is_exposed = false;  // an operator that we cannot see into may keep it or alias it

  /// Whether code outside the plan can reach its memory.
  [[nodiscard]] bool is_shared() const { return origin != Origin::Intermediate || is_exposed; }
};

/// A tensor: a shape laid over a buffer.
struct Value {
  size_t buffer = 0;
  int64_t offset = 0;  // in elements, as the strides are
  Dims sizes;
  Dims strides;

  [[nodiscard]] size_t rank() const { return sizes.size(); }
  [[nodiscard]] int64_t count() const;
  /// The elements from its first to its last, with any gaps between them.
  [[nodiscard]] int64_t extent() const;
  [[nodiscard]] bool is_contiguous() const;
  [[nodiscard]] bool may_overlap(const Value& other) const;
  bool operator==(const Value&) const = default;
};

Dims contiguous_strides(const Dims& sizes);

struct Tensor {
  size_t value = 0;
};
struct Unreadable {};
/// An operator's argument. A bool is an integer, and monostate is None.
using Argument = std::variant<std::monostate, int64_t, double, std::string, Dims, Tensor,
                              std::vector<Tensor>, Unreadable>;

/// One call of an operator.
struct Node {
  std::string name;                 // "add.Tensor"
  std::vector<Argument> arguments;  // all of the schema's, in its order
  std::vector<size_t> reads;        // indices of values, as are the next two
  std::vector<size_t> writes;       // changed in place
  std::vector<size_t> results;  // each is in a new buffer, and is all of it unless it was narrowed
  bool has_out_call = false;    // its out variant can write into memory that we choose
  bool is_pure = false;         // deterministic, and without side effects
  bool is_unchecked = false;    // its arguments may be invalid, which only PyTorch would notice
};

struct Graph {
  std::vector<Buffer> buffers;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<size_t> outputs;  // values

  /// Adds a contiguous tensor in a new buffer, and gives its value.
  size_t add_buffer(Buffer buffer, const Dims& sizes);

  [[nodiscard]] const Buffer& buffer_of(size_t value) const {
    return buffers[values[value].buffer];
  }
  [[nodiscard]] int64_t bytes(size_t buffer) const {
    return values[buffers[buffer].whole].extent() * buffers[buffer].element_bytes;
  }
};

/// For each buffer, whether the caller gets any of it.
std::vector<bool> output_buffers(const Graph& graph);

}  // namespace willrun::runtime
