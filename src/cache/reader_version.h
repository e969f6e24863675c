#pragma once

#include <string_view>

namespace willrun {

/// A hash of the code that reads a layer or a wheel, which the build makes.
std::string_view reader_version();

}  // namespace willrun
