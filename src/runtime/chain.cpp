#include "runtime/chain.h"

#include <algorithm>

#include "base/collections.h"
#include "runtime/nest.h"

namespace willrun::runtime {
namespace {

Map::Access access_to(const Buffer& buffer, int64_t stride, bool is_written) {
  if (buffer.dtype == "bool") return Map::Access::Bools;
  if (buffer.dtype == "int64") return Map::Access::Longs;
  if (buffer.dtype == "int32") return Map::Access::Ints;
  return stride == 1 || (stride == 0 && is_written) ? Map::Access::Direct : Map::Access::Strided;
}

void lay_out(Map& map, const Graph& graph, const Step& step) {
  std::vector<size_t> operands = step.writes;
  append(operands, step.reads);
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const size_t operand : operands) values.push_back(graph.values[operand]);
  map.outer = simplified(broadcast_nest(graph.values[step.chain.front().result].sizes, values));
  map.columns = take_innermost(map.outer);
  map.rows = take_innermost(map.outer);
  map.block_columns = std::min(map.columns.size, Map::kBlock);
  map.pitch = round_up(map.block_columns, kMostLanes);
  map.block_rows = std::min(map.rows.size, Map::kBlock / map.pitch);
  map.written = step.writes.size();
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t stride = map.columns.size == 1 ? 1 : map.columns.strides.at(i);
    map.operands.push_back(access_to(graph.buffer_of(operands[i]), stride, i < map.written));
  }
}

}  // namespace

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
  std::vector<size_t> stored;  // assignments
  for (size_t i = 0; i < chain.size(); ++i) {
    if (is_needed(chain[i].result) && source_of(chain[i].result, chain.size()) == i) {
      stored.push_back(i);
      step.writes.push_back(chain[i].result);
    }
  }
  Map map;
  for (size_t i = 0; i < chain.size(); ++i) {
    for (const Term& term : chain[i].inputs) {
      if (!term.value) {
        map.constants.insert(map.constants.end(), kMostLanes, term.number);
      } else if (source_of(*term.value, i) == i &&
                 std::ranges::none_of(step.reads, same_as(*term.value))) {
        step.reads.push_back(*term.value);
      }
    }
  }
  const size_t operands = step.writes.size() + step.reads.size();
  size_t next_constant = operands;
  size_t next_temporary = operands + (map.constants.size() / kMostLanes);
  map.temporaries = chain.size() - stored.size();
  if (operands > kMostOperands || next_temporary + map.temporaries > Map::kMostRegisters)
    return false;

  for (size_t i = 0; i < chain.size(); ++i) {
    const auto register_of = [&](const Term& term) -> size_t {
      if (!term.value) return next_constant++;
      if (const size_t source = source_of(*term.value, i); source < i)
        return map.instructions[source].result;
      const auto read = std::ranges::find_if(step.reads, same_as(*term.value));
      return stored.size() + static_cast<size_t>(read - step.reads.begin());
    };
    const auto place = static_cast<size_t>(std::ranges::find(stored, i) - stored.begin());
    Map::Instruction instruction{
        chain[i].function, static_cast<uint8_t>(place < stored.size() ? place : next_temporary++)};
    for (size_t k = 0; k < chain[i].inputs.size(); ++k)
      instruction.inputs.at(k) = static_cast<uint8_t>(register_of(chain[i].inputs[k]));
    map.instructions.push_back(instruction);
  }
  lay_out(map, graph, step);
  step.work = graph.values[chain.front().result].count() * std::ssize(chain);
  step.kernel = std::move(map);
  return true;
}

}  // namespace willrun::runtime
