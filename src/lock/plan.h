#pragma once

#include <optional>

#include "lock/contents.h"

namespace willrun {

/// See LockFile::plan_for.
InstallPlan plan_install(const LockContents& lock, const HostInfo& host, const LockChoice& choice,
                         std::optional<PythonAbi> likely_python);

}  // namespace willrun
