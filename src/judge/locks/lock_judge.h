#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "model/reports.h"

namespace willrun {

/// A lock file or a set of requirements, as far as it has been read for some machines.
struct LockContents {
  PlannedInstall planned;
  std::string file;  // that the packages' lines are in; empty for a requirement by itself
  EditRequirements::File edited = EditRequirements::File::Requirements;
  bool is_compared = false;           // with an older one, whose releases are the ones to offer
  bool is_resolved = true;            // or else that would take the network
  std::vector<std::string> left_out;  // packages whose requirements only a build would tell
  std::optional<PythonEnvironment> environment;  // unless some of the wheels are unread
};

/// Whether no installer would get through it, so that there is no need to read its wheels.
bool cannot_be_installed(const InstallPlan& plan);

/// The machine as the plan takes it to be, with none of its own files.
Machine as_planned_for(Machine machine, const InstallPlan& plan);

/// One result for each device, as for the environment that it would make.
std::vector<Result> judge_lock(const LockContents& lock, const Machine& machine,
                               const Catalog& catalog, bool strict);

}  // namespace willrun
