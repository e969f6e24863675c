// The executor replays a plan. Kernels need only addresses, so a run of them touches no Python
// object. A call to PyTorch needs tensors, which are made when first wanted. Those that lie in the
// arena or view a weight are kept for later runs; the others are dropped when the run ends.
//
// A plan is speculative, since it records the one path that the model took on one input. So the
// result of each ordinary call is compared with the recorded one: a tensor by its layout, and a
// number by its value. If it differs, the run has deviated. Its side effects are then undone, with
// functions that were saved before each, and the caller tries another plan or runs the model
// eagerly.

#include "python/static/executor.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"
#include "runtime/threads.h"

namespace willrun::python {
namespace {

using runtime::Storage;

/// About 20 microseconds. For less it is not worth releasing the GIL, since taking it back from a
/// busy thread can cost far more.
constexpr int64_t kWorkWithoutGil = int64_t{1} << 20;

bool is_same_constant(nb::handle found, nb::handle expected) {
  if (!found.type().is(expected.type())) return false;
  if (!PyFloat_CheckExact(found.ptr())) return found.equal(expected);
  return std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(found.ptr())) ==
         std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(expected.ptr()));
}

}  // namespace

Executor::Executor(Program& program, const Workspace& workspace, bool without_gradients)
    : program_(program),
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

Executor::~Executor() {
  for (const size_t value : frame_.per_run) frame_.tensors[value].reset();
  frame_.per_run.clear();
  frame_.lists.clear();
  frame_.undo.clear();
  if (restores_gradients_) Py_XDECREF(PyObject_CallOneArg(torch_.set_grad_enabled.ptr(), Py_True));
}

bool Executor::has_planned_layout(nb::handle tensor, size_t buffer, Layout& layout) const {
  const runtime::Value& whole = plan_.graph.values[plan_.graph.buffers[buffer].whole];
  if (!torch_.read(tensor, layout) || layout.dtype != program_.buffers_[buffer].dtype_code ||
      layout.sizes.size() != whole.rank())
    return false;
  for (size_t i = 0; i < whole.rank(); ++i) {
    if (layout.sizes[i] != whole.sizes[i] ||
        (layout.strides[i] != whole.strides[i] && whole.sizes[i] > 1))
      return false;
  }
  return true;
}

bool Executor::find_weights() {
  for (const size_t buffer : program_.weights_) {
    Layout layout;
    if (!has_planned_layout(program_.buffers_[buffer].tensor, buffer, layout)) return false;
    if (layout.data == frame_.bases[buffer]) continue;
    forget(buffer);
    frame_.bases[buffer] = layout.data;
  }
  return true;
}

void Executor::forget(size_t buffer) {
  for (const size_t value : program_.buffers_[buffer].values) {
    frame_.tensors[value].reset();
    frame_.pins[value].reset();
  }
}

void Executor::keep_for_this_run(size_t value, nb::object tensor) {
  frame_.tensors[value] = std::move(tensor);
  frame_.per_run.push_back(value);
}

void Executor::allocate(size_t buffer) {
  const size_t whole = plan_.graph.buffers[buffer].whole;
  const Program::Shape& shape = program_.shape_of(whole);
  nb::object made = call(torch_.empty, std::array{shape.sizes.ptr(), shape.strides.ptr(),
                                                  program_.buffers_[buffer].dtype.ptr()});
  Layout layout;
  if (!torch_.read(made, layout)) throw Error("a new tensor is not in the CPU's memory");
  frame_.bases[buffer] = layout.data;
  keep_for_this_run(whole, std::move(made));
}

bool Executor::perform(const std::vector<Program::Stage>& stages) {
  for (const Program::Stage& stage : stages) {
    for (const size_t buffer : stage.allocate) allocate(buffer);
    if (!stage.launches.empty()) {
      launch(stage);
    } else if (!call_node(program_.nodes_[stage.node])) {
      return false;
    }
    for (const size_t buffer : stage.release) forget(buffer);
  }
  return true;
}

const runtime::Step* Executor::launch_kernels(const Program::Stage& stage) const {
  std::array<std::byte*, runtime::kMostOperands> operands{};
  const runtime::KernelArgs memory{operands.data(), reinterpret_cast<float*>(workspace_.memory)};
  const Program::Address* address = stage.addresses.data();
  for (const auto& [step, count] : stage.launches) {
    for (size_t i = 0; i < count; ++i, ++address)
      operands[i] = frame_.bases[address->buffer] + address->bytes;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only kernels are launched
    const runtime::Kernel& kernel = *step->kernel;
    if (step->threads > 1) {
      runtime::run_on_threads(*plan_.kernels, kernel, memory, step->threads);
    } else if (!plan_.kernels->run(kernel, memory)) {
      return step;
    }
  }
  return nullptr;
}

