#pragma once

#include <optional>
#include <string_view>

#include "catalog/catalog.h"

namespace willrun {

/// `bounds` is like ">=sm_80,<sm_100", "gfx942,gfx950", ">=RDNA3" or "Xe2 or later". The device
/// must meet one of its vendor's names or lower bounds, and all the upper ones. Empty where its
/// architecture is not known. Throws Error for a name that is not understood.
std::optional<bool> meets(const Device& device, std::string_view bounds, const Catalog& catalog);

}  // namespace willrun
