#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/routing.h"
#include "route/conditions.h"
#include "route/id_set.h"

// Rules are "filter:value;...". A filter is clauses joined by commas, and a clause is terms joined
// by &. PyTorch knows only clauses of one term about the id.

namespace willrun {

struct Clause {
  std::optional<IdSet> ids;
  std::vector<Condition> conditions;
};

struct Rule {
  std::string text;
  std::string value;            // as it was written
  IdSet ids;                    // of the clauses that have no condition
  std::vector<Clause> clauses;  // the others
  std::vector<std::string> backends;
  Settings settings;
  size_t column = 0;
};

enum class Dialect : uint8_t {
  Willrun,
  ForPytorch,  // read as willrun's, with a warning for whatever PyTorch lacks
  Pytorch,     // just as PyTorch reads it
};

struct RuleText {
  RuleKind kind = RuleKind::Backends;
  std::string source;  // the flag, option or variable
  std::string text;
  Dialect dialect = Dialect::Willrun;
};

struct RuleList {
  RuleKind kind = RuleKind::Backends;
  std::string source;
  std::vector<Rule> rules;
  std::vector<RuleWarning> warnings;
};

/// A malformed part is skipped with a warning. Throws Error for a condition that names nothing.
RuleList parse_rules(const RuleText& input, const Catalog& catalog);

}  // namespace willrun
