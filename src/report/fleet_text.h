#pragma once

#include <span>

#include "model/reports.h"
#include "report/page.h"

namespace willrun {

/// "2 x H100 (sm_90), driver 570.26 (CUDA 12.8)".
std::string describe_kind(const Machine& machine);

/// The members without their folder and extension, with runs of numbers joined: "node[01-03,07]".
/// A cloud's nodes have random names, so only the first few are given unless `is_whole`.
std::string describe_members(const MachineGroup& group, const std::vector<Machine>& machines,
                             bool is_whole);

/// For one path on a cluster: the nodes that were left out, and the affinity for the others.
void write_cluster(Page& page, std::span<const Result> path, const CheckReport& report);

}  // namespace willrun
