#pragma once

#include <string>
#include <vector>

#include "ops/groups.h"

namespace willrun::ops {

/// The source of a Python module with a wrapper for each group's out variant or view. A policy must
/// have accepted them.
std::string generate_wrappers(const std::vector<const Group*>& groups);

}  // namespace willrun::ops
