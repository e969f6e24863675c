#include "runtime/lowering/lowering.h"

#include "base/collections.h"
#include "base/text.h"

namespace willrun::runtime {

LoweringContext::LoweringContext(Graph& graph, size_t node, const PlanOptions& options)
    : graph_(graph), index_(node), node_(graph.nodes[node]), options_(options), name_(node_.name) {
  name_ = name_.substr(0, name_.find('.'));
  require(node_.is_pure &&
          node_.results.size() + node_.writes.size() == (name_ == "lstm" ? 3 : 1) &&
          consume_suffix(name_, "_") == is_inplace());
  result_ = is_inplace() ? node_.writes.front() : node_.results.front();
  const Value& written = graph.values[result_];
  require(written.count() > 0 && written.rank() < kMostAxes && !buffer(result_).dtype.empty());
  // Only ATen can tell autograd that a tensor which others hold has been written to.
  require(!is_inplace() || !buffer(result_).is_shared());
  for (const size_t id : node_.reads) {
    const Value& read = graph.values[id];
    require(read.rank() < kMostAxes && !buffer(id).dtype.empty() &&
            (read == written || !read.may_overlap(written)));
  }
}

size_t LoweringContext::float_result() const {
  require(buffer(result_).dtype == "float32");
  return result_;
}

bool LoweringContext::has(size_t argument) const {
  return argument < node_.arguments.size() &&
         !std::holds_alternative<std::monostate>(node_.arguments[argument]);
}

size_t LoweringContext::floats(size_t argument) const {
  const size_t id = tensor(argument);
  require(buffer(id).dtype == "float32" && graph_.values[id].count() > 0);
  return id;
}

size_t LoweringContext::contiguous_floats(size_t argument) const {
  require(value(floats(argument)).is_contiguous());
  return floats(argument);
}

double LoweringContext::number(size_t argument) const {
  return is<int64_t>(argument) ? static_cast<double>(get<int64_t>(argument))
                               : get<double>(argument);
}

size_t LoweringContext::axis(int64_t given, size_t rank) {
  const auto counted = static_cast<size_t>(given < 0 ? given + static_cast<int64_t>(rank) : given);
  require(counted < rank);
  return counted;
}

size_t LoweringContext::add_value(Value value) {
  graph_.values.push_back(std::move(value));
  return graph_.values.size() - 1;
}

size_t LoweringContext::add_temporary(const Dims& sizes) { return graph_.add_buffer({}, sizes); }

void LoweringContext::require_faster(Family family, int64_t work, int64_t pieces) const {
  if (options_.threads == 1) work /= pieces;
  require(work <= most_work(family, options_.threads, lanes()) || options_.takes_large(family));
}

void LoweringContext::require_small(Family family, int64_t work) const {
  require(work <= most_work(family, options_.threads, lanes()));
}

void LoweringContext::emit(Kernel kernel, size_t written, std::vector<size_t> reads, int64_t work) {
  steps_.push_back({{index_}, {written}, std::move(reads), std::move(kernel), {}, work});
}

void LoweringContext::also_write(size_t value) { steps_.back().writes.push_back(value); }

void LoweringContext::assign(size_t result, Function function, std::vector<Term> inputs) {
  Step& step = steps_.emplace_back(Step{{index_}, {result}});
  for (const Term& term : inputs) {
    if (term.value) step.reads.push_back(*term.value);
  }
  step.chain.push_back({function, result, std::move(inputs)});
}

std::vector<Step> lower(Graph& graph, size_t node, const PlanOptions& options) {
  if (options.kernels != nullptr && !graph.nodes[node].is_unchecked) {
    try {
      LoweringContext context(graph, node, options);
      for (const auto family : {lower_copies, lower_elementwise, lower_gemm, lower_reductions,
                                lower_convolution, lower_lstm}) {
        family(context);
        if (context.has_emitted()) return context.take_steps();
      }
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): ATen has every case
    }
  }
  Step call{{node}, graph.nodes[node].writes, graph.nodes[node].reads};
  append(call.writes, graph.nodes[node].results);
  return {std::move(call)};
}

}  // namespace willrun::runtime
