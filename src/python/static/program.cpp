#include "python/static/program.h"

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"
#include "python/static/executor.h"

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

Program::Program(nb::handle trace, const runtime::PlanOptions& options)
    : plan_(runtime::make_plan(read_graph(trace), options)),
      shapes_(plan_.graph.values.size()),
      stages_(stages_of(plan_.steps)) {
  for (const nb::handle node : trace.attr("nodes")) {
    nodes_.push_back({Call::of(node.attr("call")), Call::of(node.attr("out_call")),
                      Call::of(node.attr("save")), Slot::of(node.attr("expected")),
                      nb::cast<bool>(node.attr("can_be_undone"))});
  }
  touches_autograd_ = std::ranges::any_of(plan_.steps, &runtime::Step::is_call);
  bind_buffers(trace);
  bind_outputs(trace);
  run_prelude();
}

void Program::bind_buffers(nb::handle trace) {
  const runtime::Graph& graph = plan_.graph;
  const TorchApi& torch = TorchApi::get();
  for (const nb::handle given : trace.attr("buffers")) {
    BoundBuffer buffer{given.attr("dtype"), nb::cast<int64_t>(given.attr("dtype_code"))};
    if (!given.attr("tensor").is_none()) {
      buffer.tensor = given.attr("tensor");
      weights_.push_back(buffers_.size());
    }
    buffers_.push_back(std::move(buffer));
  }
  buffers_.resize(graph.buffers.size(), {torch.float32});
  for (size_t value = 0; value < graph.values.size(); ++value)
    buffers_[graph.values[value].buffer].values.push_back(value);
  // Autograd learns of a write to the user's tensor only through a view that it knows of.
  const auto mark = [&](size_t value) {
    if (graph.buffer_of(value).is_shared())
      buffers_[graph.values[value].buffer].needs_autograd_views = true;
  };
  for (const runtime::Node& node : graph.nodes) std::ranges::for_each(node.writes, mark);
  std::ranges::for_each(graph.outputs, mark);
}

void Program::bind_outputs(nb::handle trace) {
  const runtime::Graph& graph = plan_.graph;
  std::vector<bool> is_taken(graph.buffers.size());
  for (const nb::handle given : trace.attr("outputs")) {
    const auto value = nb::cast<size_t>(given.attr("value"));
    const size_t buffer = graph.values[value].buffer;
    const bool is_intermediate = graph.buffers[buffer].origin == Origin::Intermediate;
    const bool is_whole = value == graph.buffers[buffer].whole && !is_taken[buffer] &&
                          (is_intermediate || nb::cast<bool>(given.attr("is_itself")));
    is_taken[buffer] = is_taken[buffer] || is_whole;
    touches_autograd_ = touches_autograd_ || (!is_whole && !is_intermediate);
    outputs_.push_back({value, is_whole});
  }
  const nb::object result = trace.attr("result");
  is_result_a_tuple_ = result.is(nb::handle(&PyTuple_Type));
  if (!result.is_none() && !is_result_a_tuple_) build_result_ = result;
}

std::vector<Program::Stage> Program::stages_of(const std::vector<runtime::Step>& steps) const {
  std::vector<Stage> stages;
  for (const runtime::Step& step : steps) {
    if (step.is_call() || stages.empty() || stages.back().launches.empty()) stages.emplace_back();
    Stage& stage = stages.back();
    append(stage.allocate, step.allocate);
    append(stage.release, step.release);
    stage.node = step.nodes.front();
    if (step.is_call()) continue;
    stage.work += step.work;
    stage.launches.push_back({&step, step.writes.size() + step.reads.size()});
    for (const auto* values : {&step.writes, &step.reads}) {
      for (const size_t id : *values) {
        const runtime::Value& value = plan_.graph.values[id];
        stage.addresses.push_back(
            {value.buffer, value.offset * plan_.graph.buffers[value.buffer].element_bytes});
      }
    }
  }
  return stages;
}

void Program::run_prelude() {
  if (plan_.prelude.empty()) return;
  Workspace workspace;
  workspace.resize(plan_.arena_bytes);
  {
    Executor executor(*this, workspace, true);
    if (!executor.find_weights() || !executor.perform(stages_of(plan_.prelude)))
      throw Error("a constant of the model came out otherwise the second time");
    for (size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
      if (plan_.storage[buffer] == Storage::Constant)
        buffers_[buffer].tensor = frames_.front()->tensors[plan_.graph.buffers[buffer].whole];
    }
  }
  leave(workspace);
}

Program::Frame& Program::frame_in(const Workspace& workspace) {
  if (frames_.size() <= workspace.index) frames_.resize(workspace.index + 1);
  if (frames_[workspace.index]) return *frames_[workspace.index];
  auto frame = std::make_unique<Frame>(Frame{std::vector<std::byte*>(buffers_.size()),
                                             std::vector<nb::object>(shapes_.size()),
                                             std::vector<nb::object>(shapes_.size())});
  for (size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
    Layout layout;
    if (plan_.storage[buffer] == Storage::Arena)
      frame->bases[buffer] = workspace.memory + plan_.offsets[buffer];
    if (buffers_[buffer].tensor.is_valid() && TorchApi::get().read(buffers_[buffer].tensor, layout))
      frame->bases[buffer] = layout.data;
  }
  frames_[workspace.index] = std::move(frame);
  return *frames_[workspace.index];
}

int64_t Program::constant_bytes() const {
  int64_t bytes = 0;
  for (size_t buffer = 0; buffer < buffers_.size(); ++buffer)
    bytes += plan_.storage[buffer] == Storage::Constant ? plan_.graph.bytes(buffer) : 0;
  return bytes;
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
  Executor executor(*this, workspace, touches_autograd_);
  if (!executor.find_weights()) return Outcome::Stale;
  try {
    if (!executor.perform(stages_)) {
      executor.undo();
      return Outcome::Deviated;
    }
  } catch (const nb::python_error& error) {
    if (!executor.can_be_undone() || !error.matches(PyExc_Exception)) throw;
    executor.undo();
    return Outcome::Raised;
  }
  result = executor.result();
  return Outcome::Done;
}

std::vector<std::string> Program::ways() const {
  std::vector<std::string> ways(nodes_.size(), "folded");
  for (const runtime::Step& step : plan_.steps) {
    for (const size_t node : step.nodes) {
      const char* call = plan_.graph.nodes[node].has_out_call ? "out" : "call";
      ways[node] = step.kernel ? "kernel" : call;
    }
  }
  return ways;
}

}  // namespace willrun::python
