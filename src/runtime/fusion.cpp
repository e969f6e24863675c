// Run one by one, the operators of `relu(x * a + b)` would each write a whole tensor and read it
// back. Fusion makes one kernel of such a chain, so that the values between them never leave the
// cache.
//
// There is no compiler at run time. A chain becomes a few instructions for a small interpreter,
// whose registers are blocks of up to 512 floats. Each instruction is one vectorised loop over a
// block, which makes the cost of interpreting it negligible.
//
// The pass is greedy, and looks only at the step before. An elementwise step becomes the activation
// of a preceding GEMM, or extends a preceding chain, or starts a new one. Before that, each
// convolution takes in the batch norm, residual and activation that follow it, as its epilogue.

#include "runtime/fusion.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "base/collections.h"
#include "runtime/loop_nest.h"

namespace willrun::runtime {
namespace {

Elementwise::Access access_to(const Buffer& buffer, int64_t stride, bool is_written) {
  if (buffer.dtype == "bool") return Elementwise::Access::Bool;
  if (buffer.dtype == "int64") return Elementwise::Access::Int64;
  if (buffer.dtype == "int32") return Elementwise::Access::Int32;
  return stride == 1 || (stride == 0 && is_written) ? Elementwise::Access::Direct
                                                    : Elementwise::Access::Strided;
}

/// Chooses the loops and the size of a block.
void lay_out(Elementwise& work, const Graph& graph, const Step& step) {
  std::vector<size_t> operands = step.writes;
  append(operands, step.reads);
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const size_t operand : operands) values.push_back(graph.values[operand]);
  work.outer = coalesced(broadcast_loops(graph.values[step.chain.front().result].sizes, values));
  work.columns = take_innermost(work.outer);
  work.rows = take_innermost(work.outer);
  work.block_columns = std::min(work.columns.size, Elementwise::kBlock);
  work.pitch = round_up(work.block_columns, kMostLanes);
  work.block_rows = std::min(work.rows.size, Elementwise::kBlock / work.pitch);
  work.written = step.writes.size();
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t stride = work.columns.size == 1 ? 1 : work.columns.strides.at(i);
    work.operands.push_back(access_to(graph.buffer_of(operands[i]), stride, i < work.written));
  }
}

/// Compiles a step's chain into one kernel, which stores only the values that are needed
/// afterwards. It returns false if there are too many operands or registers, which one assignment
/// never has.
bool compile_chain(const Graph& graph, Step& step, const std::function<bool(size_t)>& is_needed) {
  const std::vector<Assignment>& chain = step.chain;
  const auto same_as = [&](size_t value) {
    return [&graph, value](size_t other) { return graph.values[other] == graph.values[value]; };
  };
  /// The last assignment to a value before `end`, or `end`.
  const auto source_of = [&](size_t value, size_t end) {
    for (size_t i = end; i > 0; --i) {
      if (same_as(value)(chain[i - 1].result)) return i - 1;
    }
    return end;
  };

  step.writes.clear();
  step.reads.clear();
  std::vector<size_t> stored;  // the assignments whose results go to memory
  for (size_t i = 0; i < chain.size(); ++i) {
    if (is_needed(chain[i].result) && source_of(chain[i].result, chain.size()) == i) {
      stored.push_back(i);
      step.writes.push_back(chain[i].result);
    }
  }
  Elementwise work;
  for (size_t i = 0; i < chain.size(); ++i) {
    for (const Term& term : chain[i].inputs) {
      if (!term.value) {
        work.constants.insert(work.constants.end(), kMostLanes, term.number);
      } else if (source_of(*term.value, i) == i &&
                 std::ranges::none_of(step.reads, same_as(*term.value))) {
        step.reads.push_back(*term.value);
      }
    }
  }
  const size_t operands = step.writes.size() + step.reads.size();
  size_t next_constant = operands;
  size_t next_temporary = operands + (work.constants.size() / kMostLanes);
  work.temporaries = chain.size() - stored.size();
  if (operands > kMostOperands || next_temporary + work.temporaries > Elementwise::kMostRegisters)
    return false;

  for (size_t i = 0; i < chain.size(); ++i) {
    const auto register_of = [&](const Term& term) -> size_t {
      if (!term.value) return next_constant++;
      if (const size_t source = source_of(*term.value, i); source < i)
        return work.instructions[source].result;
      const auto read = std::ranges::find_if(step.reads, same_as(*term.value));
      return stored.size() + static_cast<size_t>(read - step.reads.begin());
    };
    const auto place = static_cast<size_t>(std::ranges::find(stored, i) - stored.begin());
    Elementwise::Instruction instruction{
        chain[i].function, static_cast<uint8_t>(place < stored.size() ? place : next_temporary++)};
    for (size_t k = 0; k < chain[i].inputs.size(); ++k)
      instruction.inputs.at(k) = static_cast<uint8_t>(register_of(chain[i].inputs[k]));
    work.instructions.push_back(instruction);
  }
  lay_out(work, graph, step);
  step.work = graph.values[chain.front().result].count() * std::ssize(chain);
  step.kernel = std::move(work);
  return true;
}

