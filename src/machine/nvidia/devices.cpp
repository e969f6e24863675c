// NVIDIA GPUs, joined by PCI address from the bus, procfs, NVML and the CUDA driver. Each later
// source knows more and overrides the earlier ones.

#include <algorithm>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "host/probes/vendor_abi.h"
#include "machine/fixes.h"
#include "machine/nvidia/compat.h"
#include "machine/nvidia/gpu_health.h"
#include "machine/nvidia/health.h"
#include "machine/visibility.h"

namespace willrun {
namespace {

/// On a Jetson, NVML leaves out the prefix.
std::string uuid_of(const Record& record) {
  const std::string uuid = record.text("uuid");
  return uuid.empty() || uuid.starts_with("GPU-") ? uuid : "GPU-" + uuid;
}

NvidiaGpu& find_or_add(std::vector<NvidiaGpu>& gpus, const Record& record) {
  const std::string address = record.text("address");
  const std::string uuid = uuid_of(record);
  NvidiaGpu* gpu = find_first(
      gpus, [&](const NvidiaGpu& each) { return !address.empty() && each.device.pci == address; });
  if (gpu == nullptr)
    gpu = find_first(
        gpus, [&](const NvidiaGpu& each) { return !uuid.empty() && each.device.uuid == uuid; });
  // A Jetson's GPU has no address of its own, and Windows does not always give one.
  if (gpu == nullptr) {
    gpu = find_first(gpus, [&](const NvidiaGpu& each) {
      if (!each.device.pci.empty()) return false;
      if (each.device.integrated == true && flag_of(record, "integrated") == true) return true;
      return each.device.uuid.empty() &&
             (each.pci_id.empty() || !record.has("device") || each.pci_id == record.text("device"));
    });
  }
  if (gpu == nullptr) gpu = &gpus.emplace_back();
  if (gpu->device.integrated != true) update(gpu->device.pci, record, "address");
  if (gpu->device.uuid.empty() && !gpu->is_in_mig_mode()) gpu->device.uuid = uuid;
  return *gpu;
}

void add_jetson(Context& context, std::vector<NvidiaGpu>& gpus) {
  const Record& jetson = context.capture().first("jetson");
  if (!jetson.has("present") ||
      std::ranges::any_of(gpus, [](const NvidiaGpu& gpu) { return gpu.device.integrated == true; }))
    return;
  Device device{.name = "Tegra GPU", .integrated = true};
  for (const char* key : {"release", "soc"}) {
    const TegraChip* chip = find_first(context.catalog().tegra_chips, [&](const TegraChip& row) {
      return row.key == jetson.text(key);
    });
    if (chip == nullptr) continue;
    device.name = chip->name;
    context.set_target(device, chip->arch);
  }
  gpus.insert(gpus.begin(), {std::move(device)});
}

void add_from_nvml(Context& context, std::vector<NvidiaGpu>& gpus, const Record& record) {
  NvidiaGpu& gpu = find_or_add(gpus, record);
  Device& device = gpu.device;
  if (const auto id = record.number("device", 16); id && device.arch.empty()) {
    const Device known = context.catalog().device_for_pci_id(Vendor::Nvidia, *id);
    if (!device.integrated) device.integrated = known.integrated;
    device.data_center = known.data_center;
    context.set_target(device, known.target);
  }
  gpu.nvml = &record;
  context.set_target(device, record.text("target"));
  update(device.name, record, "name");
  update(device.memory.dedicated, record, "memory");
  update(device.memory.free, record, "memory_free");
  update(device.brand, record, "brand");
  update(gpu.minor, record, "minor");
  if (!gpu.is_in_mig_mode()) update(gpu.compute_mode, record, "compute_mode");
  for (const Record& instance : context.capture().all("nvml_mig")) {
    if (instance.text("parent") != record.text("index")) continue;
    device.partitions.push_back(
        {instance.text("name"),
         instance.text("uuid"),
         instance.number("compute_units"),
         {.dedicated = instance.number("memory"), .free = instance.number("memory_free")},
         {.state = VisibilityState::Hidden}});
  }
}

void add_from_cuda(Context& context, std::vector<NvidiaGpu>& gpus, const Record& record) {
  NvidiaGpu& gpu = find_or_add(gpus, record);
  Device& device = gpu.device;
  if (!gpu.cuda_index) gpu.cuda_index = record.number("index");
  update(device.integrated, record, "integrated");
  update(device.warp_size, record, "warp_size");
  context.set_target(device, record.text("target"));
  if (gpu.is_in_mig_mode()) return;  // CUDA describes an instance of it
  update(gpu.compute_mode, record, "compute_mode");
  update(device.compute_units, record, "compute_units");
  if (gpu.nvml == nullptr || !gpu.nvml->has("name")) update(device.name, record, "name");
  if (!device.memory.dedicated) update(device.memory.dedicated, record, "memory");
}

std::vector<NvidiaGpu> join_nvidia_sources(Context& context) {
  std::vector<NvidiaGpu> gpus;
  for (const Record* function : context.pci_functions(Vendor::Nvidia)) {
    gpus.push_back({.device = context.device_from_pci(*function, Vendor::Nvidia),
                    .pci_id = function->text("device"),
                    .on_bus = true});
  }
  add_jetson(context, gpus);
  for (const Record& record : context.capture().all("nvidia_procfs")) {
    NvidiaGpu& gpu = find_or_add(gpus, record);
    gpu.in_procfs = true;
    update(gpu.device.name, record, "name");
    update(gpu.minor, record, "minor");
    if (record.has("excluded")) {
      context.hide(gpu.device,
                   Finding{Code::DeviceReserved,
                           Severity::Note,
                           "",
                           formatted("the GPU at {} is excluded from the driver", gpu.device.pci),
                           {{"Take it out of the module option NVreg_ExcludedGpus"}}}
                       .about(gpu.device.pci));
    }
  }
  for (const Record& record : context.capture().all("nvml")) {
    if (!record.has("failed_call")) add_from_nvml(context, gpus, record);
  }
  for (const Record& record : context.capture().all("cuda")) {
    if (!record.has("failed_call")) add_from_cuda(context, gpus, record);
  }
  std::ranges::sort(gpus, {}, [](const NvidiaGpu& gpu) {
    return std::tuple(gpu.device.pci.size(), gpu.device.pci, gpu.device.uuid);
  });
  return gpus;
}

/// "560.94" for Windows' "32.0.15.6094": the last five digits.
std::string from_windows_version(std::string version) {
  std::erase(version, '.');
  if (version.size() < 5 || !parse_number(version)) return {};
  return version.substr(version.size() - 5).insert(3, ".");
}

Driver find_driver(const Context& context) {
  std::string version = context.library("nvml").text("driver_version");
  if (version.empty()) version = context.capture().first("nvidia_module").text("version");
  for (const Record* function : context.pci_functions(Vendor::Nvidia)) {
    if (version.empty() && context.on_windows())
      version = from_windows_version(function->text("module_version"));
  }
  Driver driver{.version = version};
  // A Jetson's module is numbered on its own.
  if (Version::parse(version) && !context.capture().first("jetson").has("present"))
    driver = nvidia_driver(context.catalog(), version);
  // The libcuda that loads knows best: a compatibility package lifts the level.
  for (const char* probe : {"nvml", "cuda"}) {
    const auto level = Version::parse(context.library(probe).text("level"));
    if (level && *level != Version{} &&
        (!context.library(probe).has("failed_call") || !driver.level))
      driver = {.version = version, .level = level};
  }
  return driver;
}

/// An integrated GPU has no memory of its own, and CUDA's free figure leaves out reclaimable cache.
void settle_memory(const Context& context, NvidiaGpu& gpu) {
  Device& device = gpu.device;
  if (!device.integrated && (gpu.nvml != nullptr ? gpu.nvml->has("memory") : !device.arch.empty()))
    device.integrated = false;
  if (device.integrated == true) {
    device.memory = {
        .shared = context.host().memory ? context.host().memory : device.memory.dedicated,
        .free = context.host().memory_available};
  }
}

Driver::Home home_of_driver(const Context& context) {
  if (context.host().wsl == true) return Driver::Home::Windows;
  return context.host().container == true ? Driver::Home::ContainerHost : Driver::Home::Here;
}

void add_driver(const Context& context, std::vector<NvidiaGpu>& gpus) {
  Driver shared = find_driver(context);
  shared.home = home_of_driver(context);
  shared.library_path_is_empty = is_library_path_empty(context);
  for (const NvidiaGpu& gpu : gpus) {
    const auto last = last_level_for(context.catalog(), gpu.device);
    if (last && !gpu.device.is_hidden() && (!shared.ceiling || last < shared.ceiling))
      shared.ceiling = last;
  }
  for (NvidiaGpu& gpu : gpus) {
    if (gpu.device.is_hidden()) continue;
    shared.module = gpu.device.driver.module;
    gpu.device.driver = shared;
    add_compat(context, gpu);
  }
}

/// The variable with PTX in its name overrides the general one, even when it is 0.
JitSettings jit_settings(const Context& context) {
  const auto in_force = [&](const char* specific, const char* general) -> std::string {
    const char* name = context.variable(specific) != nullptr ? specific : general;
    const std::string* value = context.variable(name);
    return value != nullptr && *value == "1" ? name : "";
  };
  return {in_force("CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"),
          in_force("CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT")};
}

Enumeration enumerate(Context& context, std::vector<NvidiaGpu>& gpus) {
  std::vector<NvidiaGpu*> usable;
  for (NvidiaGpu& gpu : gpus) {
    if (!gpu.device.is_hidden()) usable.push_back(&gpu);
  }
  const std::string* order = context.variable("CUDA_DEVICE_ORDER");
  const bool by_bus = order != nullptr && *order == "PCI_BUS_ID";
  const bool by_driver = !by_bus && std::ranges::all_of(usable, [](const NvidiaGpu* gpu) {
    return gpu->cuda_index.has_value();
  });
  if (by_driver) std::ranges::sort(usable, {}, &NvidiaGpu::cuda_index);
  // Among equal cards, the fastest first is bus order.
  const bool alike = std::ranges::all_of(usable, [&](const NvidiaGpu* gpu) {
    return gpu->device.name == usable.front()->device.name && gpu->pci_id == usable.front()->pci_id;
  });
  Enumeration list{.order_known = by_bus || by_driver || alike};
  for (NvidiaGpu* gpu : usable) list.devices.push_back(&gpu->device);
  if (list.order_known && !alike && !std::ranges::is_sorted(list.devices, {}, &Device::pci)) {
    context.report({.code = Code::OrderDiffers,
                    .message =
                        "CUDA numbers these unlike GPUs fastest first, and NVML and nvidia-smi by "
                        "address, so a program that asks both may read the wrong GPU",
                    .fixes = {{"Make CUDA number them by address too",
                               {SetVariable{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}}}});
  }
  return list;
}

constexpr std::string_view kSelection = "CUDA_VISIBLE_DEVICES";

void report_saved_by_selection(Context& context, const std::string& error) {
  context.report({.code = Code::LibraryFailed,
                  .message = formatted("CUDA starts only because {} hides a GPU; with all of them "
                                       "visible, cuInit gives error {}",
                                       kSelection, error),
                  .subject = std::string(kSelection)});
}

/// CUDA started only under the user's selection, so its own list is the one that programs get.
void take_cudas_selection(Context& context, std::vector<NvidiaGpu>& gpus) {
  report_saved_by_selection(context, context.library("cuda").text("unselected_error"));
  for (NvidiaGpu& gpu : gpus) {
    if (!gpu.cuda_index) {
      context.hide(gpu.device, hidden_by_variable(context, kSelection, Vendor::Nvidia), kSelection);
    } else if (!gpu.device.is_hidden()) {
      gpu.device.visibility.index = gpu.cuda_index;
    }
  }
}

/// Whether the fault is of a kind that one GPU can cause, and CUDA was not asked without it.
bool may_be_one_gpus_fault(const Context& context, const Finding& fault) {
  const Record& library = context.library("cuda");
  const bool is_refusal = fault.code == Code::CompatLibrary &&
                          library.number("error") == host::abi::cuda::kCompatRefused;
  return context.variable(kSelection) != nullptr && library.text("selection") != "fails" &&
         (is_refusal || fault.code == Code::LibraryFailed || fault.code == Code::HiddenByMig);
}

/// Returns whether the user's selection, which has been applied, may avoid the fault.
bool weigh_selection(Context& context, std::vector<NvidiaGpu>& gpus, const Finding& fault) {
  const auto is_selected = [](const NvidiaGpu& gpu) { return !gpu.device.is_hidden(); };
  const auto may_be_left_out = [](const NvidiaGpu& gpu) {
    const Visibility& seen = gpu.device.visibility;
    return !seen.hidden_by.empty() || seen.state == VisibilityState::Unknown;
  };
  if (std::ranges::none_of(gpus, is_selected) || std::ranges::none_of(gpus, may_be_left_out))
    return false;
  const Record& library = context.library("cuda");
  // For this error, cuda.h itself names the variable as the cure.
  if (fault.code == Code::CompatLibrary && std::ranges::all_of(gpus, [&](const NvidiaGpu& gpu) {
        return !is_selected(gpu) || compat_serves_gpu(library, gpu) == true;
      })) {
    report_saved_by_selection(context, library.text("error"));
    return true;
  }
  Finding doubt = Finding(fault).as(Severity::Warning);
  doubt.message += formatted(". The GPUs that {} selects were not tried alone", kSelection);
  for (NvidiaGpu& gpu : gpus) gpu.device.doubt = doubt;
  context.report(std::move(doubt));
  return true;
}

void settle_visibility(Context& context, std::vector<NvidiaGpu>& gpus,
                       const std::optional<Finding>& fault) {
  if (context.library("cuda").text("selection") == "works") {
    take_cudas_selection(context, gpus);
    return;
  }
  if (!fault || may_be_one_gpus_fault(context, *fault))
    apply_cuda_visibility(context, enumerate(context, gpus));
  if (!fault || (may_be_one_gpus_fault(context, *fault) && weigh_selection(context, gpus, *fault)))
    return;
  context.report(*fault);
  for (NvidiaGpu& gpu : gpus) {
    // It would be no better if it were selected.
    if (!gpu.device.visibility.hidden_by.empty()) gpu.device.visibility = {};
    context.hide(gpu.device, *fault);
    Driver& driver = gpu.device.driver;
    if (driver.own_level && fault->code == Code::CompatLibrary)
      driver.level = std::exchange(driver.own_level, std::nullopt);
  }
}

}  // namespace

std::vector<Device> nvidia_devices(Context& context) {
  std::vector<NvidiaGpu> gpus = join_nvidia_sources(context);
  for (NvidiaGpu& gpu : gpus) settle_memory(context, gpu);
  add_driver(context, gpus);
  for (NvidiaGpu& gpu : gpus) check_gpu(context, gpu);
  const LibraryHealth health = check_nvidia_libraries(context, gpus);
  for (NvidiaGpu& gpu : gpus) gpu.device.doubt = health.doubt;
  settle_visibility(context, gpus, health.fault);
  for (NvidiaGpu& gpu : gpus) {
    gpu.device.jit = jit_settings(context);
    if (!gpu.device.is_hidden()) check_compute_mode(context, gpu);
  }

  std::vector<Device> devices;
  for (NvidiaGpu& gpu : gpus) {
    gpu.device.id = formatted("nvidia:{}", devices.size());
    devices.push_back(std::move(gpu.device));
  }
  return devices;
}

}  // namespace willrun
