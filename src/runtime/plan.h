#pragma once

#include <optional>
#include <vector>

#include "runtime/graph.h"
#include "runtime/kernels/kernels.h"

namespace willrun::runtime {

/// A tensor or a number.
struct Term {
  std::optional<size_t> value;
  float number = 0;
};

struct Assignment {
  Function function = Function::Same;
  size_t result = 0;
  std::vector<Term> inputs;
};

/// A kernel of ours, or else a call of its one node.
struct Step {
  std::vector<size_t> nodes;
  std::vector<size_t> writes;  // values; with the reads after them, a kernel's operands
  std::vector<size_t> reads;
  std::optional<Kernel> kernel;
  std::vector<Assignment> chain;  // until fusion makes a kernel of it
  int64_t work = 0;               // multiplications or elements
  std::vector<size_t> allocate;   // buffers, before it runs
  std::vector<size_t> release;    // and after

  [[nodiscard]] bool is_call() const { return !kernel && chain.empty(); }
};

enum class Home : uint8_t {
  None,      // fusion left nothing of it
  Given,     // an input or a weight
  Constant,  // made once, by the prelude
  Arena,
  Fresh,  // made anew in each run, by us or by an ordinary call
};

struct PlanOptions {
  const KernelSet* kernels = nullptr;  // null leaves everything to ATen
  int64_t threads = 1;                 // that ATen would use; 0 takes our kernels at any size
};

struct Plan {
  Graph graph;
  const KernelSet* kernels = nullptr;
  std::vector<Step> prelude;
  std::vector<Step> steps;
  std::vector<Home> homes;       // for each buffer
  std::vector<int64_t> offsets;  // in the arena, which begins with the kernels' scratch
  int64_t arena_bytes = 0;
};

Plan make_plan(Graph graph, const PlanOptions& options);

}  // namespace willrun::runtime
