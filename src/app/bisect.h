#pragma once

#include "app/bisect_runs.h"
#include "catalog/catalog.h"
#include "model/routing.h"

namespace willrun {

/// Throws Error if the command cannot start, and Interrupted.
BisectReport bisect(const BisectRequest& request, const Catalog& catalog);

}  // namespace willrun
