#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/schema.h"

namespace willrun::ops {

/// What runs an operator on dense CPU tensors.
enum class Kernel : uint8_t {
  None,
  Cpu,
  Explicit,   // one for every backend, which calls other operators
  Implicit,   // the same, and it gives the derivative too
  Generated,  // by autogen: it calls another variant and copies
};

/// An entry of native_functions.yaml.
struct Function {
  Schema schema;
  Kernel kernel = Kernel::None;
  bool is_structured = false;
  bool has_manual_binding = false;
  bool returns_const = false;
  std::vector<std::string> tags;
  std::vector<std::string> autogen;
};

/// Throws Error with the line at fault.
std::vector<Function> parse_functions(std::string_view yaml);

}  // namespace willrun::ops
