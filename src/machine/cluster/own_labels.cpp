// Reads what query/node_labels.cpp writes.

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "machine/cluster/node_gpus.h"
#include "model/node.h"

namespace willrun {
namespace {

/// The node's labels that start so after our prefix, under the rest of their keys.
ClusterNode own_labels(const ClusterNode& node, std::string_view start) {
  return {.labels = node.labels_under(formatted("{}{}", kOwnLabelPrefix, start))};
}

/// A label has room for a finding's code alone.
std::optional<Finding> labelled_finding(const std::string& id, Severity severity) {
  if (id.empty()) return std::nullopt;
  const Code code = code_from_id(id).value_or(Code::DeviceError);
  return Finding{
      .code = code,
      .severity = severity,
      .message = formatted("willrun on the node labelled this GPU with {}", id),
      .fixes = {
          {"Run willrun devices where the node's labels are made, for the cause and its fix"}}};
}

Device labelled_device(Vendor vendor, const std::string& target, const std::string& product,
                       GpuLabelNames& names) {
  const Device device = names.find(vendor, product);
  auto stated = names.catalog().device_for_target(target);
  if (!stated) return {.vendor = vendor, .name = device.name};
  stated->name = device.name;
  stated->data_center = device.data_center && device.arch == stated->arch;
  return *stated;
}

void read_driver_labels(const ClusterNode& gpu, Driver& driver) {
  driver.version = gpu.label("driver");
  driver.level_is_floor = !gpu.label("least-level").empty();
  driver.level = Version::parse(gpu.label(driver.level_is_floor ? "least-level" : "level"));
  driver.own_level = Version::parse(gpu.label("own-level"));
  for (const auto& [part, version] : gpu.labels_under("firmware.")) {
    if (const auto number = parse_number(version)) driver.firmware[part] = *number;
  }
}

NodeGpus read_kind(const ClusterNode& gpu, Vendor vendor, GpuLabelNames& names) {
  std::string target = gpu.label("target");
  for (const std::string mode : {"sramecc", "xnack"}) {
    if (!gpu.label(mode).empty()) target += ":" + mode + (gpu.label(mode) == "true" ? "+" : "-");
  }
  Device device = labelled_device(vendor, target, gpu.label("product"), names);
  if (!gpu.label("integrated").empty()) device.integrated = gpu.label("integrated") == "true";
  device.data_center = gpu.label("data-center") == "true";
  device.brand = parse_number(gpu.label("brand"));
  if (const auto mebibytes = parse_number(gpu.label("memory")))
    device.memory.dedicated = *mebibytes << 20U;
  read_driver_labels(gpu, device.driver);
  device.doubt = labelled_finding(gpu.label("doubt"), Severity::Warning);
  device.fault = labelled_finding(gpu.label("fault"), Severity::Error);
  device.visibility.cause = labelled_finding(gpu.label("unusable"), Severity::Error);
  if (device.visibility.cause) device.visibility.state = VisibilityState::Hidden;
  return {device, parse_number(gpu.label("count")).value_or(1)};
}

/// An older willrun wrote only what holds for all of the cards.
std::vector<NodeGpus> read_summary(const ClusterNode& own, GpuLabelNames& names) {
  std::vector<NodeGpus> gpus;
  for (const auto& [arch, count] : own.labels_under("gpu.count.")) {
    const auto stated = names.catalog().device_for_target(arch);
    if (!stated) continue;
    Device device = labelled_device(stated->vendor, arch, own.label("gpu.product"), names);
    // Intel's arch is a platform of several chips.
    if (Device named = names.find(stated->vendor, own.label("gpu.product")); named.arch == arch)
      device = std::move(named);
    if (device.vendor == Vendor::Nvidia) {
      device.driver =
          labelled_nvidia_driver(device, own.label("cuda.driver-version.full"),
                                 own.label("cuda.runtime-version.full"), names.catalog());
    } else if (device.vendor == Vendor::Amd) {
      device.driver.level = Version::parse(own.label("rocm.runtime-version.full"));
    }
    gpus.push_back({device, parse_number(count).value_or(1)});
  }
  const auto vendor = vendor_from_id(own.label("gpu.vendor"));
  if (gpus.empty() && vendor && vendor != Vendor::Apple)
    gpus.push_back({labelled_device(*vendor, "", own.label("gpu.product"), names)});
  return gpus;
}

}  // namespace

std::vector<NodeGpus> gpus_by_own_labels(const ClusterNode& node, GpuLabelNames& names) {
  std::vector<NodeGpus> gpus;
  while (gpus.size() < kMostNamedGpus) {
    const ClusterNode kind = own_labels(node, formatted("gpu.{}.", gpus.size()));
    const auto vendor = vendor_from_id(kind.label("vendor"));
    if (!vendor || vendor == Vendor::Apple) break;
    gpus.push_back(read_kind(kind, *vendor, names));
  }
  return gpus.empty() ? read_summary(own_labels(node, ""), names) : gpus;
}

void read_own_host_labels(const ClusterNode& node, HostInfo& host) {
  const ClusterNode own = own_labels(node, "host.");
  for (const auto& [id, value] : own.labels_under("cpu.")) {
    const auto feature = cpu_feature_from_id(id);
    if (feature && value == "false") host.cpu_lacks = host.cpu_lacks | CpuFeatures{*feature};
  }
  host.libc = CLibrary::parse(own.label("libc"));
  if (!host.libc) return;
  host.glibcxx = Version::parse(own.label("glibcxx"));
  // A pod brings its own, which --os can name.
  host.is_os_assumed = true;
  host.assumed.push_back(formatted("{}, as on the node itself", host.libc->text()));
}

}  // namespace willrun
