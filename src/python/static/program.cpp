#include "python/static/program.h"

#include <algorithm>

#include "base/error.h"
#include "python/static/run.h"

namespace willrun::python {

using runtime::Origin;
using runtime::Storage;

void Workspace::resize(int64_t wanted) {
  const TorchApi& torch = TorchApi::get();
  arena.reset();
  bytes = 0;
  arena = torch.new_arena(wanted);
  Layout layout;
  if (!torch.read(arena, layout)) throw Error("the arena is no plain tensor");
  memory = layout.data;
  bytes = wanted;
}

Program::Program(std::shared_ptr<const BoundTrace> trace, runtime::Graph graph,
                 const runtime::PlanOptions& options, runtime::Dims numbers)
    : trace_(std::move(trace)),
      numbers_(std::move(numbers)),
      plan_(runtime::make_plan(std::move(graph), options)),
      executor_(plan_, plan_.steps),
      constants_(plan_.graph.buffers.size()),
      shapes_(plan_.graph.values.size()),
      touches_autograd_(std::ranges::any_of(plan_.steps, &runtime::Step::is_call)) {
  constexpr int64_t kBytesOfANode = 1536;  // with its values and its step
  kept_bytes_ = std::ssize(plan_.graph.nodes) * kBytesOfANode;
  choose_whole_outputs();
  run_prelude();
}

void Program::choose_whole_outputs() {
  const runtime::Graph& graph = plan_.graph;
  std::vector<bool> is_taken(graph.buffers.size());
  for (const Output& output : trace_->outputs) {
    is_whole_output_.push_back(false);
    if (output.is_number) continue;
    const size_t buffer = graph.values[output.value].buffer;
    const bool is_intermediate = graph.buffers[buffer].origin == Origin::Intermediate;
    if (output.value == graph.buffers[buffer].whole && !is_taken[buffer] &&
        (is_intermediate || output.is_itself)) {
      is_taken[buffer] = is_whole_output_.back() = true;
    } else if (!is_intermediate) {
      touches_autograd_ = true;
    }
  }
}

void Program::run_prelude() {
  if (plan_.prelude.empty()) return;
  Workspace workspace;
  workspace.resize(plan_.scratch_bytes);
  {
    Run run(*this, workspace, true);
    if (!run.find_weights() || !run.perform(runtime::Executor(plan_, plan_.prelude)))
      throw Error("a constant of the model came out otherwise the second time");
    for (size_t buffer = 0; buffer < constants_.size(); ++buffer) {
      if (plan_.storage[buffer] != Storage::Constant) continue;
      constants_[buffer] = frames_.front()->tensors[plan_.graph.buffers[buffer].whole];
      kept_bytes_ += plan_.graph.bytes(buffer);
    }
  }
  leave(workspace);
}

nb::handle Program::held_tensor(size_t buffer) const {
  return constants_[buffer].is_valid() ? constants_[buffer] : trace_->buffer(buffer).tensor;
}

Program::Frame& Program::frame_in(const Workspace& workspace) {
  if (frames_.size() <= workspace.index) frames_.resize(workspace.index + 1);
  if (frames_[workspace.index]) return *frames_[workspace.index];
  auto frame = std::make_unique<Frame>(Frame{std::vector<std::byte*>(constants_.size()),
                                             std::vector<nb::object>(shapes_.size()),
                                             std::vector<nb::object>(shapes_.size())});
  for (size_t buffer = 0; buffer < constants_.size(); ++buffer) {
    Layout layout;
    if (plan_.storage[buffer] == Storage::Arena)
      frame->bases[buffer] = workspace.memory + plan_.offsets[buffer];
    if (constants_[buffer].is_valid() && TorchApi::get().read(constants_[buffer], layout))
      frame->bases[buffer] = layout.data;
  }
  frames_[workspace.index] = std::move(frame);
  return *frames_[workspace.index];
}

void Program::leave(const Workspace& workspace) {
  if (workspace.index < frames_.size()) frames_[workspace.index].reset();
}

const Program::Shape& Program::shape_of(size_t value) {
  Shape& shape = shapes_[value];
  if (shape.sizes.is_valid()) return shape;
  const auto as_tuple = [](const runtime::Dims& dims) {
    nb::list list;
    for (const int64_t each : dims) list.append(each);
    return nb::tuple(list);
  };
  const runtime::Value& layout = plan_.graph.values[value];
  shape = {as_tuple(layout.sizes), as_tuple(layout.strides), nb::int_(layout.offset)};
  return shape;
}

Program::Outcome Program::run(Workspace& workspace, nb::object& result) {
  Run run(*this, workspace, touches_autograd_);
  if (!run.find_weights()) return Outcome::Stale;
  try {
    if (!run.perform(executor_)) {
      run.undo();
      return Outcome::Deviated;
    }
  } catch (const nb::python_error& error) {
    if (!run.can_be_undone() || !error.matches(PyExc_Exception)) throw;
    run.undo();
    return Outcome::Raised;
  }
  result = run.result();
  return Outcome::Done;
}

std::vector<std::string> Program::ways() const {
  std::vector<std::string> ways(plan_.graph.nodes.size(), "folded");
  for (const runtime::Step& step : plan_.steps) {
    for (const size_t node : step.nodes) {
      const char* call = plan_.graph.nodes[node].has_out_call ? "out" : "call";
      ways[node] = step.kernel ? "kernel" : call;
    }
  }
  return ways;
}

GenericProgram::GenericProgram(nb::handle generic, runtime::PlanOptions options)
    : graph_(read_generic_graph(generic)),
      trace_(std::make_shared<BoundTrace>(generic.attr("trace"), graph_.graph)),
      options_(std::move(options)) {}

std::shared_ptr<Program> GenericProgram::instantiate(std::span<const int64_t> inputs,
                                                     bool may_freeze) const {
  std::optional<runtime::Dims> numbers = graph_.evaluate(inputs);
  if (!numbers) return nullptr;
  runtime::Graph graph = graph_.instantiate(*numbers);
  for (runtime::Buffer& buffer : graph.buffers) {
    if (buffer.origin == Origin::Frozen && !may_freeze) buffer.origin = Origin::Weight;
  }
  try {
    return std::make_shared<Program>(trace_, std::move(graph), options_, std::move(*numbers));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model itself will be asked
  }
  return nullptr;
}

}  // namespace willrun::python
