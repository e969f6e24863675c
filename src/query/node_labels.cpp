#include "query/node_labels.h"

#include "base/collections.h"
#include "base/format.h"

namespace willrun {
namespace {

std::string label_of(std::optional<bool> value) {
  if (!value) return "";
  return *value ? "true" : "false";
}

std::string label_of(const std::optional<Version>& version) {
  return version ? version->text() : "";
}

std::string label_of(const std::optional<Finding>& finding) {
  return finding ? std::string(code_id(finding->code)) : "";
}

NodeLabels labels_of_kind(const Device& device) {
  const Driver& driver = device.driver;
  const auto amd = device.vendor == Vendor::Amd ? AmdTargetId::parse(device.target) : std::nullopt;
  const bool is_unusable = device.is_hidden() && !is_whole_gpu_beside_mig(device);
  const auto memory = device.memory.dedicated;
  NodeLabels labels = {{"vendor", std::string(vendor_id(device.vendor))},
                       {"product", device.name},
                       {"target", amd ? amd->processor : device.target},
                       {"sramecc", amd ? label_of(amd->sramecc) : ""},
                       {"xnack", amd ? label_of(amd->xnack) : ""},
                       {"memory", memory ? std::to_string(*memory >> 20U) : ""},
                       {"integrated", label_of(device.integrated)},
                       {"data-center", device.data_center ? "true" : ""},
                       {"brand", device.brand ? std::to_string(*device.brand) : ""},
                       {"driver", driver.version},
                       {driver.level_is_floor ? "least-level" : "level", label_of(driver.level)},
                       {"own-level", label_of(driver.own_level)},
                       {"doubt", label_of(device.doubt)},
                       {"fault", label_of(device.fault)},
                       {"unusable", is_unusable ? label_of(device.visibility.cause) : ""}};
  for (const auto& [part, version] : driver.firmware)
    labels.emplace_back("firmware." + part, std::to_string(version));
  return labels;
}

}  // namespace

bool is_whole_gpu_beside_mig(const Device& device) {
  const std::optional<Finding>& cause = device.visibility.cause;
  return cause && cause->code == Code::HiddenByMig && cause->severity == Severity::Note;
}

NodeLabels labels_for_verdicts(const Machine& machine) {
  std::vector<std::pair<NodeLabels, size_t>> kinds;
  for (const Device& device : machine.devices) {
    NodeLabels kind = labels_of_kind(device);
    auto* same = find_first(kinds, [&](const auto& each) { return each.first == kind; });
    ++(same != nullptr ? *same : kinds.emplace_back(std::move(kind), 0)).second;
  }
  NodeLabels labels;
  for (size_t i = 0; i < kinds.size(); ++i) {
    labels.emplace_back(formatted("gpu.{}.count", i), std::to_string(kinds[i].second));
    for (const auto& [name, value] : kinds[i].first)
      labels.emplace_back(formatted("gpu.{}.{}", i, name), value);
  }
  const HostInfo& host = machine.host;
  for (const CpuFeature feature : host.cpu_lacks.list())
    labels.emplace_back(formatted("host.cpu.{}", cpu_feature_id(feature)), "false");
  // In a pod these are the labeller's own, and say nothing of the node.
  if (host.container != true && host.libc) {
    labels.emplace_back("host.libc", host.libc->text());
    labels.emplace_back("host.glibcxx", label_of(host.glibcxx));
  }
  return labels;
}

}  // namespace willrun
