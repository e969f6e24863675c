#pragma once

#include "catalog/catalog.h"
#include "model/reports.h"

namespace willrun {

/// The cache of facts about images' layers, after clearing it if that is asked for.
CacheReport look_at_cache(bool clears, const Catalog& catalog);

}  // namespace willrun
