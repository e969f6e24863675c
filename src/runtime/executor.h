#pragma once

#include <span>

#include "runtime/plan.h"

namespace willrun::runtime {

/// What a plan needs of the framework that owns the tensors. A plan of kernels alone only asks it
/// for its outputs' memory.
class Host {
 public:
  virtual ~Host() = default;

  /// Memory for a buffer that lies outside the arena, in the layout of its whole value.
  virtual std::byte* allocate(size_t buffer) = 0;
  virtual void release(size_t buffer) = 0;
  /// Runs a node that has no kernel, and sets the bases of the buffers that it allocates. False
  /// where its result is not the planned one.
  virtual bool call_node(size_t node) = 0;
  /// A kernel has met an index that is out of range.
  [[noreturn]] virtual void reject_index(size_t node) = 0;
  /// These two surround a long run of kernels, in which nothing else is asked of it.
  virtual void suspend() {}
  virtual void resume() {}
};

/// Replays steps of a plan, which must outlive it. Runs in different arenas may overlap.
class Executor {
 public:
  Executor(const Plan& plan, const std::vector<Step>& steps);

  /// `bases` has each buffer's address. It stops, and gives false, where a call does.
  bool run(Host& host, std::byte* arena, std::span<std::byte*> bases) const;

 private:
  struct Address {
    size_t buffer = 0;
    int64_t bytes = 0;
  };
  /// One call, or a run of consecutive kernels.
  struct Stage {
    std::span<const Step> steps;
    std::vector<size_t> allocate;
    std::vector<size_t> release;
    std::vector<Address> addresses;  // of all the kernels' operands
    int64_t work = 0;
    bool is_call = false;
  };

  /// The step that met a bad index, if any.
  const Step* launch(const Stage& stage, std::byte* arena, std::span<std::byte*> bases) const;

  const KernelTable* kernels_;
  std::vector<Stage> stages_;
};

}  // namespace willrun::runtime
