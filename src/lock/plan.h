#pragma once

#include <optional>

#include "lock/parsed_lock.h"

namespace willrun {

/// See LockFile::plan_for.
InstallPlan plan_install(const ParsedLock& lock, const HostInfo& host, const LockChoice& choice,
                         std::optional<PythonAbi> likely_python);

}  // namespace willrun
