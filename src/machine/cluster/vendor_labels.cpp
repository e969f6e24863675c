// Many programs label a node, and each knows less than the one before: the vendor's own labeller,
// the instance type, the PCI ids, the cloud's name for the GPU, and last the mere signs that a GPU
// is there. For each vendor, the first that identifies the GPUs is believed.

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "catalog/product_names.h"
#include "machine/cluster/node_gpus.h"

namespace willrun {
namespace {

bool offers_gpus(const std::string& resource, Vendor vendor) {
  switch (vendor) {
    case Vendor::Nvidia:
      return resource.starts_with("nvidia.com/gpu") || resource.starts_with("nvidia.com/mig-");
    case Vendor::Amd:
      return resource == "amd.com/gpu" || matches_pattern(resource, "amd.com/*px_nps#");
    case Vendor::Intel: return resource == "gpu.intel.com/i915" || resource == "gpu.intel.com/xe";
    case Vendor::Apple: break;
  }
  return false;
}

/// What one of Node Feature Discovery's PCI labels holds. Its configuration chooses the fields.
struct PciLabel {
  std::string pci_class;
  std::optional<uint64_t> device;
};

class VendorLabelReader {
 public:
  VendorLabelReader(const ClusterNode& node, Vendor vendor, GpuLabelNames& names)
      : node_(&node), vendor_(vendor), names_(&names), catalog_(&names.catalog()) {}

  std::vector<NodeGpus> read() {
    std::vector<NodeGpus> gpus;
    for (const auto source : {&VendorLabelReader::by_labeller, &VendorLabelReader::by_instance_type,
                              &VendorLabelReader::by_pci_ids, &VendorLabelReader::by_accelerator}) {
      std::vector<NodeGpus> found = (this->*source)();
      // The iGPU of a control plane is for no pod, unless a device plugin offers it.
      std::erase_if(found, [&](const NodeGpus& each) {
        return each.device.integrated == true && source == &VendorLabelReader::by_pci_ids &&
               offered() == 0;
      });
      const bool is_settled = !found.empty() && std::ranges::none_of(found, is_unidentified);
      if (gpus.empty() || is_settled) gpus = std::move(found);
      if (is_settled) break;
    }
    if (gpus.empty() && shows_a_gpu()) gpus.push_back({{.vendor = vendor_}});
    if (vendor_ == Vendor::Nvidia) {
      for (NodeGpus& each : gpus) add_nvidia_state(each.device);
    }
    return gpus;
  }

 private:
  static bool is_unidentified(const NodeGpus& gpus) { return gpus.device.arch.empty(); }

  [[nodiscard]] std::string label(const std::string& key) const { return node_->label(key); }

  /// The first of these labels that the node has.
  [[nodiscard]] std::string either(std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      if (node_->labels.contains(key)) return label(key);
    }
    return {};
  }

  /// How many GPUs a device plugin offers, which counts a shared one several times.
  [[nodiscard]] uint64_t offered() const {
    uint64_t most = 0;
    for (const auto& [resource, amount] : node_->capacity) {
      if (offers_gpus(resource, vendor_))
        most = std::max(most, parse_number(amount).value_or(1));  // a thousand is "1k"
    }
    return most;
  }

  [[nodiscard]] uint64_t count_in(const std::string& text) const {
    return parse_number(text).value_or(offered());
  }

  [[nodiscard]] NodeGpus with_pci_id(std::string_view id, uint64_t count) const {
    const auto number = parse_number(id, 16);
    return {number ? catalog_->device_for_pci_id(vendor_, *number) : Device{.vendor = vendor_},
            count};
  }

  std::vector<NodeGpus> by_labeller() {
    switch (vendor_) {
      case Vendor::Nvidia: return by_gpu_feature_discovery();
      case Vendor::Amd: return by_amd_labeller();
      case Vendor::Intel: return by_intel_rules();
      case Vendor::Apple: break;
    }
    return {};
  }

  std::vector<NodeGpus> by_gpu_feature_discovery() {
    const std::string whole = label("nvidia.com/gpu.product");
    std::string_view product = whole;
    consume_suffix(product, "-SHARED");
    const size_t mig = product.find("-MIG-");
    Device device = names_->find(vendor_, std::string(product.substr(0, mig)));
    auto stated = catalog_->device_for_target("sm_" + label("nvidia.com/gpu.compute.major") +
                                              label("nvidia.com/gpu.compute.minor"));
    if (stated && label("nvidia.com/gpu.compute.minor").size() == 1 &&
        stated->arch != device.arch) {
      stated->name = device.name;
      device = *stated;
    }
    if (device.name.empty() && device.arch.empty()) return {};
    const uint64_t mebibytes = parse_number(label("nvidia.com/gpu.memory")).value_or(0);
    if (mebibytes != 0 && device.integrated != true) device.memory.dedicated = mebibytes << 20U;
    // There the count is of MIG instances, of which a process gets one.
    if (mig != std::string_view::npos) return {{device}};
    return {{device, count_in(label("nvidia.com/gpu.count"))}};
  }

