#include "query/exports.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "model/node.h"
#include "query/node_labels.h"
#include "query/queries.h"
#include "vendors/amd_override.h"
#include "vendors/vendor.h"

namespace willrun {
namespace {

using Devices = std::vector<const Device*>;

std::string dotted(const std::string& arch) {
  const CudaArch cuda = CudaArch::parse(arch).value_or(CudaArch{});
  return formatted("{}.{}", cuda.major(), cuda.minor());
}

std::string two_parts(Version version) { return formatted("{}.{}", version.major, version.minor); }
std::string three_parts(Version version) {
  return formatted("{}.{}", two_parts(version), version.patch);
}

/// Kubernetes allows 63 letters, digits, dots, hyphens and underscores, with none of those at an
/// end.
std::string label_text(std::string_view text) {
  constexpr size_t kLongest = 63;
  std::string value;
  for (const char c : text) {
    if (is_letter(c) || is_digit(c) || (!value.empty() && (c == '.' || c == '_'))) {
      value += c;
    } else if (!value.empty() && value.back() != '-') {
      value += '-';
    }
  }
  value.resize(std::min(value.size(), kLongest));
  value.resize(value.find_last_not_of("-._") + 1);
  return value;
}

bool has_capability(const Device* device) { return CudaArch::parse(device->arch).has_value(); }

/// The newest release of each CUDA variant of torch that a driver runs, the newest variant first.
std::vector<const TorchRelease*> builds_uv_tries(const Catalog& catalog,
                                                 const std::string& platform,
                                                 std::optional<Version> level) {
  std::map<std::string, const TorchRelease*, std::greater<>> newest;
  for (const TorchRelease& row : catalog.torch_releases) {
    if (!matches_pattern(row.variant, "cu###") || !contains(row.platforms, platform)) continue;
    if (level && Version::parse(row.variant.substr(2, 2)) > Version{level->major}) continue;
    const TorchRelease*& best = newest.try_emplace(row.variant, &row).first->second;
    if (Version::leading(row.version) > Version::leading(best->version)) best = &row;
  }
  std::vector<const TorchRelease*> builds;
  builds.reserve(newest.size());
  for (const auto& [variant, release] : newest) builds.push_back(release);
  return builds;
}

bool has_code_for(const TorchRelease& release, const Device& device, const Catalog& catalog) {
  return std::ranges::any_of(release.targets, [&](const std::string& target) {
    return match_image({Vendor::Nvidia, ImageKind::Cubin, target}, device, catalog).compatibility >
           Compatibility::Unsure;
  });
}

class Exporter {
 public:
  Exporter(ExportFormat format, const std::vector<Machine>& machines, const Catalog& catalog)
      : catalog_(&catalog), report_{.format = format} {
    for (const Machine& machine : machines) {
      append(all_, working_devices(machine));
      const Platform& platform = machine.host.platform;
      if (!visible_devices(machine, Vendor::Nvidia).empty())
        add_unique(cuda_platforms_, formatted("{}-{}", platform.os.empty() ? "linux" : platform.os,
                                              platform.cpu.empty() ? "x86_64" : platform.cpu));
      for (const Device& device : machine.devices) {
        const std::optional<Finding>& cause = device.visibility.cause;
        if (!device.is_hidden() || device.integrated == true || !cause) continue;
        if (format == ExportFormat::Labels && is_whole_gpu_beside_mig(device)) {
          all_.push_back(&device);
        } else {
          add_unique(report_.warnings, cause->message + ", so it is left out");
        }
      }
    }
  }

  ExportReport run(const Machine& first) && {
    if (report_.format == ExportFormat::Labels) {
      add_labels(first);
      for (const auto& [name, value] : labels_for_verdicts(first)) add_label(name, value);
      return std::move(report_);
    }
    if (all_.empty())
      report_.warnings.emplace_back("there is no GPU to describe; name one with --on");
    if (contains(all_, Vendor::Apple, &Device::vendor))
      report_.warnings.emplace_back(
          "no tool is told of a Mac's GPU in this way, so it is left out");
    const bool is_env = report_.format == ExportFormat::Env;
    if (!is_env)
      report_.warnings.emplace_back("wheel variants are experimental: PEPs 817 and 825 are drafts");
    for (const Vendor vendor : kVendors) {
      const std::vector<std::string> targets = targets_of(vendor);
      if (targets.empty()) continue;
      is_env ? add_variables(vendor, targets) : add_properties(vendor, targets);
    }
    return std::move(report_);
  }

 private:
  void add(std::string name, std::string value) {
    if (value.empty()) return;
    const ToolValues* row =
        find_first(catalog_->tool_values, [&](const auto& each) { return each.variable == name; });
    if (row != nullptr && !contains(row->values, value)) {
      report_.warnings.push_back(
          formatted("{} does not accept {}, so {} is left out", row->tool, value, name));
      return;
    }
    report_.entries.emplace_back(std::move(name), std::move(value));
  }

