#pragma once

#include <string>

#include "app/bisect_runs.h"
#include "model/routing.h"

namespace willrun {

/// Looks for the pass or operator at fault where Inductor's stage is to blame, and saves a script
/// that shows the fault. `rules` leave only the culprit compiled. Throws Interrupted.
Narrowing narrow_down(const Culprit& culprit, const std::string& rules, BisectRuns& runs);

}  // namespace willrun
