#pragma once

#include <compare>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/reports.h"

namespace willrun {

/// Kubernetes' NodeSelectorRequirement. Its key is a label's, or kNodeNameField.
struct NodeRequirement {
  std::string key;
  std::string operation;  // "In", "NotIn" or "DoesNotExist"
  std::vector<std::string> values;

  auto operator<=>(const NodeRequirement&) const = default;
};

/// A node meets a term if it meets all of its requirements.
using NodeTerm = std::vector<NodeRequirement>;

/// Admits the nodes that meet any of its terms.
struct NodeAffinity {
  std::string path;
  size_t admitted = 0;
  std::vector<NodeTerm> terms;
};

/// The affinity that admits exactly the nodes where the results of one path are `runs` or `jit`.
/// Empty unless that is so on some of the nodes with GPUs, and not on others.
std::optional<NodeAffinity> node_affinity(std::span<const Result> path, const CheckReport& report);

/// The lines of YAML for a pod's spec.
std::vector<std::string> affinity_yaml(const NodeAffinity& affinity);

}  // namespace willrun
