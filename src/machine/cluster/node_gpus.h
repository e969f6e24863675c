#pragma once

#include <map>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "machine/cluster/node_list.h"

namespace willrun {

/// A node's GPUs of one kind. The device has no arch where the labels do not identify it.
struct NodeGpus {
  Device device;
  uint64_t count = 1;
};

/// Finds the GPUs that labels name. It remembers each name, which is compared with every product.
class GpuLabelNames {
 public:
  explicit GpuLabelNames(const Catalog& catalog) : catalog_(&catalog) {}

  /// For a name as a label spells it: "Tesla-T4". It has no arch if the name does not settle one.
  Device find(Vendor vendor, const std::string& label);
  [[nodiscard]] const Catalog& catalog() const { return *catalog_; }

 private:
  const Catalog* catalog_;
  std::map<std::pair<Vendor, std::string>, Device> known_;
};

/// By the labels of `willrun export labels`; none where the node lacks them.
std::vector<NodeGpus> gpus_by_own_labels(const ClusterNode& node, GpuLabelNames& names);
/// Sets what those labels say of the host.
void read_own_host_labels(const ClusterNode& node, HostInfo& host);

/// By the labels of the vendors, the clouds and Node Feature Discovery, and by its capacity.
std::vector<NodeGpus> gpus_by_vendor_labels(const ClusterNode& node, GpuLabelNames& names);

/// NVIDIA's driver, from labels for its version and its CUDA release. Either may be empty.
Driver labelled_nvidia_driver(const Device& device, const std::string& version,
                              const std::string& cuda, const Catalog& catalog);

}  // namespace willrun
