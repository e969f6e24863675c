#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "model/reports.h"

// A Machine that is a node of a Kubernetes cluster.

namespace willrun {

/// The field by which Kubernetes selects a node by name. Every node has it among its `labels`.
inline constexpr const char* kNodeNameField = "metadata.name";
/// Of the labels that `willrun export labels` writes.
inline constexpr std::string_view kOwnLabelPrefix = "willrun.feature.node.kubernetes.io/";

inline bool is_node(const Machine& machine) { return !machine.labels.empty(); }

/// A control plane or a CPU pool, as far as its labels show.
inline bool is_node_without_gpu(const Machine& machine) {
  return is_node(machine) && machine.devices.empty();
}

/// The names of the nodes that are in no group, and so were not judged.
inline std::vector<std::string> nodes_left_out(const CheckReport& report) {
  std::vector<std::string> names;
  if (std::ranges::all_of(report.machines, is_node_without_gpu)) return names;
  for (const Machine& machine : report.machines) {
    if (is_node_without_gpu(machine)) names.push_back(machine.name);
  }
  return names;
}

}  // namespace willrun
