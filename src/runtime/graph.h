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
  Captured,  // a weight, or any other tensor that the model holds
  Frozen,    // one of those, which the user has promised not to change
  Made,
};

struct Buffer {
  Origin origin = Origin::Made;
  std::string dtype = "float32";  // empty where the bytes are not the numbers, as in a conjugate
  int64_t element_bytes = 4;
  size_t whole = 0;         // the value that it came as; offsets count from its first element
  bool is_exposed = false;  // an operator that we cannot see into may keep it or alias it

  /// Whether its memory may also be reached by some other way.
  [[nodiscard]] bool is_shared() const { return origin != Origin::Made || is_exposed; }
};

struct Value {
  size_t buffer = 0;
  int64_t offset = 0;  // in elements, as the strides are
  Dims sizes;
  Dims strides;

  [[nodiscard]] size_t rank() const { return sizes.size(); }
  [[nodiscard]] int64_t count() const;
  /// From its first element to just past its last.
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
/// Truth values are integers, and monostate is None.
using Argument = std::variant<std::monostate, int64_t, double, std::string, Dims, Tensor,
                              std::vector<Tensor>, Unreadable>;

struct Node {
  std::string name;                 // "add.Tensor"
  std::vector<Argument> arguments;  // all of the schema's, in its order
  std::vector<size_t> reads;        // values, as are the next two
  std::vector<size_t> writes;       // in place
  std::vector<size_t> results;      // each is the whole of a new buffer
  bool has_out_call = false;
  bool is_pure = false;  // the same arguments always give the same, and nothing else happens
};

struct Graph {
  std::vector<Buffer> buffers;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<size_t> outputs;  // values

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
