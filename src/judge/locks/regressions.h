#pragma once

#include <vector>

#include "judge/locks/lock_judge.h"

namespace willrun {

struct LockChange {
  std::vector<Result> results;  // those that are worse, or that cannot be compared
  std::vector<Regression> regressions;
};

/// What `lock` has made worse than `old` on one machine, as it is given and not as planned for.
LockChange compare_locks(const LockContents& old, const LockContents& lock, const Machine& machine,
                         const Catalog& catalog, bool strict);

}  // namespace willrun
