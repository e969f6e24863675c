#pragma once

#include <map>
#include <string>

#include "model/variables.h"

namespace willrun {

/// What `pip install` would take from its configuration files and variables, by names such as
/// "index-url". `prefix` is the environment that pip belongs to, if that is known. pip itself is
/// not asked, since it may be absent and takes half a second to start.
std::map<std::string, std::string> read_pip_settings(const Variables& variables,
                                                     const std::string& prefix);

}  // namespace willrun