  /// The labeller writes KIND=VALUE where all the GPUs agree, and KIND.VALUE=COUNT otherwise or
  /// under its older prefix.
  [[nodiscard]] std::map<std::string, std::string> amd_counts(std::string_view kind) const {
    auto counts = node_->labels_under(formatted("beta.amd.com/gpu.{}.", kind));
    const std::string common = label(formatted("amd.com/gpu.{}", kind));
    if (!common.empty()) return {{common, counts[common]}};
    counts.merge(node_->labels_under(formatted("amd.com/gpu.{}.", kind)));
    const std::string older = label(formatted("beta.amd.com/gpu.{}", kind));
    if (counts.empty() && !older.empty()) counts[older];
    return counts;
  }

  std::vector<NodeGpus> by_amd_labeller() {
    std::vector<NodeGpus> by_id;
    for (const auto& [id, count] : amd_counts("device-id"))
      by_id.push_back(with_pci_id(id, count_in(count)));
    if (!by_id.empty() && std::ranges::none_of(by_id, is_unidentified)) return by_id;
    std::vector<NodeGpus> by_name;
    for (const auto& [name, count] : amd_counts("product-name"))
      by_name.push_back({names_->find(vendor_, name), count_in(count)});
    return by_name.size() < by_id.size() ? by_id : by_name;
  }

  /// Intel's rules name only its data center cards; their PCI ids cover the rest.
  std::vector<NodeGpus> by_intel_rules() {
    const std::string product = label("gpu.intel.com/product");
    if (product.empty()) return {};
    return {{names_->find(vendor_, product), count_in(label("gpu.intel.com/device.count"))}};
  }

  /// Those of this vendor that may be GPUs: "pci-0302_10de.present" or "pci-10de_20b0.present".
  [[nodiscard]] std::vector<PciLabel> pci_labels() const {
    std::vector<PciLabel> found;
    for (const auto& [key, value] : node_->labels_under("feature.node.kubernetes.io/pci-")) {
      std::string_view rest = key;
      if (!consume_suffix(rest, ".present") || value != "true") continue;
      const auto fields = split(rest, "_");
      const auto is_vendor = [&](size_t at) {
        return at < fields.size() &&
               vendor_from_pci(parse_number(fields[at], 16).value_or(0)) == vendor_;
      };
      const size_t at = is_vendor(0) ? 0 : 1;
      if (!is_vendor(at)) continue;
      const std::string pci_class(at == 0 ? "" : fields[0]);
      // AMD's Instinct cards are processing accelerators, and so is Intel's NPU.
      if (at == 0 || pci_class.starts_with("03") || (pci_class == "1200" && vendor_ == Vendor::Amd))
        found.push_back(
            {pci_class, at + 1 < fields.size() ? parse_number(fields[at + 1], 16) : std::nullopt});
    }
    return found;
  }

  std::vector<NodeGpus> by_pci_ids() {
    std::map<uint64_t, uint64_t> counts;
    std::vector<NodeGpus> gpus;
    for (const PciLabel& pci : pci_labels()) {
      if (pci.device) counts[*pci.device] = 1;
    }
    for (const auto& [key, value] : node_->labels_under("gpu.intel.com/device-id.")) {
      const auto parts = split(key, "-.");  // 0380-56c0.count
      const auto id = parts.size() == 3 ? parse_number(parts[1], 16) : std::nullopt;
      if (id && vendor_ == Vendor::Intel)
        counts[*id] = std::max(counts[*id], parse_number(value).value_or(1));
    }
    for (const auto& [id, count] : counts) {
      Device device = catalog_->device_for_pci_id(vendor_, id);
      // An id that the catalog lacks may be a switch's, a network card's or a console's.
      if (!device.arch.empty()) gpus.push_back({std::move(device), count});
    }
    return gpus;
  }

  std::vector<NodeGpus> by_instance_type() {
    const std::string name =
        either({"node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"});
    const InstanceType* type = name.empty() ? nullptr : find_instance_type(*catalog_, name);
    const Product* product = type != nullptr ? catalog_->product(type->gpu) : nullptr;
    if (product == nullptr || product->vendor != vendor_) return {};
    Device device = catalog_->device_for_product(*product);
    if (const uint64_t memory = type->memory != 0 ? type->memory : product->memory; memory != 0)
      device.memory.dedicated = memory;
    return {{device, type->count}};
  }

  std::vector<NodeGpus> by_accelerator() {
    const std::string id(vendor_id(vendor_));
    for (const std::string prefix : {"karpenter.k8s.aws/", "eks.amazonaws.com/"}) {
      if (label(prefix + "instance-gpu-manufacturer") == id)
        return {{names_->find(vendor_, label(prefix + "instance-gpu-name")),
                 count_in(label(prefix + "instance-gpu-count"))}};
    }
    const std::string name =
        either({"cloud.google.com/gke-accelerator", "kubernetes.azure.com/accelerator",
                "k8s.amazonaws.com/accelerator"});
    std::vector<std::string> words = lower_words(name);
    if (words.empty() || words.front() != id) return {};
    // Google's words for a network and a licence.
    std::erase_if(words, [](const std::string& word) { return word == "mega" || word == "vws"; });
    return {{names_->find(vendor_, words.size() == 1 ? "" : join(words, "-")),
             count_in(label("cloud.google.com/gke-accelerator-count"))}};
  }

