#pragma once

#include <optional>
#include <vector>

#include "ops/functions.h"

namespace willrun::ops {

/// The variants of one operator. A view stands alone, as the functional one.
struct Group {
  std::optional<Function> functional;
  std::optional<Function> inplace;
  std::optional<Function> mutating;  // it writes to arguments other than self
  std::optional<Function> out;
  bool is_view = false;

  [[nodiscard]] std::vector<const Function*> variants() const;
  /// What would be called: the out variant or the view. Null for a group that has neither.
  [[nodiscard]] const Function* callee() const;
};

/// In the order of the file, with the variants that `autogen` asks for.
std::vector<Group> group_functions(std::vector<Function> functions);

}  // namespace willrun::ops
