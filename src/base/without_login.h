#pragma once

#include <string>
#include <string_view>

namespace willrun {

/// A path as output may show it. A URL loses any "user:password@" that was typed in it, its query,
/// which may be a signature, and its fragment. Anything else stays as it is.
std::string without_login(std::string_view path);

}  // namespace willrun
