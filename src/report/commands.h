#pragma once

#include <string>
#include <vector>

#include "model/fix.h"

namespace willrun {

/// A line to paste for each of the fix's actions other than an edit, in the fix's shell.
std::vector<std::string> commands_of(const Fix& fix);

/// The lines to put into the file.
std::vector<std::string> lines_of(const EditRequirements& edit);

}  // namespace willrun
