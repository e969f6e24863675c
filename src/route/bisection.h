#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace willrun {

enum class Trial : uint8_t { Passes, Fails, Skipped };

using GraphIds = std::vector<uint64_t>;

/// The program's result with just these graphs compiled. They are ascending. The search may ask
/// the same thing twice.
using TryCompiling = std::function<Trial(const GraphIds& compiled)>;

struct FailingSet {
  GraphIds culprits;       // ascending
  GraphIds suspects;       // where skips stopped the search, the graphs that hold one more culprit
  bool is_minimal = true;  // a skip may leave that unproven
  bool is_reproduced = true;  // false where the same graphs have both failed and passed
};

/// A set that fails, of which no part does. `graphs` must fail together, and the empty set pass.
/// A lone culprit among n takes log2(n) trials, rounded up, and one more to confirm it.
FailingSet find_failing_set(const GraphIds& graphs, const TryCompiling& trial);

}  // namespace willrun
