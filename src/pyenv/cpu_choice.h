#pragma once

#include <vector>

#include "model/artifact.h"
#include "pyenv/import_walk.h"

namespace willrun {

/// Whether a package is of no use on a CPU that cannot load its `modules`, however its Python code
/// imports them: each one crashes there, which no `except` catches, and nothing tests the CPU
/// first.
bool crashes_whichever_is_imported(const std::vector<const BinaryFile*>& modules,
                                   const PackageTree& tree);

/// Whether a Python source has a word that a test of the CPU would use.
bool names_cpu_test(std::string_view source);

}  // namespace willrun