  /// Distinct and ascending.
  std::vector<std::string> targets_of(Vendor vendor) {
    std::vector<std::string> targets;
    for (const Device* device : all_) {
      if (device->vendor != vendor) continue;
      if (device->arch.empty())
        add_unique(
            report_.warnings,
            formatted("the architecture of {} is not known, so it is left out", device->name));
      if (!device->arch.empty())
        add_unique(targets, rules_for(vendor).build_target(as_overridden(*device, *catalog_)));
    }
    std::ranges::sort(targets, target_precedes);
    return targets;
  }

  /// The oldest, since a build for it serves them all; empty if any is not known.
  std::optional<Driver> driver_of(Vendor vendor) {
    std::optional<Driver> oldest;
    const auto age = [](const Driver& driver) {
      return std::pair(driver.level, Version::leading(driver.version));
    };
    for (const Device* device : all_) {
      if (device->vendor == vendor && (!oldest || age(device->driver) < age(*oldest)))
        oldest = device->driver;
    }
    if (!oldest || oldest->level.value_or(Version{}) != Version{}) return oldest;
    report_.warnings.push_back(formatted(
        "the {} version is not known, so it is left out; name it after the GPU and an @, like {}",
        stack_name(vendor), rules_for(vendor).driver_example()));
    return std::nullopt;
  }

  [[nodiscard]] std::string ip_of(const std::string& target) const {
    const IntelTarget* row = catalog_->intel_target(target);
    return row != nullptr ? three_parts(row->ip) : "";
  }

  /// Only where uv, which chooses by the driver alone, would take a build that lacks a GPU.
  void add_torch_backend(std::optional<Version> level) {
    Devices cards = all_;
    std::erase_if(cards, [](const Device* device) { return !has_capability(device); });
    const auto covers_all = [&](const TorchRelease* release) {
      return std::ranges::all_of(
          cards, [&](const Device* device) { return has_code_for(*release, *device, *catalog_); });
    };
    if (cuda_platforms_.size() != 1) return;
    const auto builds = builds_uv_tries(*catalog_, cuda_platforms_.front(), level);
    const auto found = std::ranges::find_if(builds, covers_all);
    if (found == builds.begin() || found == builds.end()) return;
    add("UV_TORCH_BACKEND", (*found)->variant);
    report_.warnings.push_back(
        formatted("do not pass --torch-backend=auto to uv, because it may take a build of torch "
                  "that lacks code for these GPUs; the {} build has that code",
                  (*found)->variant));
  }

  void add_cuda_variables(std::vector<std::string> archs) {
    std::ranges::transform(archs, archs.begin(), dotted);
    const auto driver = driver_of(Vendor::Nvidia);
    if (driver) {
      const Version level = driver->level.value_or(Version{});
      add("UV_CUDA_DRIVER_VERSION", Version::parse(driver->version)
                                        ? driver->version
                                        : first_driver_at(*catalog_, level, ""));
      add("CONDA_OVERRIDE_CUDA", two_parts(level));
      add("NV_VARIANT_PROVIDER_FORCE_CUDA_DRIVER_VERSION", two_parts(level));
    } else {
      report_.warnings.emplace_back(
          "on a machine without a driver, conda and NVIDIA's variant provider ignore the compute "
          "capability unless the CUDA version is set too");
    }
    add_torch_backend(driver ? driver->level : std::nullopt);
    // Each as that tool would find it on the machine itself.
    add("CONDA_OVERRIDE_CUDA_ARCH", archs.front());
    add("NV_VARIANT_PROVIDER_FORCE_SM_ARCH", archs.back());
    add("TORCH_CUDA_ARCH_LIST", join(archs, ";"));
  }

  void add_rocm_variables(const std::vector<std::string>& archs) {
    if (archs.size() == 1) add("UV_AMD_GPU_ARCHITECTURE", archs.front());
    add("AMD_VARIANT_PROVIDER_FORCE_GFX_ARCH", join(archs, ","));
    if (const auto driver = driver_of(Vendor::Amd))
      add("AMD_VARIANT_PROVIDER_FORCE_ROCM_VERSION",
          three_parts(driver->level.value_or(Version{})));
    add("PYTORCH_ROCM_ARCH", join(archs, ";"));
  }

  void add_variables(Vendor vendor, const std::vector<std::string>& targets) {
    switch (vendor) {
      case Vendor::Nvidia: add_cuda_variables(targets); break;
      case Vendor::Amd: add_rocm_variables(targets); break;
      case Vendor::Apple: break;
      case Vendor::Intel:
        if (targets.size() == 1)
          add("INTEL_VARIANT_PROVIDER_FORCE_DEVICE_IP", ip_of(targets.front()));
        break;
    }
  }

