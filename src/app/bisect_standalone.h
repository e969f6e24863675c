#pragma once

#include <string>

#include "app/bisect_runs.h"
#include "model/routing.h"

namespace willrun {

/// The backend to which a rule gives a graph so that it is written out.
inline constexpr const char* kCapturingBackend = "willrun_capture";

/// Saves a script that shows the culprit's fault with only PyTorch, or says why there is none.
/// `rules` give it to kCapturingBackend. `backend` is empty for the one that the program chose.
/// Throws Interrupted.
Standalone save_standalone(uint64_t graph, const std::string& rules, const std::string& backend,
                           BisectRuns& runs);

}  // namespace willrun