/// For each buffer, the last step that reads it. One that outside code can reach has no last step.
std::vector<size_t> last_reads(const Graph& graph, const std::vector<Step>& steps) {
  std::vector<size_t> last(graph.buffers.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const size_t value : steps[i].reads) last[graph.values[value].buffer] = i;
  }
  const std::vector<bool> is_output = output_buffers(graph);
  for (size_t i = 0; i < last.size(); ++i) {
    if (is_output[i] || graph.buffers[i].is_shared()) last[i] = std::numeric_limits<size_t>::max();
  }
  return last;
}

/// Whether `next` can share the chain's loop: it has the same shape, and no write overlaps another
/// operand without being that very operand.
bool can_fuse(const Graph& graph, const std::vector<Assignment>& chain, const Assignment& next) {
  const auto clashes = [&](size_t written, const Assignment& other) {
    const auto with = [&](size_t value) {
      return graph.values[written].may_overlap(graph.values[value]) &&
             graph.values[written] != graph.values[value];
    };
    return with(other.result) || std::ranges::any_of(other.inputs, [&](const Term& term) {
             return term.value && with(*term.value);
           });
  };
  return std::ranges::all_of(chain, [&](const Assignment& earlier) {
    return graph.values[earlier.result].sizes == graph.values[next.result].sizes &&
           !clashes(earlier.result, next) && !clashes(next.result, earlier);
  });
}

/// Makes a unary function the activation of the GEMM before it, if it applies to that whole result.
bool fuse_activation(const Graph& graph, Step& step, const Assignment& next, bool is_last_read) {
  auto* gemm = step.kernel ? std::get_if<Gemm>(&*step.kernel) : nullptr;
  const auto input = next.inputs.front().value;
  if (gemm == nullptr || gemm->activation != Function::Identity || next.inputs.size() != 1 ||
      next.function == Function::Identity || !input)
    return false;
  const Value& out = graph.values[step.writes.front()];
  const Value& in = graph.values[*input];
  const Value& result = graph.values[next.result];
  if (in.buffer != out.buffer || in.count() != out.count() || !in.is_contiguous() ||
      !out.is_contiguous() || !result.is_contiguous() || !(is_last_read || result == in))
    return false;
  gemm->activation = next.function;
  step.writes.front() = next.result;
  return true;
}

bool share_a_buffer(const Graph& graph, const std::vector<size_t>& values, size_t other) {
  return std::ranges::any_of(values, [&](size_t value) {
    return graph.values[value].buffer == graph.values[other].buffer;
  });
}

/// Adds `next` to an epilogue, if it is a stage that can still come. Its input `at` is the sums.
bool extend(const Graph& graph, Epilogue& epilogue, const Assignment& next, size_t at) {
  const Dims& sizes = graph.values[next.result].sizes;
  const auto is_shaped = [&](size_t input, const Dims& wanted) {
    const auto value = next.inputs[input].value;
    return value && graph.buffer_of(*value).dtype == "float32" &&
           graph.values[*value].sizes == wanted && graph.values[*value].is_contiguous();
  };
  const auto bound = [&](float& which, bool is_free) {
    const Term& term = next.inputs.back();
    if (!is_free || term.value || std::isnan(term.number)) return false;
    which = term.number;
    return true;
  };
  const bool has_most = epilogue.most != Epilogue{}.most;
  const bool is_bounded = has_most || epilogue.least != Epilogue{}.least;
  if (epilogue.activation != Function::Identity) return false;
  if (next.function == Function::Max) return bound(epilogue.least, !is_bounded);
  if (next.function == Function::Min) return bound(epilogue.most, !has_most);
  if (is_bounded) return false;
  if (next.function == Function::Relu) {
    epilogue.least = 0;
  } else if (next.inputs.size() == 1) {
    epilogue.activation = next.function;
  } else if (next.function == Function::Add) {
    return is_shaped(1 - at, sizes) && !std::exchange(epilogue.has_residual, true);
  } else {
    Dims channels(sizes.size() - 1, 1);
    channels.front() = sizes[1];
    return next.function == Function::MultiplyAdd && !epilogue.has_residual &&
           is_shaped(1, channels) && is_shaped(2, channels) &&
           !std::exchange(epilogue.has_scale, true);
  }
  return true;
}