  /// The best first, as a provider lists them.
  void add_cuda_properties(const std::vector<std::string>& archs) {
    if (const auto driver = driver_of(Vendor::Nvidia)) {
      const Version level = driver->level.value_or(Version{});
      std::vector<Version> releases = {level};
      for (const CudaRelease& release : catalog_->cuda_releases) add_unique(releases, release.cuda);
      std::ranges::sort(releases, std::greater{});
      add("nvidia :: cuda_version_upper_bound",
          std::to_string(std::max(releases.front().major, level.major) + 1));
      for (const Version release : releases) {
        if (release.major < catalog_->cuda_majors.front().cuda.major) break;
        const char* name = release > level ? "nvidia :: cuda_version_upper_bound"
                                           : "nvidia :: cuda_version_lower_bound";
        add(name, two_parts(release));
        if (release.minor == 0) add(name, std::to_string(release.major));
      }
      std::ranges::stable_sort(report_.entries, {}, [](const auto& entry) { return entry.first; });
    }
    const CudaArch highest = CudaArch::parse(archs.back()).value_or(CudaArch{});
    for (int minor = highest.minor(); minor >= 0; --minor)
      add("nvidia :: sm_arch", formatted("{}{}_real", highest.major(), minor));
    add("nvidia :: sm_arch", formatted("{}0_virtual", highest.major()));
  }

  /// Intel's provider also lists the chip whose code the rest of a family runs.
  void add_intel_properties(const std::vector<std::string>& chips) {
    std::vector<std::string> ips;
    for (const std::string& chip : chips) {
      const IntelTarget* row = catalog_->intel_target(chip);
      if (row == nullptr) continue;
      add_unique(ips, three_parts(row->ip));
      for (const Version other : row->runs) {
        if (contains(catalog_->intel_targets, other, &IntelTarget::ip))
          add_unique(ips, three_parts(other));
      }
    }
    for (std::string& ip : ips) add("intel :: device_ip", std::move(ip));
  }

  void add_properties(Vendor vendor, const std::vector<std::string>& targets) {
    switch (vendor) {
      case Vendor::Nvidia: add_cuda_properties(targets); break;
      case Vendor::Amd:
        for (const std::string& arch : targets) add("amd :: gfx_arch", arch);
        if (const auto driver = driver_of(vendor))
          add("amd :: rocm_version", two_parts(driver->level.value_or(Version{})));
        break;
      case Vendor::Intel: add_intel_properties(targets); break;
      case Vendor::Apple: break;
    }
  }

  void add_label(std::string_view name, std::string_view value) {
    add(std::string(kOwnLabelPrefix) + label_text(name), label_text(value));
  }

  /// Only where every GPU has the same, since a pod may get any of them.
  template <typename Get>
  void add_common_label(std::string_view name, Get get) {
    const std::string value(get(*all_.front()));
    if (std::ranges::all_of(all_, [&](const Device* device) { return get(*device) == value; }))
      add_label(name, value);
  }

  void add_labels(const Machine& machine) {
    constexpr unsigned kMebi = 20;
    if (all_.empty() && !machine.blind_spot.empty()) {
      report_.warnings.push_back(machine.blind_spot);
      return;
    }
    add_label("gpu.present", all_.empty() ? "false" : "true");
    add_label("gpu.count", std::to_string(all_.size()));
    if (all_.empty()) return;
    add_common_label("gpu.vendor", [](const Device& device) { return vendor_id(device.vendor); });
    add_common_label("gpu.product", [](const Device& device) { return device.name; });
    add_common_label("gpu.family", [](const Device& device) { return lower(device.generation); });
    add_common_label("gpu.arch", [](const Device& device) { return device.arch; });
    std::map<std::string, size_t> counts;
    std::optional<uint64_t> memory = all_.front()->memory.dedicated;
    for (const Device* device : all_) {
      if (!device->arch.empty()) ++counts[device->arch];
      memory = std::min(memory, device->memory.dedicated);
    }
    for (const auto& [arch, count] : counts) add_label("gpu.count." + arch, std::to_string(count));
    if (memory) add_label("gpu.memory", std::to_string(*memory >> kMebi));
    for (const std::string_view feature : kFeatureIds) {
      if (const auto has = all_have(machine, feature))
        add_label(formatted("gpu.feature.{}", feature), *has ? "true" : "false");
    }
    if (const std::vector<CudaArch> archs = compute_capabilities(machine);
        std::ranges::all_of(all_, has_capability)) {
      add_label("gpu.compute.major", std::to_string(archs.front().major()));
      add_label("gpu.compute.minor", std::to_string(archs.front().minor()));
    }
    if (const auto driver = driver_of(Vendor::Nvidia)) {
      add_label("cuda.driver-version.full", driver->version);
      add_label("cuda.runtime-version.full", two_parts(driver->level.value_or(Version{})));
    }
    if (const auto driver = driver_of(Vendor::Amd))
      add_label("rocm.runtime-version.full", two_parts(driver->level.value_or(Version{})));
  }

  const Catalog* catalog_;
  Devices all_;
  std::vector<std::string> cuda_platforms_;  // as torch-builds.tsv names them
  ExportReport report_;
};

}  // namespace

ExportReport export_machines(ExportFormat format, const std::vector<Machine>& machines,
                             const Catalog& catalog) {
  if (machines.empty()) return {.format = format};
  if (machines.size() > 1 && format != ExportFormat::Env)
    throw Error("labels and variants describe one machine, and --on names several");
  return Exporter(format, machines, catalog).run(machines.front());
}

}  // namespace willrun
