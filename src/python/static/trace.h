#pragma once

#include <algorithm>
#include <optional>

#include "python/static/torch_api.h"
#include "runtime/generic_graph.h"

// Converts the Python objects of willrun.torch._static.trace.

namespace willrun::python {

/// Stands for a value of the graph among Python's arguments and results.
struct Ref {
  size_t value = 0;
};

/// Stands for a number that a generic graph computes.
struct NumberRef {
  size_t place = 0;
};

/// An argument or an expected result: one of those two, a constant, or a list.
struct Slot {
  std::optional<size_t> value;
  std::optional<size_t> number;
  std::vector<Slot> items;  // of a list that holds more than constants
  nb::object constant;

  static Slot of(nb::handle object);
};

struct Call {
  nb::object function;  // null if there is no call
  std::vector<Slot> arguments;
  nb::object keywords;  // the names of the last arguments; null for none

  static Call of(nb::handle call);
};

struct BoundNode {
  Call call;
  Call out_call;
  Call save;  // run before the call; it returns the function that undoes it
  Slot expected;
  bool can_be_undone = true;
};

struct BoundBuffer {
  nb::object dtype;
  int64_t dtype_code = 0;
  nb::object tensor;                  // a weight
  bool needs_autograd_views = false;  // made by as_strided, which autograd tracks
  std::vector<size_t> values;
};

struct Output {
  size_t value = 0;
  bool is_itself = false;  // the very tensor that came in, not a view of it
  bool is_number = false;  // then `value` is its place
};

/// The Python objects of a trace, which do not depend on its shapes.
struct BoundTrace {
  std::vector<BoundNode> nodes;
  std::vector<BoundBuffer> buffers;  // with one more, which stands for any that lowering adds
  std::vector<size_t> weights;       // the buffers that the model holds
  std::vector<Output> outputs;
  nb::object build_result;  // null where the result is the one output, or a tuple of them
  bool is_result_a_tuple = false;

  BoundTrace(nb::handle trace, const runtime::Graph& graph);
  [[nodiscard]] const BoundBuffer& buffer(size_t index) const {
    return buffers[std::min(index, buffers.size() - 1)];
  }
};

runtime::Graph read_graph(nb::handle trace);
runtime::GenericGraph read_generic_graph(nb::handle generic);

}  // namespace willrun::python