/// Makes `next` a part of a convolution's step, if it works on that whole result.
bool fuse_epilogue(const Graph& graph, Step& step, Convolution& work, const Assignment& next,
                   bool is_last_read) {
  const Value& out = graph.values[step.writes.front()];
  const Value& result = graph.values[next.result];
  const auto sums = std::ranges::find_if(next.inputs, [&](const Term& term) {
    return term.value && graph.values[*term.value] == out;
  });
  // Only a residual may be written over, since other blocks are still to read the rest.
  if (sums == next.inputs.end() || result.sizes != out.sizes || !result.is_contiguous() ||
      graph.buffer_of(next.result).dtype != "float32" || !(is_last_read || result == out) ||
      (result != out && share_a_buffer(graph, step.reads, next.result)))
    return false;
  std::vector<size_t> others;
  for (const Term& term : next.inputs) {
    if (term.value && &term != &*sums) others.push_back(*term.value);
  }
  // A batch norm takes the second axis for the channels, which it is not without a batch.
  const bool has_channels =
      out.sizes[0] == work.images && out.sizes[1] == work.groups * work.out_channels;
  if (share_a_buffer(graph, others, step.writes.front()) ||
      (next.function == Function::MultiplyAdd && !has_channels) ||
      !extend(graph, work.epilogue, next, static_cast<size_t>(sums - next.inputs.begin())))
    return false;
  step.writes.front() = next.result;
  append(step.reads, others);
  return true;
}

/// Whether a step can run before a convolution, and is as small as those for a batch norm's scale.
bool can_overtake(const Graph& graph, const Step& step, const Step& convolution) {
  const size_t written = step.writes.front();
  const size_t out = convolution.writes.front();
  return graph.values[written].rank() == 1 && !share_a_buffer(graph, step.reads, out) &&
         !share_a_buffer(graph, convolution.reads, written) &&
         !share_a_buffer(graph, convolution.writes, written);
}

std::vector<Step> fuse_epilogues(const Graph& graph, std::vector<Step> steps) {
  const std::vector<size_t> last = last_reads(graph, steps);
  std::vector<Step> fused;
  fused.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    Step* previous = fused.empty() || step.chain.empty() ? nullptr : &fused.back();
    auto* work = previous != nullptr && previous->kernel
                     ? std::get_if<Convolution>(&*previous->kernel)
                     : nullptr;
    if (work == nullptr) {
      fused.push_back(std::move(step));
    } else if (fuse_epilogue(graph, *previous, *work, step.chain.front(),
                             last[graph.values[previous->writes.front()].buffer] <= i)) {
      add_unique(previous->nodes, step.nodes.front());
    } else {
      const bool overtakes = can_overtake(graph, step, *previous);
      fused.insert(fused.end() - (overtakes ? 1 : 0), std::move(step));
    }
  }
  return fused;
}

}  // namespace

std::vector<Step> fuse(const Graph& graph, std::vector<Step> steps) {
  steps = fuse_epilogues(graph, std::move(steps));
  const std::vector<size_t> last = last_reads(graph, steps);
  std::vector<Step> fused;
  fused.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    if (step.chain.empty()) {
      fused.push_back(std::move(step));
      continue;
    }
    const Assignment next = step.chain.front();
    const auto is_needed = [&](size_t value) { return last[graph.values[value].buffer] > i; };
    if (!fused.empty()) {
      Step& previous = fused.back();
      bool is_joined = !previous.writes.empty() &&
                       fuse_activation(graph, previous, next, !is_needed(previous.writes.front()));
      if (!previous.chain.empty() && can_fuse(graph, previous.chain, next)) {
        Step longer = previous;
        longer.chain.push_back(next);
        is_joined = compile_chain(graph, longer, is_needed);
        if (is_joined) previous = std::move(longer);
      }
      if (is_joined) {
        add_unique(previous.nodes, step.nodes.front());
        continue;
      }
    }
    compile_chain(graph, step, is_needed);
    fused.push_back(std::move(step));
  }
  return fused;
}

}  // namespace willrun::runtime
