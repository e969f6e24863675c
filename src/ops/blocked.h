#pragma once

#include <string_view>

namespace willrun::ops {

/// Why willrun's policy refuses an operator that its schema would allow; else empty.
std::string_view why_blocked(std::string_view name);

}  // namespace willrun::ops
