#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/environment.h"
#include "model/finding.h"
#include "model/lock.h"

namespace willrun {

/// The shortest chain of requirements that brings each package of a lock in.
class Origins {
 public:
  /// It borrows the plan. Where a lock does not list dependencies, the environment's metadata does.
  Origins(const InstallPlan& plan, const PythonEnvironment* environment, std::string file);

  [[nodiscard]] std::optional<LockOrigin> of(const std::string& package) const;

 private:
  struct Step {
    const LockedPackage* package = nullptr;
    std::vector<Step*> dependencies;
    const Step* from = nullptr;
    bool is_required = false;
    bool is_reached = false;
  };

  static void spread_from(std::vector<Step*> roots);

  std::string project_;
  std::string file_;
  std::map<std::string, Step> steps_;
};

}  // namespace willrun