void Executor::launch(const Program::Stage& stage) {
  std::optional<nb::gil_scoped_release> released;
  if (stage.work > kWorkWithoutGil) released.emplace();
  const runtime::Step* failed = launch_kernels(stage);
  released.reset();
  if (failed == nullptr) return;
  invoke(program_.nodes_[failed->nodes.front()].call);  // for PyTorch's own error
  throw nb::index_error("index out of range");
}

bool Executor::call_node(const Program::BoundNode& node) {
  can_be_undone_ = node.can_be_undone;
  if (node.save.function.is_valid()) frame_.undo.push_back(invoke(node.save));
  if (node.out_call.function.is_valid()) {
    invoke(node.out_call);
    return true;
  }
  if (accept(invoke(node.call), node.expected)) return true;
  if (node.can_be_undone) return false;
  throw Error("an operator's result has another shape than when it was planned");
}

nb::object Executor::invoke(const Call& bound) {
  frame_.stack.clear();
  for (const Slot& slot : bound.arguments) frame_.stack.push_back(argument(slot));
  nb::object result = call(bound.function, frame_.stack, bound.keywords);
  frame_.lists.clear();
  return result;
}

PyObject* Executor::argument(const Slot& slot) {
  if (slot.value) return tensor(*slot.value);
  if (slot.items.empty()) return slot.constant.ptr();
  nb::list list;
  for (const Slot& item : slot.items) list.append(nb::handle(argument(item)));
  return frame_.lists.emplace_back(std::move(list)).ptr();
}

nb::handle Executor::whole_tensor(size_t buffer) {
  if (buffer < workspace_.arguments.tensors.size()) return workspace_.arguments.tensors[buffer];
  const nb::object& held = program_.buffers_[buffer].tensor;
  return held.is_valid() ? held : frame_.tensors[plan_.graph.buffers[buffer].whole];
}

nb::object Executor::view_of(size_t value) {
  const size_t buffer = plan_.graph.values[value].buffer;
  const Program::Shape& shape = program_.shape_of(value);
  return call(program_.buffers_[buffer].needs_autograd_views ? torch_.view : torch_.alias,
              std::array{whole_tensor(buffer).ptr(), shape.sizes.ptr(), shape.strides.ptr(),
                         shape.offset.ptr()});
}

PyObject* Executor::tensor(size_t value) {
  nb::object& kept = frame_.tensors[value];
  if (kept.is_valid()) return kept.ptr();
  const size_t buffer = plan_.graph.values[value].buffer;
  const Program::BoundBuffer& bound = program_.buffers_[buffer];
  if (plan_.storage[buffer] == Storage::Arena) {
    const Program::Shape& shape = program_.shape_of(value);
    kept = torch_.in_arena(workspace_.arena, plan_.offsets[buffer], plan_.graph.bytes(buffer),
                           bound.dtype, shape.sizes, shape.strides, shape.offset);
  } else if (value == plan_.graph.buffers[buffer].whole) {
    return whole_tensor(buffer).ptr();
  } else if (bound.tensor.is_valid() && !bound.needs_autograd_views) {
    kept = view_of(value);
  } else {
    keep_for_this_run(value, view_of(value));
    return kept.ptr();
  }
  frame_.pins[value] = torch_.pin(kept);
  return kept.ptr();
}

bool Executor::accept(nb::handle result, const Slot& expected) {
  if (expected.value) {
    const size_t buffer = plan_.graph.values[*expected.value].buffer;
    Layout layout;
    if (!has_planned_layout(result, buffer, layout)) return false;
    frame_.bases[buffer] = layout.data;
    keep_for_this_run(*expected.value, nb::borrow(result));
    return true;
  }
  if (expected.items.empty())
    return expected.constant.ptr() == Py_Ellipsis || is_same_constant(result, expected.constant);
  if (!nb::isinstance<nb::sequence>(result) || nb::len(result) != expected.items.size())
    return false;
  for (size_t i = 0; i < expected.items.size(); ++i) {
    if (!accept(nb::object(result[i]), expected.items[i])) return false;
  }
  return true;
}

void Executor::undo() {
  for (; !frame_.undo.empty(); frame_.undo.pop_back()) frame_.undo.back()();
}

nb::object Executor::output(const Program::Output& output) {
  if (!output.is_whole) return view_of(output.value);
  return nb::borrow(whole_tensor(plan_.graph.values[output.value].buffer));
}

nb::object Executor::result() {
  const auto& wanted = program_.outputs_;
  if (!program_.is_result_a_tuple_ && !program_.build_result_.is_valid())
    return output(wanted.front());
  nb::object outputs = nb::steal(PyTuple_New(std::ssize(wanted)));
  if (!outputs.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < wanted.size(); ++i)
    PyTuple_SET_ITEM(outputs.ptr(), static_cast<Py_ssize_t>(i), output(wanted[i]).release().ptr());
  if (program_.is_result_a_tuple_) return outputs;
  return program_.build_result_(outputs, as_list(workspace_.arguments.containers));
}

}  // namespace willrun::python
