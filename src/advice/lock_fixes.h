#pragma once

#include <vector>

#include "model/finding.h"
#include "model/lock.h"

namespace willrun {

/// Turns what the fixes would install into changes to `file`, from which the lock is made.
void write_as_edits(std::vector<Finding>& findings, const InstallPlan& plan,
                    EditRequirements::File file);

}  // namespace willrun
