#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/reports.h"

// What ops answers.

namespace willrun {

enum class OperatorPolicy : uint8_t { Willrun, Torchgen };
/// In the order of OperatorPolicy.
inline constexpr std::array<std::string_view, 2> kPolicyIds = {"willrun", "torchgen"};

enum class Refusal : uint8_t {
  Blocked,
  HandWritten,
  ArgumentType,
  NoPlainOut,
  NonTensorResult,
  AliasedInput
};
/// In the order of Refusal.
inline constexpr std::array<std::string_view, 6> kRefusalIds = {
    "blocked",           "hand-written", "argument-type", "no-plain-out-variant",
    "non-tensor-result", "aliased-input"};

struct OperatorVerdict {
  std::string name;  // the out variant, or the view
  bool is_view = false;
  std::string schema;
  std::string functional;  // empty where the group has none, as with the next
  std::string inplace;
  bool has_cpu_kernel = false;  // of its own, and not by way of other operators
  std::optional<Refusal> refusal;
  std::string detail;
};

struct OperatorReport {
  std::string yaml;
  OperatorPolicy policy = OperatorPolicy::Willrun;
  bool is_whole = false;  // no operator was named
  std::vector<OperatorVerdict> operators;
  std::string generated;  // the file of wrappers, if one was written
  std::vector<PathError> errors;
};

}  // namespace willrun
