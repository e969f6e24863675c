// Kernels need only addresses, so the executor runs them without touching any Python object. A call
// to PyTorch needs tensors, which are made when first wanted. Those that lie in the arena or view a
// weight are kept for later runs; the others are dropped when the run ends.
//
// A plan is speculative, since it records the one path that the model took on one input. So the
// result of each ordinary call is compared with the recorded one: a tensor by its layout, and a
// number by its value. If it differs, the run has deviated. Its side effects are then undone, with
// functions that were saved before each, and the caller tries another plan or runs the model
// eagerly.

#include "python/static/run.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"

namespace willrun::python {
namespace {

using runtime::Storage;

bool is_same_constant(nb::handle found, nb::handle expected) {
  if (!found.type().is(expected.type())) return false;
  if (!PyFloat_CheckExact(found.ptr())) return found.equal(expected);
  return std::bit_cast<int64_t>(PyFloat_AsDouble(found.ptr())) ==
         std::bit_cast<int64_t>(PyFloat_AsDouble(expected.ptr()));
}

}  // namespace

Run::Run(Program& program, const Workspace& workspace, bool without_gradients)
    : program_(program),
      trace_(*program.trace_),
      plan_(program.plan_),
      workspace_(workspace),
      frame_(program.frame_in(workspace)) {
  std::ranges::copy(workspace.arguments.data,
                    frame_.bases.begin());  // inputs are the first buffers
  if (without_gradients && call(torch_.is_grad_enabled, {}).ptr() == Py_True) {
    call(torch_.set_grad_enabled, std::array{Py_False});
    restores_gradients_ = true;
  }
}

Run::~Run() {
  for (const size_t value : frame_.per_run) frame_.tensors[value].reset();
  frame_.per_run.clear();
  frame_.temporaries.clear();
  frame_.undo.clear();
  if (restores_gradients_)
    Py_XDECREF(PyObject_CallFunctionObjArgs(torch_.set_grad_enabled.ptr(), Py_True, nullptr));
}

Run::Fit Run::read(nb::handle tensor, size_t buffer, Layout& layout) const {
  const runtime::Value& whole = plan_.graph.values[plan_.graph.buffers[buffer].whole];
  if (!torch_.read_again(tensor, frame_.bases[buffer], layout) ||
      layout.dtype != trace_.buffers[buffer].dtype_code || layout.sizes.size() != whole.rank())
    return Fit::None;
  Fit fit = Fit::Whole;
  for (size_t i = 0; i < whole.rank(); ++i) {
    if (layout.sizes[i] != whole.sizes[i]) return Fit::None;
    if (layout.strides[i] != whole.strides[i] && whole.sizes[i] > 1) fit = Fit::Shape;
  }
  return fit;
}

bool Run::find_weights() {
  for (const size_t buffer : trace_.weights) {
    Layout layout;
    if (read(trace_.buffers[buffer].tensor, buffer, layout) != Fit::Whole) return false;
    if (layout.data == frame_.bases[buffer]) continue;
    release(buffer);
    frame_.bases[buffer] = layout.data;
  }
  return true;
}

void Run::release(size_t buffer) {
  frame_.tensors[plan_.graph.buffers[buffer].whole].reset();
  for (const size_t value : trace_.buffer(buffer).values) {
    frame_.tensors[value].reset();
    frame_.pins[value].reset();
  }
}

void Run::keep_for_this_run(size_t value, nb::object tensor) {
  frame_.tensors[value] = std::move(tensor);
  frame_.per_run.push_back(value);
}

std::byte* Run::allocate(size_t buffer) {
  const size_t whole = plan_.graph.buffers[buffer].whole;
  const Program::Shape& shape = program_.shape_of(whole);
  nb::object made = call(torch_.empty, std::array{shape.sizes.ptr(), shape.strides.ptr(),
                                                  trace_.buffer(buffer).dtype.ptr()});
  Layout layout;
  if (!torch_.read(made, layout)) throw Error("a new tensor is not in the CPU's memory");
  keep_for_this_run(whole, std::move(made));
  return layout.data;
}

void Run::reject_index(size_t node) {
  invoke(trace_.nodes[node].call);  // for PyTorch's own error
  throw nb::index_error("index out of range");
}

bool Run::call_node(size_t node) {
  const BoundNode& bound = trace_.nodes[node];
  can_be_undone_ = bound.can_be_undone;
  if (bound.save.function.is_valid()) frame_.undo.push_back(invoke(bound.save));
  if (bound.out_call.function.is_valid()) {
    invoke(bound.out_call);
    return true;
  }
  if (accept(invoke(bound.call), bound.expected)) return true;
  if (bound.can_be_undone) return false;
  throw Error("an operator's result has another shape than when it was planned");
}

nb::object Run::invoke(const Call& bound) {
  frame_.stack.clear();
  for (const Slot& slot : bound.arguments) frame_.stack.push_back(argument(slot));
  nb::object result = call(bound.function, frame_.stack, bound.keywords);
  frame_.temporaries.clear();
  return result;
}

PyObject* Run::argument(const Slot& slot) {
  if (slot.value) return tensor(*slot.value);
  if (slot.number)
    return frame_.temporaries.emplace_back(nb::int_(program_.numbers_[*slot.number])).ptr();
  if (slot.items.empty()) return slot.constant.ptr();
  nb::list list;
  for (const Slot& item : slot.items) list.append(nb::handle(argument(item)));
  return frame_.temporaries.emplace_back(std::move(list)).ptr();
}

nb::handle Run::whole_tensor(size_t buffer) {
  if (buffer < workspace_.arguments.tensors.size()) return workspace_.arguments.tensors[buffer];
  const nb::handle held = program_.held_tensor(buffer);
  return held ? held : frame_.tensors[plan_.graph.buffers[buffer].whole];
}

nb::object Run::view_of(size_t value) {
  const size_t buffer = plan_.graph.values[value].buffer;
  const Program::Shape& shape = program_.shape_of(value);
  return call(trace_.buffer(buffer).needs_autograd_views ? torch_.view : torch_.alias,
              std::array{whole_tensor(buffer).ptr(), shape.sizes.ptr(), shape.strides.ptr(),
                         shape.offset.ptr()});
}

PyObject* Run::tensor(size_t value) {
  nb::object& kept = frame_.tensors[value];
  if (kept.is_valid()) return kept.ptr();
  const size_t buffer = plan_.graph.values[value].buffer;
  const BoundBuffer& bound = trace_.buffer(buffer);
  if (plan_.storage[buffer] == Storage::Arena) {
    const Program::Shape& shape = program_.shape_of(value);
    kept = torch_.in_arena(workspace_.arena, plan_.offsets[buffer], plan_.graph.bytes(buffer),
                           bound.dtype, shape.sizes, shape.strides, shape.offset);
  } else if (value == plan_.graph.buffers[buffer].whole) {
    return whole_tensor(buffer).ptr();
  } else if (program_.held_tensor(buffer) && !bound.needs_autograd_views) {
    kept = view_of(value);
  } else {
    keep_for_this_run(value, view_of(value));
    return kept.ptr();
  }
  frame_.pins[value] = torch_.pin(kept);
  return kept.ptr();
}

bool Run::accept_tensor(nb::handle result, size_t value) {
  const size_t buffer = plan_.graph.values[value].buffer;
  Layout layout;
  const Fit fit = read(result, buffer, layout);
  if (fit == Fit::Whole) {
    frame_.bases[buffer] = layout.data;
    keep_for_this_run(value, nb::borrow(result));
    return true;
  }
  if (fit == Fit::None || can_be_undone_) return false;
  // ATen chose another layout for this shape, and it is too late to leave the call to the model.
  frame_.bases[buffer] = allocate(buffer);
  frame_.tensors[value].attr("copy_")(result);
  return true;
}

bool Run::accept(nb::handle result, const Slot& expected) {
  if (expected.value) return accept_tensor(result, *expected.value);
  if (expected.items.empty())
    return expected.constant.ptr() == Py_Ellipsis || is_same_constant(result, expected.constant);
  if (!nb::isinstance<nb::sequence>(result) || nb::len(result) != expected.items.size())
    return false;
  for (size_t i = 0; i < expected.items.size(); ++i) {
    if (!accept(nb::object(result[i]), expected.items[i])) return false;
  }
  return true;
}

void Run::undo() {
  for (; !frame_.undo.empty(); frame_.undo.pop_back()) frame_.undo.back()();
}

nb::object Run::output(size_t index) {
  const Output& wanted = trace_.outputs[index];
  if (wanted.is_number) return nb::int_(program_.numbers_[wanted.value]);
  if (!program_.is_whole_output_[index]) return view_of(wanted.value);
  return nb::borrow(whole_tensor(plan_.graph.values[wanted.value].buffer));
}

nb::object Run::result() {
  if (!trace_.is_result_a_tuple && !trace_.build_result.is_valid()) return output(0);
  nb::object outputs = nb::steal(PyTuple_New(std::ssize(trace_.outputs)));
  if (!outputs.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < trace_.outputs.size(); ++i)
    PyTuple_SetItem(outputs.ptr(), static_cast<Py_ssize_t>(i), output(i).release().ptr());
  if (trace_.is_result_a_tuple) return outputs;
  return trace_.build_result(outputs, as_list(workspace_.arguments.containers));
}

}  // namespace willrun::python
