#pragma once

#include <string>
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
  /// Whether the rule's filter takes the graph, even if another rule wins.
  [[nodiscard]] bool selects(const Rule& rule, const GraphFacts& graph) const;
  /// By the rules that have no condition.
  [[nodiscard]] Route route(uint64_t id) const;
  /// The same for every id, ascending.
  [[nodiscard]] std::vector<RoutedIds> ranges() const;

 private:
  const Catalog* catalog_;
  std::vector<RuleList> lists_;
};

/// Throws Error where two rules give one id different backends, or one key different values. The
/// lists are of one kind.
void refuse_conflicts(const std::vector<const RuleList*>& lists);

/// Each range of ids may get each key, so their product bounds time and memory. Throws Error.
void refuse_too_many_settings(const std::vector<RuleList>& lists);

/// One for each backend or key of the rules that is not among `known`, with the nearest that is.
std::vector<RuleWarning> unknown_names(const RuleList& list, const std::vector<std::string>& known);

/// The backends of PyTorch and willrun. A program may register more.
std::vector<std::string> usual_backends();

}  // namespace willrun
