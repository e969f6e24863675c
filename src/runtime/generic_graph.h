#pragma once

#include <optional>
#include <span>

#include "runtime/graph.h"

// A generic graph stands for the graphs of all calls that take one path through a model, whatever
// their shapes. It has a small program, which computes every size, stride and offset from those of
// the inputs. Among its instructions are guards: the comparisons of sizes that chose the path, and
// those that make each operator's arguments valid.

namespace willrun::runtime {

/// willrun.torch._static.sizes has the same numbers.
enum class Opcode : uint8_t {
  Input,     // `left` says which
  Constant,  // `left` is the number
  Add,
  Subtract,
  Multiply,
  Divide,  // rounding down, as Python does
  Equal,
  NotEqual,
  Less,
  NotLess,
};

/// Its operands are the places of earlier instructions.
struct Instruction {
  Opcode opcode = Opcode::Constant;
  int64_t left = 0;
  int64_t right = 0;
};

/// An integer among a node's arguments that the program computes.
struct Hole {
  size_t node = 0;
  size_t argument = 0;
  size_t item = 0;  // if the argument is a list
  size_t place = 0;
};

struct GenericGraph {
  Graph graph;  // each number in its values is a place in the program
  std::vector<Instruction> program;
  std::vector<Hole> holes;

  /// The result of each instruction, or nothing if a guard fails or a number overflows.
  [[nodiscard]] std::optional<Dims> evaluate(std::span<const int64_t> inputs) const;
  [[nodiscard]] Graph instantiate(const Dims& numbers) const;
};

}  // namespace willrun::runtime
