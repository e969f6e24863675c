#pragma once

#include <string_view>

// The targets for text that holds secrets. None connects.

namespace willrun::fuzz {

/// What a token service, a registry that refuses, or a credential helper answers.
void tokens(std::string_view input);

/// Two lines: a wheel's URL, and the value of UV_INDEX.
void index_logins(std::string_view input);

}  // namespace willrun::fuzz
