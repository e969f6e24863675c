#pragma once

#include <memory>

#include "python/static/arguments.h"
#include "python/static/trace.h"
#include "runtime/plan.h"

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
  /// Runs the prelude.
  Program(nb::handle trace, const runtime::PlanOptions& options);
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
  /// Of what was computed ahead, and is kept with the plan.
  [[nodiscard]] int64_t constant_bytes() const;
  /// Drops the tensors that point into that workspace's arena, before it is replaced.
  void leave(const Workspace& workspace);
  /// How each node runs: "folded", "kernel", "out" or "call".
  [[nodiscard]] std::vector<std::string> ways() const;

 private:
  friend class Executor;

  struct Address {
    size_t buffer = 0;
    int64_t bytes = 0;
  };
  struct Launch {
    const runtime::Step* step = nullptr;
    size_t operands = 0;
  };
  /// One call through PyTorch, or a run of consecutive kernels, which needs no GIL.
  struct Stage {
    std::vector<size_t> allocate;
    std::vector<size_t> release;
    std::vector<Launch> launches;
    std::vector<Address> addresses;  // of all the launches' operands
    int64_t work = 0;
    size_t node = 0;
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
    nb::object tensor;                  // a weight or a constant
    bool needs_autograd_views = false;  // made by as_strided, which autograd tracks
    std::vector<size_t> values;
  };
  struct Shape {
    nb::object sizes, strides, offset;
  };
  struct Output {
    size_t value = 0;
    bool is_whole = false;
  };
  /// The state of runs in one workspace.
  struct Frame {
    std::vector<std::byte*> bases;    // for each buffer
    std::vector<nb::object> tensors;  // for each value, once a call needs it
    std::vector<nb::object> pins;     // keep the lasting ones quick to pass; see hooks.pin
    std::vector<size_t> per_run;      // the values whose tensors must not outlive the run
    std::vector<PyObject*> stack;
    std::vector<nb::object> lists;
    std::vector<nb::object> undo;
  };

  void bind_buffers(nb::handle trace);
  void bind_outputs(nb::handle trace);
  [[nodiscard]] std::vector<Stage> stages_of(const std::vector<runtime::Step>& steps) const;
  void run_prelude();
  Frame& frame_in(const Workspace& workspace);
  const Shape& shape_of(size_t value);

  runtime::Plan plan_;
  std::vector<BoundNode> nodes_;
  std::vector<BoundBuffer> buffers_;
  std::vector<size_t> weights_;  // the buffers that the model holds
  std::vector<Shape> shapes_;
  std::vector<Stage> stages_;
  std::vector<Output> outputs_;
  nb::object build_result_;  // null where the result is the one output, or a tuple of them
  bool is_result_a_tuple_ = false;
  bool touches_autograd_ = false;
  std::vector<std::unique_ptr<Frame>> frames_;
};

}  // namespace willrun::python
