#pragma once

#include <vector>

#include "catalog/catalog.h"
#include "model/reports.h"

namespace willrun {

/// Turns what the fixes would install into changes to `file`, from which the lock is made.
void write_as_edits(std::vector<Finding>& findings, const InstallPlan& plan,
                    EditRequirements::File file);

/// Where builds are too new or too old for the machine and no better one is known, offers bounds
/// that make the resolver look further. That is only a try, but a lock is cheap to check again.
void offer_other_releases(Result& result, const InstallPlan& plan,
                          const PythonEnvironment* environment, const Catalog& catalog);

/// Puts first, for each failure of a package that has changed, going back to what the old lock had.
void offer_old_releases(Result& result, const std::vector<Regression::Bump>& bumps,
                        const InstallPlan& plan, EditRequirements::File file);

}  // namespace willrun
