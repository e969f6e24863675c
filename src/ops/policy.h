#pragma once

#include "model/operators.h"
#include "ops/groups.h"
#include "ops/torchgen_lists.h"

namespace willrun::ops {

/// Whether the group can run as an out variant or a view. `lists` may be null for willrun's policy.
OperatorVerdict judge_operator(const Group& group, OperatorPolicy policy,
                               const TorchgenLists* lists);

}  // namespace willrun::ops
