#include "runtime/generic_graph.h"

#include <limits>

namespace willrun::runtime {
namespace {

bool compute(Opcode opcode, int64_t left, int64_t right, int64_t& result) {
  switch (opcode) {
    case Opcode::Add: return !__builtin_add_overflow(left, right, &result);
    case Opcode::Subtract: return !__builtin_sub_overflow(left, right, &result);
    case Opcode::Multiply: return !__builtin_mul_overflow(left, right, &result);
    case Opcode::Divide:
      if (right == 0 || left == std::numeric_limits<int64_t>::min()) return false;
      result = (left / right) - (left % right != 0 && (left < 0) != (right < 0) ? 1 : 0);
      return true;
    case Opcode::Equal: return left == right;
    case Opcode::NotEqual: return left != right;
    case Opcode::Less: return left < right;
    default: return left >= right;
  }
}

}  // namespace

std::optional<Dims> GenericGraph::evaluate(std::span<const int64_t> inputs) const {
  Dims numbers;
  numbers.reserve(program.size());
  for (const auto [opcode, left, right] : program) {
    const auto first = static_cast<size_t>(left);
    int64_t result = opcode == Opcode::Input ? inputs[first] : left;
    if (opcode > Opcode::Constant &&
        !compute(opcode, numbers[first], numbers[static_cast<size_t>(right)], result))
      return std::nullopt;
    numbers.push_back(result);
  }
  return numbers;
}

Graph GenericGraph::instantiate(const Dims& numbers) const {
  Graph made = graph;
  const auto fill = [&](int64_t& place) { place = numbers[static_cast<size_t>(place)]; };
  for (Value& value : made.values) {
    fill(value.offset);
    for (int64_t& each : value.sizes) fill(each);
    for (int64_t& each : value.strides) fill(each);
  }
  for (const Hole& hole : holes) {
    Argument& argument = made.nodes[hole.node].arguments[hole.argument];
    if (auto* list = std::get_if<Dims>(&argument)) (*list)[hole.item] = numbers[hole.place];
    if (auto* number = std::get_if<int64_t>(&argument)) *number = numbers[hole.place];
  }
  return made;
}

}  // namespace willrun::runtime
