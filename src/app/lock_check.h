#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/check.h"

namespace willrun {

struct LockCheck {
  std::vector<Result> results;
  std::vector<PlannedInstall> planned;
  std::vector<Regression> regressions;
  PythonInstall install;
};

/// Judges each machine by the wheels that it would get. Nothing where `path` is no lock file,
/// requirements file or requirement.
std::optional<LockCheck> check_lock(const std::string& path, const std::vector<Machine>& machines,
                                    const CheckRequest& request, const Catalog& catalog,
                                    const Progress& progress);

/// Where the packages of an environment that is not installed would lie.
PythonInstall planned_install(const std::string& path, const HostInfo& host);

}  // namespace willrun
