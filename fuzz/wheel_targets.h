#pragma once

#include <string_view>

// The targets for the wheels of a lock. Neither connects, or uses the user's cache.

namespace willrun::fuzz {

/// A zip, or else its members, each after the mark of a tree.
void wheels(std::string_view input);

/// Changes to a wheel's entry in the cache, and then the members of that wheel.
void saved_wheels(std::string_view input);

}  // namespace willrun::fuzz
