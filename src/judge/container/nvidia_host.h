#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"
#include "model/container_start.h"

// A GPU and its driver as NVIDIA's container toolkit sees them. A machine that was only named
// leaves much open, so each value is the set of those that it may have.

namespace willrun {

/// From the least true up.
enum class Truth : uint8_t { No, Maybe, Yes };

struct VersionRange {
  static constexpr int kAny = 999'999;

  Version low;
  Version high{kAny};
};

struct NvidiaHost {
  Device device;  // with the host's own driver, which no libcuda has lifted
  VersionRange cuda;
  VersionRange driver;
  VersionRange arch;
  std::vector<uint64_t> brands;  // never empty
  bool is_jetson = false;
  bool is_windows = false;  // which has the driver, for WSL

  [[nodiscard]] bool is_driver_known() const { return device.driver.level.has_value(); }
};

NvidiaHost nvidia_host(Device device, const HostInfo& host, const Catalog& catalog);

/// Whether the GPU is of one of these brands.
Truth is_of_brand(const NvidiaHost& host, const std::vector<uint64_t>& brands);

/// Whether the host meets a requirement such as "cuda>=12.8 brand=tesla,driver>=535". Empty where
/// the toolkit would come to a term that it cannot read.
std::optional<Truth> meets(const NvidiaHost& host, std::string_view expression);

/// The release from which on every driver meets them all. Null where there is none, or where that
/// is true of every driver.
const CudaRelease* least_release(NvidiaHost host, const std::vector<StartRequirement>& requirements,
                                 const Catalog& catalog);

/// The ways in which a container is given the GPU. Nothing in an image or a snapshot says which.
enum class StartMode : uint8_t { Hook, Cdi, Csv, Apptainer };

std::vector<StartMode> start_modes(const StartFacts& start, const NvidiaHost& host);

}  // namespace willrun
