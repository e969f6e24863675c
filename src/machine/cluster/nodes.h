#pragma once

#include <string_view>
#include <vector>

#include "catalog/catalog.h"

namespace willrun {

/// A machine for each node in the JSON of `kubectl get nodes`, with or without GPUs. Throws Error.
std::vector<Machine> cluster_machines(std::string_view bytes, const Catalog& catalog);

}  // namespace willrun
