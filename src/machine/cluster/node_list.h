#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace willrun {

inline constexpr size_t kLargestNodeList = 512U << 20U;

/// The parts of a Kubernetes Node that say what hardware it has.
struct ClusterNode {
  std::string name;
  std::map<std::string, std::string> labels;
  std::map<std::string, std::string> capacity;  // "nvidia.com/gpu": "8"
  std::map<std::string, std::string> info;      // status.nodeInfo

  /// Empty where it has no such label.
  [[nodiscard]] std::string label(const std::string& key) const;
  /// The rest of the key, and the value, of each label whose key starts so.
  [[nodiscard]] std::map<std::string, std::string> labels_under(std::string_view prefix) const;
};

/// Whether a file that starts with these bytes is what kubectl prints of Kubernetes' objects.
bool is_from_kubectl(std::string_view opening);

/// The nodes of a List, a NodeList or one Node, in JSON. Throws Error for anything else.
std::vector<ClusterNode> read_node_list(std::string_view bytes);

}  // namespace willrun
