#pragma once

#include <memory>

#include "python/static/arguments.h"
#include "python/static/trace.h"
#include "runtime/executor.h"

namespace willrun::python {

/// The memory of one call. Concurrent calls each have their own, and all plans of a model share it.
struct Workspace {
  size_t index = 0;
  Arguments arguments;
  nb::object arena;
  std::byte* memory = nullptr;
  int64_t bytes = 0;
  int64_t recent_calls = 0;
  int64_t recent_need = 0;  // the most bytes that one of them needed

  void resize(int64_t wanted);
};

/// A plan, bound to the Python objects that its calls need. Everything here needs the GIL.
class Program {
 public:
  /// Runs the prelude. `numbers` are those that a generic graph has computed.
  Program(std::shared_ptr<const BoundTrace> trace, runtime::Graph graph,
          const runtime::PlanOptions& options, runtime::Dims numbers = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  enum class Outcome : uint8_t {
    Done,
    Deviated,  // the data gave another shape or branch; all that was done is undone
    Raised,    // the model may catch that error; all that was done is undone
    Stale,     // a weight has another shape or dtype; nothing was done
  };
  /// The workspace holds the arguments, and an arena of at least arena_bytes().
  Outcome run(Workspace& workspace, nb::object& result);

  [[nodiscard]] int64_t arena_bytes() const { return plan_.arena_bytes; }
  /// About how much the plan and what it has computed ahead take up.
  [[nodiscard]] int64_t kept_bytes() const { return kept_bytes_; }
  /// Drops the tensors that point into that workspace's arena, before it is replaced.
  void leave(const Workspace& workspace);
  /// How each node runs: "folded", "kernel", "out" or "call".
  [[nodiscard]] std::vector<std::string> ways() const;

 private:
  friend class Run;

  struct Shape {
    nb::object sizes, strides, offset;
  };
  /// The state of runs in one workspace.
  struct Frame {
    std::vector<std::byte*> bases;    // for each buffer
    std::vector<nb::object> tensors;  // for each value, once a call needs it
    std::vector<nb::object> pins;     // keep the lasting ones quick to pass; see hooks.pin
    std::vector<size_t> per_run;      // the values whose tensors must not outlive the run
    std::vector<PyObject*> stack;
    std::vector<nb::object> temporaries;  // arguments of the call that is being made
    std::vector<nb::object> undo;
  };

  void choose_whole_outputs();
  void run_prelude();
  Frame& frame_in(const Workspace& workspace);
  const Shape& shape_of(size_t value);
  /// A weight or a constant. Null for any other buffer.
  [[nodiscard]] nb::handle held_tensor(size_t buffer) const;

  std::shared_ptr<const BoundTrace> trace_;
  runtime::Dims numbers_;
  runtime::Plan plan_;
  runtime::Executor executor_;
  std::vector<nb::object> constants_;  // for each buffer
  std::vector<Shape> shapes_;
  std::vector<bool> is_whole_output_;  // and so needs no view
  bool touches_autograd_ = false;
  int64_t kept_bytes_ = 0;
  std::vector<std::unique_ptr<Frame>> frames_;
};

/// Makes a model's program for any shapes that pass its guards, without running the model.
class GenericProgram {
 public:
  /// From a willrun.torch._static.generic.GenericTrace.
  GenericProgram(nb::handle generic, runtime::PlanOptions options);

  /// Null if it does not hold for these inputs. Frozen weights are folded only if `may_freeze`.
  [[nodiscard]] std::shared_ptr<Program> instantiate(std::span<const int64_t> inputs,
                                                     bool may_freeze) const;

 private:
  runtime::GenericGraph graph_;
  std::shared_ptr<const BoundTrace> trace_;
  runtime::PlanOptions options_;
};

}  // namespace willrun::python
