#pragma once

#include <exception>
#include <string_view>

#include "runtime/crossover.h"
#include "runtime/plan.h"

namespace willrun::runtime {

/// Our kernels do not cover this case.
struct Unsuited : std::exception {};

inline void require(bool condition) {
  if (!condition) throw Unsuited();
}

/// A node that is being lowered. Asking for an argument as what it is not throws Unsuited.
class Site {
 public:
  Site(Graph& graph, size_t node, const PlanOptions& options);

  /// Without the overload, or the underscore of an in-place variant.
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::string_view full_name() const { return node_.name; }
  [[nodiscard]] bool is_inplace() const { return !node_.writes.empty(); }
  [[nodiscard]] int64_t lanes() const { return options_.kernels->lanes; }

  /// The one value that it gives, or changes in place.
  [[nodiscard]] size_t result() const { return result_; }
  [[nodiscard]] size_t float_result() const;
  [[nodiscard]] Value value(size_t id) const { return graph_.values[id]; }
  [[nodiscard]] Buffer buffer(size_t value) const { return graph_.buffer_of(value); }

  /// False for None, and past the last.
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

  /// Leaves the node to ATen if that is faster. On one thread, only a piece's size counts.
  void require_faster(Family family, int64_t work, int64_t pieces = 1) const;
  void emit(Kernel kernel, size_t written, std::vector<size_t> reads, int64_t work);
  void assign(size_t result, Function function, std::vector<Term> inputs);
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }

 private:
  Graph& graph_;
  size_t index_;
  const Node& node_;
  const PlanOptions& options_;
  std::string_view name_;
  size_t result_ = 0;
  std::vector<Step> steps_;
};

// Each emits nothing for an operator of another family.
void lower_elementwise(Site& site);
void lower_moves(Site& site);
void lower_products(Site& site);
void lower_rows(Site& site);
void lower_sliding(Site& site);

}  // namespace willrun::runtime
