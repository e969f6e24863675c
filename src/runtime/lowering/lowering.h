#pragma once

// Lowering replaces a PyTorch operator with kernels of ours. Each rule is written for the case that
// it handles, and states its assumptions with `require`. If one does not hold, all that the rule
// emitted is dropped, and the node stays a call to ATen, which handles every case.

#include <exception>
#include <string_view>

#include "runtime/crossover.h"
#include "runtime/plan.h"

namespace willrun::runtime {

/// The steps that do a node's work: our kernels where they suit it, and else one call. It may add
/// buffers and values to the graph.
std::vector<Step> lower(Graph& graph, size_t node, const PlanOptions& options);

/// Our products never split their depth, and a deeper panel than this would leave the cache.
inline constexpr int64_t kDeepestPanel = 8192;

/// Thrown where our kernels do not cover a case. The node is then left to ATen.
struct Unsupported : std::exception {};

inline void require(bool condition) {
  if (!condition) throw Unsupported();
}

/// A node that is being lowered, and the steps emitted for it so far. Reading an argument as the
/// wrong type throws Unsupported.
class LoweringContext {
 public:
  LoweringContext(Graph& graph, size_t node, const PlanOptions& options);

  /// Without the overload, or the underscore of an in-place variant.
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::string_view full_name() const { return node_.name; }
  [[nodiscard]] bool is_inplace() const { return !node_.writes.empty(); }
  [[nodiscard]] int64_t lanes() const { return options_.kernels->lanes; }
  [[nodiscard]] int64_t threads() const { return options_.threads; }

  [[nodiscard]] const std::vector<size_t>& results() const { return node_.results; }
  /// The first value that it gives, or the one that it changes in place.
  [[nodiscard]] size_t result() const { return result_; }
  [[nodiscard]] size_t float_result() const;
  [[nodiscard]] Value value(size_t id) const { return graph_.values[id]; }
  [[nodiscard]] Buffer buffer(size_t value) const { return graph_.buffer_of(value); }

  /// False for an argument that is None or absent.
  [[nodiscard]] bool has(size_t argument) const;
  template <typename Kind>
  [[nodiscard]] const Kind& get(size_t argument) const {
    require(is<Kind>(argument));
    return std::get<Kind>(node_.arguments[argument]);
  }
  template <typename Kind>
  [[nodiscard]] bool is(size_t argument) const {
    return has(argument) && std::holds_alternative<Kind>(node_.arguments[argument]);
  }
  [[nodiscard]] size_t tensor(size_t argument) const { return get<Tensor>(argument).value; }
  [[nodiscard]] size_t floats(size_t argument) const;
  [[nodiscard]] size_t contiguous_floats(size_t argument) const;
  [[nodiscard]] double number(size_t argument) const;
  /// A dimension of a tensor of this rank, which may be counted from the end.
  [[nodiscard]] static size_t axis(int64_t given, size_t rank);

  size_t add_value(Value value);
  size_t add_temporary(const Dims& sizes);

  /// Leaves the node to ATen if that is faster. On one thread, only the size of one of
  /// the `pieces` counts, such as one matrix of a batch.
  void require_faster(Family family, int64_t work, int64_t pieces = 1) const;
  /// Leaves the node to ATen if it is past the crossover, on any host.
  void require_small(Family family, int64_t work) const;
  void emit(Kernel kernel, size_t written, std::vector<size_t> reads, int64_t work);
  /// Gives the last kernel another output.
  void also_write(size_t value);
  void assign(size_t result, Function function, std::vector<Term> inputs);
  [[nodiscard]] bool has_emitted() const { return !steps_.empty(); }
  std::vector<Step> take_steps() { return std::move(steps_); }

 private:
  Graph& graph_;
  size_t index_;
  const Node& node_;
  const PlanOptions& options_;
  std::string_view name_;
  size_t result_ = 0;
  std::vector<Step> steps_;
};

/// Whether each element of its result follows from the same element of its arguments.
bool is_elementwise(std::string_view full_name);

// Each of these lowers one family of operators, and emits nothing for any other.
void lower_elementwise(LoweringContext& context);
void lower_copies(LoweringContext& context);
void lower_gemm(LoweringContext& context);
void lower_reductions(LoweringContext& context);
void lower_convolution(LoweringContext& context);
void lower_lstm(LoweringContext& context);

/// Emits `written = left * right + bias` for batches of matrices. `reads` are the last three, or
/// two.
void emit_gemm(LoweringContext& context, size_t written, std::vector<size_t> reads);

/// Describes a product of single matrices for a kernel that runs it `repeats` times. If that pays
/// for packing the right one, this emits the packing and replaces `right`.
Gemm describe_repeated(LoweringContext& context, const Value& out, const Value& left, size_t& right,
                       int64_t repeats);

}  // namespace willrun::runtime
