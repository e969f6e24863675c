#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/graph.h"
#include "model/reports.h"

// What route and bisect answer.

namespace willrun {

/// No program reaches it, so it stands for "and all that follow".
inline constexpr uint64_t kLastGraphId = std::numeric_limits<int64_t>::max();

/// Both ends are included.
struct IdRange {
  uint64_t first = 0;
  uint64_t last = 0;

  /// "3", "5-9" or ">=12".
  [[nodiscard]] std::string text() const;
};

enum class RuleKind : uint8_t { Backends, Inductor, Dynamo };
inline constexpr std::array kRuleKinds = {RuleKind::Backends, RuleKind::Inductor, RuleKind::Dynamo};

struct RuleKindNames {
  std::string_view option;
  std::string_view variable;
  std::string_view pytorch_variable;
};

constexpr RuleKindNames names_of(RuleKind kind) {
  constexpr std::array<RuleKindNames, 3> kNames = {
      {{"backends", "WILLRUN_BACKENDS", "TORCH_COMPILE_OVERRIDE_BACKENDS"},
       {"inductor", "WILLRUN_INDUCTOR_CONFIGS", "TORCH_COMPILE_OVERRIDE_INDUCTOR_CONFIGS"},
       {"dynamo", "WILLRUN_DYNAMO_CONFIGS", "TORCH_COMPILE_OVERRIDE_DYNAMO_CONFIGS"}}};
  return kNames.at(static_cast<size_t>(kind));
}

/// A value of a setting, with its Python type.
struct SettingValue {
  enum class Type : uint8_t { None, Bool, Int, Float, Text };

  Type type = Type::None;
  std::string text;  // as Python prints it, but text has no quotes and infinity is 1e999
  /// Equal just where Python's == holds, so 1, 1.0 and True share one.
  std::string identity;

  /// With quotes around text.
  [[nodiscard]] std::string shown() const;
};

struct Setting {
  std::string key;
  SettingValue value;
};
using Settings = std::vector<Setting>;

struct RuleWarning {
  Code code{};
  std::string source;  // the flag or variable
  std::string part;    // the text that it is about
  size_t column = 0;   // of that text, in characters from 1; 0 where it is about the whole
  std::string message;
  bool is_about_pytorch = false;  // willrun itself reads the part as it was meant

  /// The message behind its place.
  [[nodiscard]] std::string text() const;
};

/// What the rules give a graph. A member is empty where no rule applies.
struct Route {
  std::vector<std::string> backends;  // tried in order
  std::string rule;                   // the one that named them
  Settings inductor;
  Settings dynamo;
};

struct RoutedIds {
  IdRange ids;
  Route route;
};

struct ConditionalRule {
  RuleKind kind = RuleKind::Backends;
  std::string text;
};

struct RouteReport {
  bool has_rules = false;
  std::vector<RoutedIds> graphs;  // those asked for
  std::vector<RoutedIds> ranges;  // every id, where none was asked for
  std::vector<ConditionalRule> conditional;
  std::vector<RuleWarning> warnings;
  std::vector<PathError> errors;
};

struct TracedFunction : SourceFunction {
  std::vector<std::string> classes;  // several where they inherit it; none where it is unknown

  /// As the router's report has them: "Block.forward".
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> found;
    found.reserve(classes.size());
    for (const std::string& each : classes) found.push_back(each + "." + written_name(name));
    return found.empty() ? std::vector{written_name(name)} : found;
  }
};

struct TracedGraph {
  uint64_t id = 0;
  /// More than one where processes, or runs between resets, use the id for different frames.
  std::vector<TracedFunction> functions;
  bool reached_inductor = false;
};

/// Where a graph's fault first appears.
enum class Stage : uint8_t { Unknown, AotEager, Inductor, OwnBackend };

/// A script that shows a graph's fault with only PyTorch.
struct Standalone {
  std::string script;
  std::string obstacle;  // why there is none
};

/// What PyTorch's compiler bisector found within a graph.
struct Narrowing {
  std::string part;              // "lowerings"; empty where none was found at fault
  std::optional<uint64_t> step;  // the first of that part with which the command fails
  std::string name;              // of that step's pass or operator
  std::string script;            // runs the user's command
  Standalone standalone;
};

struct Culprit {
  TracedGraph graph;
  size_t group = 0;  // those of one group fail only together
  Stage stage = Stage::Unknown;
  std::optional<Narrowing> narrowing;
};

enum class BisectOutcome : uint8_t { Found, Undecided, NeverFails, AlwaysFails, NothingCompiled };

struct BisectReport {
  BisectOutcome outcome = BisectOutcome::Undecided;
  std::string explanation;  // empty for a plain find
  size_t graphs = 0;
  std::vector<Culprit> culprits;
  std::vector<TracedGraph> suspects;  // that skipped runs left undecided
  std::string rule;
  std::string stable_rule;  // by function; empty where that would not name the same graphs
  bool is_rule_verified = false;
  Fix workaround;  // it sets PyTorch's variable
  size_t runs = 0;
  size_t stage_runs = 0;
  size_t narrowing_runs = 0;
  size_t standalone_runs = 0;
  size_t repeat_runs = 0;
  size_t resumed_runs = 0;  // of all those, how many an earlier start had made
  std::string logs;
  std::vector<PathError> errors;
};

}  // namespace willrun
