#include "machine/nvidia/compat.h"

#include <algorithm>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "catalog/gpu_files.h"
#include "host/probes/vendor_abi.h"

namespace willrun {
namespace {

std::optional<bool> note_lists(const Record& library, std::string_view key,
                               std::optional<uint64_t> number) {
  const std::string* list = library.find(key);
  if (list == nullptr || !number) return std::nullopt;
  return contains(split(*list, ","), std::to_string(*number));
}

std::optional<uint64_t> brand_of(const NvidiaGpu& gpu) {
  namespace nvml = host::abi::nvml;
  if (gpu.device.brand) return gpu.device.brand;
  if (gpu.device.data_center) return nvml::kBrandTesla;
  if (matches_pattern(gpu.device.name, "*GeForce*")) return nvml::kBrandGeForce;
  if (matches_pattern(gpu.device.name, "*TITAN*")) return nvml::kBrandTitan;
  return std::nullopt;
}

/// The level that the library would give, where its note says that it would work.
std::optional<Version> level_by_note(const Context& context, const Record& library,
                                     const NvidiaGpu& gpu) {
  if (compat_serves_driver(context, library) != true || compat_serves_gpu(library, gpu) != true)
    return std::nullopt;
  return Version::parse(library.text("compat_level"));
}

}  // namespace

std::string kernel_driver_version(const Context& context) {
  const std::string module = context.capture().first("nvidia_module").text("version");
  return module.empty() ? context.library("nvml").text("driver_version") : module;
}

bool loads_compat_library(const Context& context) {
  const Record& library = context.library("cuda");
  for (const char* key : {"path", "real_path"}) {
    const std::string path = library.text(key);
    if (matches_pattern(path, "*/compat/*") || matches_pattern(path, "*/cuda-compat/*"))
      return true;
  }
  // Older container toolkits mount it over the driver's own. After an update of the whole driver,
  // NVML would be newer than the module too.
  const auto loaded = Version::parse(kernel_driver_version(context));
  const Record& management = context.library("nvml");
  const auto nvml_version = Version::parse(driver_version_in(management.text("real_path")));
  return loaded && Version::parse(driver_version_in(library.text("real_path"))) > loaded &&
         (nvml_version ? nvml_version == loaded : context.listed_all("nvml"));
}

std::optional<bool> compat_serves_driver(const Context& context, const Record& library) {
  const auto driver = Version::parse(kernel_driver_version(context));
  if (!driver) return std::nullopt;
  return note_lists(library, "compat_drivers", driver->major);
}

std::optional<bool> compat_serves_gpu(const Record& library, const NvidiaGpu& gpu) {
  if (library.has("compat_brands")) return note_lists(library, "compat_brands", brand_of(gpu));
  return gpu.device.data_center ? std::optional(true) : std::nullopt;
}

void add_compat(const Context& context, NvidiaGpu& gpu) {
  Driver& driver = gpu.device.driver;
  // These number their drivers in other ways.
  if (context.on_windows() || context.host().wsl == true || gpu.device.integrated == true ||
      !Version::parse(driver.version))
    return;
  const Record& library = context.library("cuda");
  if (loads_compat_library(context)) {
    if (!library.has("ending"))
      driver.level = std::max(driver.level, level_by_note(context, library, gpu));
    const auto own = nvidia_driver(context.catalog(), driver.version).level;
    if (driver.level > own) driver.own_level = own;
  }
  for (const Record& package : context.capture().all("compat_packages")) {
    const auto level = level_by_note(context, package, gpu);
    if (level && level > driver.level && (!driver.idle_compat || level > driver.idle_compat->level))
      driver.idle_compat = IdleCompat{parent_path(package.text("path")), *level};
  }
}

}  // namespace willrun
