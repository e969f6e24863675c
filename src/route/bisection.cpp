#include "route/bisection.h"

#include <algorithm>

#include "base/collections.h"

namespace willrun {
namespace {

GraphIds joined(GraphIds one, const GraphIds& other) {
  append(one, other);
  std::ranges::sort(one);
  return one;
}

/// The context passes, and fails with the candidates.
struct Search {
  GraphIds context;
  GraphIds candidates;

  /// Tries one side of a cut, and keeps the side that holds a culprit.
  bool settle(const GraphIds& tried, const GraphIds& rest, const TryCompiling& trial) {
    GraphIds compiled = joined(context, tried);
    const Trial result = trial(compiled);
    if (result == Trial::Skipped) return false;
    candidates = result == Trial::Fails ? tried : rest;
    if (result == Trial::Passes) context = std::move(compiled);
    return true;
  }

  /// Cuts in the middle, and after skips ever further from it. False if every cut was skipped.
  bool narrow(const TryCompiling& trial) {
    const auto size = std::ssize(candidates);
    for (ptrdiff_t attempt = 0; attempt < size; ++attempt) {
      const ptrdiff_t cut = (size / 2) + (attempt % 2 == 1 ? (attempt + 1) / 2 : -attempt / 2);
      if (cut < 1 || cut >= size) continue;
      const GraphIds front(candidates.begin(), candidates.begin() + cut);
      const GraphIds back(candidates.begin() + cut, candidates.end());
      if (settle(front, back, trial) || settle(back, front, trial)) return true;
    }
    return false;
  }
};

/// A failure that came and went during the search leaves graphs in the set that have no part in it.
FailingSet without_bystanders(FailingSet found, const TryCompiling& trial) {
  for (const uint64_t id : GraphIds(found.culprits)) {
    GraphIds others = found.culprits;
    std::erase(others, id);
    if (!others.empty() && trial(others) == Trial::Fails) found.culprits = std::move(others);
  }
  return found;
}

}  // namespace

FailingSet find_failing_set(const GraphIds& graphs, const TryCompiling& trial) {
  FailingSet found;
  Search search{.candidates = graphs};
  while (!search.candidates.empty()) {
    while (search.candidates.size() > 1) {
      if (search.narrow(trial)) continue;
      found.suspects = search.candidates;
      found.is_minimal = false;
      return found;
    }
    const GraphIds earlier = found.culprits;
    found.culprits = joined(earlier, search.candidates);
    const Trial alone = trial(found.culprits);
    if (alone == Trial::Fails) return without_bystanders(std::move(found), trial);
    if (alone == Trial::Skipped) found.is_minimal = false;
    // If no trial has failed yet, the failure that was given may have been chance.
    const GraphIds beside = joined(search.context, search.candidates);
    if (trial(beside) == Trial::Passes) return {.is_reproduced = false};
    // It needs a partner, which is among the graphs that were compiled beside it.
    search.candidates.clear();
    std::ranges::set_difference(search.context, earlier, std::back_inserter(search.candidates));
    search.context = found.culprits;
  }
  return found;
}

}  // namespace willrun
