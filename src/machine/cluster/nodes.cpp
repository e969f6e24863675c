#include "machine/cluster/nodes.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "machine/cluster/node_gpus.h"
#include "machine/features.h"
#include "model/node.h"

namespace willrun {
namespace {

/// Node Feature Discovery labels only the features that a CPU has, and by default it leaves out the
/// older ones. An absent label says something only where the list is seen to be the usual one.
CpuFeatures lacked_by_cpuid_labels(const ClusterNode& node) {
  using enum CpuFeature;
  constexpr std::array<std::pair<const char*, CpuFeature>, 5> kOfX86 = {
      {{"MOVBE", Movbe}, {"AVX", Avx}, {"FMA3", Fma}, {"AVX2", Avx2}, {"AVX512F", Avx512}}};
  const auto flags = node.labels_under("feature.node.kubernetes.io/cpu-cpuid.");
  if (flags.contains("FP") && flags.contains("ASIMD"))
    return flags.contains("ATOMICS") ? CpuFeatures{} : CpuFeatures{Lse};
  CpuFeatures lacked;
  if (!flags.contains("FXSR") && !flags.contains("CMPXCHG8")) return lacked;
  for (const auto& [flag, feature] : kOfX86) {
    if (!flags.contains(flag)) lacked = lacked | CpuFeatures{feature};
  }
  return lacked;
}

/// A pod brings its own C library, so none is taken from the name of the node's system.
HostInfo host_of_node(const ClusterNode& node) {
  const auto info = [&](const char* field, const char* label = "") {
    const auto found = node.info.find(field);
    return found != node.info.end() && !found->second.empty() ? found->second : node.label(label);
  };
  HostInfo host{.platform = {info("operatingSystem", "kubernetes.io/os"),
                             info("architecture", "kubernetes.io/arch")},
                .os_name = info("osImage"),
                .kernel = info("kernelVersion"),
                .cpu_lacks = lacked_by_cpuid_labels(node)};
  if (host.platform.cpu == "amd64") host.platform.cpu = "x86_64";
  if (host.platform.cpu == "arm64") host.platform.cpu = "aarch64";
  read_own_host_labels(node, host);
  return host;
}

Finding unidentified_on_node(const Device& device) {
  const char* labeller = "the NodeFeatureRules of Intel's GPU plugin";
  if (device.vendor == Vendor::Nvidia) labeller = "NVIDIA's GPU Feature Discovery";
  if (device.vendor == Vendor::Amd) labeller = "AMD's node labeller";
  const bool has_name = !device.name.empty();
  return {.code = Code::UnknownDevice,
          .severity = Severity::Warning,
          .message = has_name ? formatted("the node's labels name {}, which does not settle the "
                                          "GPU's architecture",
                                          device.name)
                              : formatted("the node has an {} GPU, and its labels do not say which",
                                          vendor_name(device.vendor)),
          .fixes = {{formatted("Label the node with {}, or with willrun export labels{}", labeller,
                               has_name ? "; or add the GPU to your catalog overlay" : "")}}};
}

void add_node_gpus(NodeGpus gpus, Machine& machine, const Catalog& catalog) {
  Device& device = gpus.device;
  if (device.arch.empty()) {
    if (!device.doubt) device.doubt = unidentified_on_node(device);
    if (device.name.empty()) device.name = formatted("{} GPU", vendor_name(device.vendor));
  }
  add_features(device, catalog, {.windows = machine.host.platform.os == "windows"});
  if (device.doubt) add_unique(machine.findings, *device.doubt);
  if (device.fault) add_unique(machine.findings, *device.fault);
  if (device.visibility.cause) add_unique(machine.findings, *device.visibility.cause);
  auto number =
      static_cast<uint64_t>(std::ranges::count(machine.devices, device.vendor, &Device::vendor));
  auto index =
      static_cast<uint64_t>(std::ranges::count_if(machine.devices, [&](const Device& each) {
        return each.vendor == device.vendor && !each.is_hidden();
      }));
  const uint64_t room = kMostNamedGpus - machine.devices.size();
  for (uint64_t i = 0; i < std::min(std::max<uint64_t>(gpus.count, 1), room); ++i) {
    device.id = formatted("{}:{}", vendor_id(device.vendor), number++);
    if (!device.is_hidden()) device.visibility.index = index++;
    machine.devices.push_back(device);
  }
}

Machine machine_of_node(ClusterNode node, GpuLabelNames& names) {
  Machine machine{.name = node.name, .host = host_of_node(node), .is_in_fleet = true};
  std::vector<NodeGpus> gpus = gpus_by_own_labels(node, names);
  // Our labeller may have run in a pod that was shown no GPU.
  if (gpus.empty()) gpus = gpus_by_vendor_labels(node, names);
  for (NodeGpus& each : gpus) add_node_gpus(std::move(each), machine, names.catalog());
  // Beside a card that works, an idle iGPU is how things were meant to be.
  if (machine.has_visible_card()) {
    std::erase_if(machine.findings, [&](const Finding& finding) {
      return std::ranges::none_of(machine.devices, [&](const Device& device) {
        return device.integrated != true &&
               (device.is_hidden_by(finding) || device.doubt == finding || device.fault == finding);
      });
    });
  }
  sort_by_severity(machine.findings);
  machine.labels = std::move(node.labels);
  machine.labels[kNodeNameField] = machine.name;
  return machine;
}

}  // namespace

std::vector<Machine> cluster_machines(std::string_view bytes, const Catalog& catalog) {
  constexpr size_t kMostGpus = 200'000;
  GpuLabelNames names(catalog);
  std::vector<Machine> machines;
  size_t gpus = 0;
  for (ClusterNode& node : read_node_list(bytes)) {
    gpus += machines.emplace_back(machine_of_node(std::move(node), names)).devices.size();
    if (gpus > kMostGpus) throw Error(formatted("it passes the limit of {} GPUs", kMostGpus));
  }
  return machines;
}

}  // namespace willrun