  [[nodiscard]] bool shows_a_gpu() const {
    // Intel's and AMD's VGA controllers are mostly iGPUs and consoles.
    const auto is_card = [&](const PciLabel& pci) {
      if (vendor_ == Vendor::Nvidia) return !pci.device || !pci.pci_class.empty();
      return pci.pci_class == "1200" || (pci.pci_class == "0380" && vendor_ == Vendor::Amd);
    };
    if (offered() > 0 || std::ranges::any_of(pci_labels(), is_card)) return true;
    if (vendor_ == Vendor::Nvidia) return label("nvidia.com/gpu.present") == "true";
    return vendor_ == Vendor::Amd && (label("feature.node.kubernetes.io/amd-gpu") == "true" ||
                                      label("feature.node.kubernetes.io/amd-vgpu") == "true" ||
                                      !amd_counts("family").empty());
  }

  /// From the labels PREFIXmajor and so on, as far as it has them.
  [[nodiscard]] std::string version_in(const std::string& prefix, const char* third) const {
    std::vector<std::string> parts = {label(prefix + "major"), label(prefix + "minor"),
                                      label(prefix + third)};
    parts.erase(std::ranges::find(parts, ""), parts.end());
    return join(parts, ".");
  }

  [[nodiscard]] std::string nvidia_version(std::string_view of) const {
    const std::string prefix = formatted("nvidia.com/cuda.{}", of);
    std::string version = label(prefix + "-version.full");
    if (version.empty()) version = version_in(prefix + "-version.", "revision");
    return version.empty() ? version_in(prefix + ".", "rev") : version;
  }

  void add_nvidia_state(Device& device) const {
    device.driver = labelled_nvidia_driver(device, nvidia_version("driver"),
                                           nvidia_version("runtime"), *catalog_);
    if (label("nvidia.com/gpu.product").ends_with("-MIG-INVALID")) {
      device.doubt = {.code = Code::HiddenByMig,
                      .severity = Severity::Warning,
                      .message =
                          "the node's MIG instances do not suit the strategy \"single\", so "
                          "it may offer pods no GPU",
                      .fixes = {{"Give all of its GPUs instances of one profile, or use the "
                                 "strategy \"mixed\""}}};
    } else if (label("nvidia.com/gpu.workload.config").starts_with("vm-") && offered() == 0) {
      device.doubt = {.code = Code::DeviceReserved,
                      .severity = Severity::Warning,
                      .message = "the node's GPUs are labelled as being for virtual machines",
                      .fixes = {{"Set its label nvidia.com/gpu.workload.config to container"}}};
    }
  }

  const ClusterNode* node_;
  Vendor vendor_;
  GpuLabelNames* names_;
  const Catalog* catalog_;
};

}  // namespace

Device GpuLabelNames::find(Vendor vendor, const std::string& label) {
  constexpr size_t kLongestLabel = 63;
  constexpr size_t kMostNames = 1000;
  const auto [entry, is_new] = known_.try_emplace({vendor, label}, Device{.vendor = vendor});
  if (!is_new || label.empty()) return entry->second;
  if (known_.size() > kMostNames)
    throw Error(formatted("it passes the limit of {} different names of GPUs", kMostNames));
  std::string name = label.substr(0, kLongestLabel);
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '_'; }, ' ');
  Device& device = entry->second;
  const auto matches = match_products(*catalog_, formatted("{} {}", vendor_id(vendor), name));
  if (matches.size() == 1 && matches.front().product->vendor == vendor) {
    const ProductMatch& match = matches.front();
    device = catalog_->device_for_product(*match.product);
    if (match.memory != 0 && !match.product->integrated) device.memory.dedicated = match.memory;
    if (name == lower(name)) return device;  // a cloud's spelling, which the catalog's improves on
  }
  device.name = std::move(name);
  return device;
}

Driver labelled_nvidia_driver(const Device& device, const std::string& version,
                              const std::string& cuda, const Catalog& catalog) {
  constexpr Version kOldestDriver{100};
  // A Jetson's driver is numbered on its own.
  const NvidiaTarget* row = catalog.nvidia_target(device);
  const bool is_numbered =
      Version::parse(version) >= kOldestDriver && (row == nullptr || !row->tegra);
  Driver driver = is_numbered ? nvidia_driver(catalog, version) : Driver{};
  if (const auto level = Version::parse(cuda); level > driver.level && level != Version{}) {
    driver.level = level;
    driver.level_is_floor = false;
  }
  return driver;
}

std::vector<NodeGpus> gpus_by_vendor_labels(const ClusterNode& node, GpuLabelNames& names) {
  std::vector<NodeGpus> gpus;
  for (const Vendor vendor : {Vendor::Nvidia, Vendor::Amd, Vendor::Intel})
    append(gpus, VendorLabelReader(node, vendor, names).read());
  return gpus;
}

}  // namespace willrun
