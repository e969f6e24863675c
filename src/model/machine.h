#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/version.h"
#include "model/finding.h"
#include "model/host.h"
#include "model/target.h"

// An empty optional or an empty text is an unknown value.

namespace willrun {

/// A forward-compatibility libcuda that suits the GPU and its driver, but is not on the loader's
/// path.
struct IdleCompat {
  std::string folder;
  Version level;
};

/// What is known of a device's driver. With nothing known, a new enough one is assumed.
struct Driver {
  std::string version;           // "535.104.05"
  std::optional<Version> level;  // the CUDA or ROCm release that it supports
  bool level_is_floor = false;   // more may be supported: a new driver, or another ROCm install
  std::string module;            // the kernel's driver: "nvidia", "amdgpu", "xe"
  /// The level of the driver itself, where a forward-compatibility libcuda lifts `level` above it.
  std::optional<Version> own_level;
  std::optional<IdleCompat> idle_compat;
  /// The newest level that the machine's other GPUs allow, if support for one of them has ended.
  std::optional<Version> ceiling;
  enum class Home : uint8_t { Here, ContainerHost, Windows } home = Home::Here;  // is installed
  bool library_path_is_empty = false;  // as far as is known
  /// The versions of the GPU's firmware that a known fault names, by part: "mes".
  std::map<std::string, uint64_t> firmware;
};

/// The variables that override CUDA's choice between a cubin and PTX, where they are in force.
struct JitSettings {
  std::string forced_by;
  std::string disabled_by;
};

/// In bytes.
struct Memory {
  std::optional<uint64_t> dedicated;
  std::optional<uint64_t> shared;  // the host memory that an integrated GPU may use
  std::optional<uint64_t> free;
  std::string free_caveat;  // why `free` is unreliable; empty where it is not
};

enum class Feature : uint8_t { Bf16, Tf32, Int8Mma, Fp8, Fp4, Fp64, FlashAttention, Triton };
/// In the order of Feature.
inline constexpr std::array<std::string_view, 8> kFeatureIds = {
    "bf16", "tf32", "int8_mma", "fp8", "fp4", "fp64", "flash_attention", "triton"};

/// Throws Error for a name that is none of those.
Feature feature_named(std::string_view id);

struct Features {
  std::array<std::optional<bool>, kFeatureIds.size()> has;
  std::string fp8_encoding;  // "ocp" or "fnuz"

  std::optional<bool>& operator[](Feature feature) { return has.at(static_cast<size_t>(feature)); }
  std::optional<bool> operator[](Feature feature) const {
    return has.at(static_cast<size_t>(feature));
  }
};

enum class VisibilityState : uint8_t { Visible, Hidden, Unknown };

/// A device as CUDA, HIP or Level Zero will show it.
struct Visibility {
  VisibilityState state = VisibilityState::Visible;
  std::optional<uint64_t> index;
  std::string arch;              // an override can make it differ from the device's own
  std::string overridden_by;     // the variable that does
  std::string hidden_by;         // the variable
  std::optional<Finding> cause;  // of being hidden
  /// The numbers by which ROCm's variables name it: in HIP_VISIBLE_DEVICES, and after
  /// HSA_OVERRIDE_GFX_VERSION_.
  std::optional<uint64_t> hip_position;
  std::optional<uint64_t> override_node;
};

/// A MIG instance.
struct Partition {
  std::string name;
  std::string uuid;
  std::optional<uint64_t> compute_units;
  Memory memory;
  Visibility visibility;
};

struct Device {
  Vendor vendor = Vendor::Nvidia;
  std::string name;  // the product; empty where only an architecture was named
  std::string arch;  // "sm_89", "gfx90a", "bmg"
  std::string generation;
  /// What code must be compiled for: the arch, with AMD's modes ("gfx90a:xnack-") or as Intel's
  /// chip ("bmg-g21").
  std::string target;
  std::string id;   // "nvidia:0" in PCI order, "amd:2" by KFD node
  std::string pci;  // "0000:63:00.0"
  std::string uuid;
  std::optional<bool> integrated;
  std::optional<uint64_t> warp_size;
  std::optional<uint64_t> compute_units;  // SMs, CUs or Xe cores
  Memory memory;
  Driver driver;
  Features features;
  Visibility visibility;
  std::vector<Partition> partitions;
  std::optional<Finding> doubt;  // why it may not work, although nothing proves that
  std::optional<Finding> fault;  // why it will not work, although its runtime lists it
  JitSettings jit;
  bool data_center = false;       // known to be such a product
  std::optional<uint64_t> brand;  // as NVML numbers NVIDIA's

  [[nodiscard]] bool is_visible_card() const { return integrated != true && !is_hidden(); }
  [[nodiscard]] bool is_hidden_by(const Finding& finding) const {
    return visibility.cause && visibility.cause->identity() == finding.identity();
  }
  [[nodiscard]] bool is_hidden() const { return visibility.state == VisibilityState::Hidden; }
};

/// "driver 535.54.03 (CUDA 12.2)" or "ROCm 6.2"; empty where nothing is known.
std::string describe_driver(const Device& device);

struct Machine {
  std::string name;  // as the user wrote it
  HostInfo host;
  std::vector<Device> devices;
  std::vector<Finding> findings;  // the most severe first
  /// Why `devices` may be incomplete; empty where it is not.
  std::string blind_spot;
  bool is_in_fleet = false;  // it came from a folder of snapshots, or a cluster's list of nodes
  std::map<std::string, std::string> labels;  // of a cluster's node
  /// Where its files lie on this disk: empty for this machine itself, or a system root.
  std::optional<std::string> files_root;

  [[nodiscard]] bool has_visible_card() const;
  [[nodiscard]] bool is_here() const { return files_root == ""; }
};

}  // namespace willrun
