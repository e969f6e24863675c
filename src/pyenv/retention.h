#pragma once

#include "catalog/catalog.h"
#include "fs/retention.h"
#include "model/cpu.h"

namespace willrun {

/// What the loader and the environment reader want of each file. It borrows the catalog.
Retention environment_retention(const Catalog& catalog, CpuFeatures sought = {});

}  // namespace willrun
