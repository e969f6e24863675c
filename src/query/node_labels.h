#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/machine.h"

namespace willrun {

/// Keys without our prefix, and values that are not yet cut to what Kubernetes allows.
using NodeLabels = std::vector<std::pair<std::string, std::string>>;

/// All that a verdict on this machine rests on, from which machine/cluster makes it again.
NodeLabels labels_for_verdicts(const Machine& machine);

/// Whether CUDA only leaves this whole GPU out beside a MIG instance, so that a pod can be given
/// it.
bool is_whole_gpu_beside_mig(const Device& device);

}  // namespace willrun
