#pragma once

#include "python/static/program.h"

namespace willrun::python {

/// One run of a program, in which it stands for PyTorch. However it ends, it keeps none of the
/// caller's tensors.
class Run final : runtime::Host {
 public:
  Run(Program& program, const Workspace& workspace, bool without_gradients);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() override;

  /// A weight may have moved since the last run. False if one has changed in any other way.
  bool find_weights();
  /// False where a result is not the planned one.
  bool perform(const runtime::Executor& executor) {
    return executor.run(*this, workspace_.memory, frame_.bases);
  }
  [[nodiscard]] bool can_be_undone() const { return can_be_undone_; }
  void undo();
  nb::object result();

 private:
  std::byte* allocate(size_t buffer) override;
  void release(size_t buffer) override;
  bool call_node(size_t node) override;
  [[noreturn]] void reject_index(size_t node) override;
  void suspend() override { without_gil_.emplace(); }
  void resume() override { without_gil_.reset(); }

  void keep_for_this_run(size_t value, nb::object tensor);
  nb::object invoke(const Call& bound);
  PyObject* argument(const Slot& slot);
  PyObject* tensor(size_t value);
  nb::handle whole_tensor(size_t buffer);
  nb::object view_of(size_t value);
  /// How much of a tensor's layout is the one that was planned for that buffer.
  enum class Fit : uint8_t { None, Shape, Whole };
  Fit read(nb::handle tensor, size_t buffer, Layout& layout) const;
  bool accept(nb::handle result, const Slot& expected);
  bool accept_tensor(nb::handle result, size_t value);
  nb::object output(size_t index);

  const TorchApi& torch_ = TorchApi::get();
  Program& program_;
  const BoundTrace& trace_;
  const runtime::Plan& plan_;
  const Workspace& workspace_;
  Program::Frame& frame_;
  std::optional<nb::gil_scoped_release> without_gil_;
  bool restores_gradients_ = false;
  bool can_be_undone_ = true;
};

}  // namespace willrun::python
