#pragma once

#include <vector>

#include "route/rules.h"

namespace willrun {

/// Rules that have been read and found free of conflicts. It borrows the catalog.
class Router {
 public:
  /// PyTorch's variable comes before willrun's of the same kind, as it is applied first. Throws
  /// Error for a conflict.
  Router(const std::vector<RuleText>& texts, const Catalog& catalog);

  [[nodiscard]] const std::vector<RuleList>& lists() const { return lists_; }

  /// Rules with conditions are tried first, in order.
  [[nodiscard]] Route route(const GraphFacts& graph) const;
  /// By the rules that have no condition.
  [[nodiscard]] Route route(uint64_t id) const;
  /// The same for every id, ascending.
  [[nodiscard]] std::vector<RoutedIds> ranges() const;

 private:
  const Catalog* catalog_;
  std::vector<RuleList> lists_;
};

}  // namespace willrun
