#pragma once

#include <string_view>

namespace willrun::fuzz {

/// Takes any bytes. An Error is a fair answer; anything else that leaves it is a fault.
using Target = void (*)(std::string_view);

/// Null where none has that name.
Target find_target(std::string_view name);

}  // namespace willrun::fuzz
