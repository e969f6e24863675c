#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/crossover.h"
#include "runtime/graph.h"
#include "runtime/kernels/kernels.h"

namespace willrun::runtime {

/// A tensor or a number.
struct Term {
  std::optional<size_t> value;
  float number = 0;
};

/// `result = function(inputs)`, for each element.
struct Assignment {
  Function function = Function::Identity;
  size_t result = 0;
  std::vector<Term> inputs;
};

/// One unit of work: a kernel of ours, or else a call of its one node through PyTorch.
struct Step {
  std::vector<size_t> nodes;
  std::vector<size_t> writes;  // values; a kernel's operands are these, then the reads
  std::vector<size_t> reads;
  std::optional<Kernel> kernel;
  std::vector<Assignment> chain;  // elementwise work, which fusion turns into a kernel
  int64_t work = 0;               // multiplications or elements
  std::vector<size_t> allocate;   // the buffers to allocate before it runs
  std::vector<size_t> release;    // and those to release after it
  int64_t threads = 1;            // that share the kernel's blocks

  [[nodiscard]] bool is_call() const { return !kernel && chain.empty(); }
};

/// Where a buffer's memory comes from.
enum class Storage : uint8_t {
  Unused,    // fusion made it unnecessary
  External,  // an input or a weight
  Constant,  // made once, by the prelude
  Arena,     // a fixed place in memory that every run reuses
  PerRun,    // allocated in each run, by us or by an ordinary call
};

struct PlanOptions {
  const KernelTable* kernels = nullptr;  // null leaves everything to ATen
  int64_t threads = 1;                   // ATen's thread count
  /// Whether our kernels take the operators of a family that are past its crossover.
  std::function<bool(Family)> takes_large = [](Family) { return false; };
};

struct Plan {
  Graph graph;
  const KernelTable* kernels = nullptr;
  std::vector<Step> prelude;  // the folded steps, which run once
  std::vector<Step> steps;
  std::vector<Storage> storage;  // for each buffer
  std::vector<int64_t> offsets;  // in the arena, which begins with the kernels' scratch
  int64_t scratch_bytes = 0;
  int64_t arena_bytes = 0;
};

Plan make_plan(Graph graph, const PlanOptions& options);

}  // namespace willrun::runtime
