#include "python/static/trace.h"

#include <algorithm>

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace willrun::python {
namespace {

bool is_sequence(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

runtime::Argument read_argument(nb::handle object) {
  int64_t integer = 0;
  runtime::Dims dims;
  std::vector<Ref> tensors;
  if (object.is_none()) return {};
  if (nb::isinstance<Ref>(object)) return runtime::Tensor{nb::cast<Ref>(object).value};
  if (PyBool_Check(object.ptr())) return int64_t{object.ptr() == Py_True ? 1 : 0};
  if (PyFloat_Check(object.ptr())) return nb::cast<double>(object);
  if (PyLong_Check(object.ptr()) && nb::try_cast(object, integer)) return integer;
  if (std::string text; nb::try_cast(object, text)) return text;
  if (is_sequence(object) && nb::try_cast(object, dims, false)) return dims;
  if (!is_sequence(object) || !nb::try_cast(object, tensors, false)) return runtime::Unreadable{};
  std::vector<runtime::Tensor> list;
  list.reserve(tensors.size());
  for (const Ref& tensor : tensors) list.push_back({tensor.value});
  return list;
}

template <typename Field>
Field field(nb::handle object, const char* name) {
  return nb::cast<Field>(object.attr(name));
}

}  // namespace

Slot Slot::of(nb::handle object) {
  if (nb::isinstance<Ref>(object)) return {nb::cast<Ref>(object).value};
  if (nb::isinstance<NumberRef>(object)) return {.number = nb::cast<NumberRef>(object).place};
  Slot slot{.constant = nb::borrow(object)};
  if (!is_sequence(object)) return slot;
  for (const nb::handle item : object) slot.items.push_back(of(item));
  const auto is_constant = [](const Slot& item) {
    return !item.value && !item.number && item.items.empty() && item.constant.ptr() != Py_Ellipsis;
  };
  if (std::ranges::all_of(slot.items, is_constant)) slot.items.clear();
  return slot;
}

Call Call::of(nb::handle call) {
  if (call.is_none()) return {};
  Call read{call.attr("function")};
  for (const nb::handle argument : call.attr("args")) read.arguments.push_back(Slot::of(argument));
  const nb::dict named = call.attr("kwargs");
  for (const auto [name, argument] : named) read.arguments.push_back(Slot::of(argument));
  if (!named.empty()) read.keywords = nb::tuple(nb::handle(named));
  return read;
}

BoundTrace::BoundTrace(nb::handle trace, const runtime::Graph& graph) {
  for (const nb::handle node : trace.attr("nodes")) {
    nodes.push_back({Call::of(node.attr("call")), Call::of(node.attr("out_call")),
                     Call::of(node.attr("save")), Slot::of(node.attr("expected")),
                     field<bool>(node, "can_be_undone")});
  }
  for (const nb::handle given : trace.attr("buffers")) {
    BoundBuffer buffer{given.attr("dtype"), field<int64_t>(given, "dtype_code")};
    if (!given.attr("tensor").is_none()) {
      buffer.tensor = given.attr("tensor");
      weights.push_back(buffers.size());
    }
    buffers.push_back(std::move(buffer));
  }
  buffers.push_back({TorchApi::get().float32});
  for (size_t value = 0; value < graph.values.size(); ++value)
    buffers[graph.values[value].buffer].values.push_back(value);
  // Autograd learns of a write to the user's tensor only through a view that it knows of.
  const auto mark = [&](size_t value) {
    if (graph.buffer_of(value).is_shared())
      buffers[graph.values[value].buffer].needs_autograd_views = true;
  };
  for (const runtime::Node& node : graph.nodes) std::ranges::for_each(node.writes, mark);
  std::ranges::for_each(graph.outputs, mark);

  for (const nb::handle given : trace.attr("outputs")) {
    outputs.push_back({field<size_t>(given, "value"), field<bool>(given, "is_itself"),
                       field<bool>(given, "is_number")});
  }
  const nb::object result = trace.attr("result");
  is_result_a_tuple = result.is(nb::handle(&PyTuple_Type));
  if (!result.is_none() && !is_result_a_tuple) build_result = result;
}

runtime::Graph read_graph(nb::handle trace) {
  using Indices = std::vector<size_t>;
  runtime::Graph graph;
  for (const nb::handle buffer : trace.attr("buffers")) {
    graph.buffers.push_back({static_cast<runtime::Origin>(field<int>(buffer, "origin")),
                             field<std::string>(buffer, "dtype_name"),
                             field<int64_t>(buffer.attr("dtype"), "itemsize"),
                             field<size_t>(buffer, "whole"), field<bool>(buffer, "is_exposed")});
  }
  for (const nb::handle value : trace.attr("values")) {
    graph.values.push_back({field<size_t>(value, "buffer"), field<int64_t>(value, "offset"),
                            field<runtime::Dims>(value, "sizes"),
                            field<runtime::Dims>(value, "strides")});
  }
  for (const nb::handle given : trace.attr("nodes")) {
    runtime::Node node{.name = field<std::string>(given, "name"),
                       .reads = field<Indices>(given, "reads"),
                       .writes = field<Indices>(given, "writes"),
                       .results = field<Indices>(given, "results"),
                       .has_out_call = !given.attr("out_call").is_none(),
                       .is_pure = field<bool>(given, "is_pure"),
                       .is_unchecked = field<bool>(given, "is_unchecked")};
    for (const nb::handle argument : given.attr("arguments"))
      node.arguments.push_back(read_argument(argument));
    graph.nodes.push_back(std::move(node));
  }
  for (const nb::handle output : trace.attr("outputs")) {
    if (!field<bool>(output, "is_number")) graph.outputs.push_back(field<size_t>(output, "value"));
  }
  return graph;
}

runtime::GenericGraph read_generic_graph(nb::handle generic) {
  runtime::GenericGraph read{read_graph(generic.attr("trace"))};
  for (const nb::handle each : generic.attr("instructions")) {
    read.program.push_back({static_cast<runtime::Opcode>(nb::cast<int>(each[0])),
                            nb::cast<int64_t>(each[1]), nb::cast<int64_t>(each[2])});
  }
  for (const nb::handle each : generic.attr("holes")) {
    read.holes.push_back(std::make_from_tuple<runtime::Hole>(
        nb::cast<std::tuple<size_t, size_t, size_t, size_t>>(each)));
  }
  return read;
}

}  // namespace willrun::python
