#pragma once

#include <optional>

#include "python/static/torch_api.h"
#include "runtime/graph.h"

// Reads what willrun.torch._static.trace holds.

namespace willrun::python {

/// Stands for a value of the graph among Python's arguments and results.
struct Ref {
  size_t value = 0;
};

/// An argument, or what a result must be.
struct Slot {
  std::optional<size_t> value;
  std::vector<Slot> items;  // of a list that holds a value
  nb::object constant;

  static Slot of(nb::handle object);
};

struct Call {
  nb::object function;  // null for none
  std::vector<Slot> arguments;
  nb::object keywords;  // the names of the last arguments; null for none

  static Call of(nb::handle call);
};

runtime::Graph read_graph(nb::handle trace);

}  // namespace willrun::python
