#pragma once

#include <string_view>

#include "catalog/overlay.h"
#include "catalog/rows.h"
#include "model/machine.h"

namespace willrun {

/// What is known about GPUs. Look-ups return null for what it does not know.
struct Catalog {
  std::vector<NvidiaTarget> nvidia_targets;  // ascending
  std::vector<AmdTarget> amd_targets;
  std::vector<IntelTarget> intel_targets;
  std::vector<AppleChip> apple_chips;
  std::vector<MetalRelease> metal_releases;  // ascending
  std::vector<CudaRelease> cuda_releases;    // ascending
  std::vector<CudaRelease> cuda_majors;      // the drivers of minor version compatibility
  std::vector<CompatPackage> compat_packages;
  std::vector<RocmRelease> rocm_releases;
  std::vector<LoaderFeature> loader_features;
  std::vector<Product> products;
  std::vector<Chip> chips;
  std::vector<InstanceType> instance_types;
  std::vector<TegraChip> tegra_chips;
  std::vector<FeatureSet> feature_sets;
  std::vector<GpuLibrary> libraries;
  std::vector<AmdOverride> amd_overrides;
  std::vector<NvidiaWheel> nvidia_wheels;
  std::vector<OpenedByName> opened_by_name;
  std::vector<KnownPackage> packages;
  std::vector<CpuBuild> cpu_builds;
  std::vector<TorchRelease> torch_releases;
  std::vector<JetsonBuild> jetson_builds;
  std::vector<SystemLibrary> system_libraries;
  std::vector<BuildSetting> build_settings;
  std::vector<KnownFault> known_faults;
  std::vector<KnownError> errors;
  std::vector<ErrorCase> error_cases;
  std::vector<Distribution> distributions;
  std::vector<ToolValues> tool_values;
  std::vector<CpuModel> cpus;

  /// The built-in tables with the overlay's rows laid over them.
  static Catalog load(const Overlay& overlay = {});

  [[nodiscard]] const NvidiaTarget* nvidia_target(int number) const;
  [[nodiscard]] const NvidiaTarget* nvidia_target(const Device& device) const;
  [[nodiscard]] const AmdTarget* amd_target(std::string_view processor) const;
  /// By chip ("bmg-g21"), platform ("bmg") or IP version ("20.1.0").
  [[nodiscard]] const IntelTarget* intel_target(std::string_view name) const;
  [[nodiscard]] const Product* product(std::string_view name) const;
  /// The ROCm release that has this HIP. For a HIP that is newer than the catalog, it is a floor.
  [[nodiscard]] Version rocm_with_hip(Version hip) const;
  [[nodiscard]] const LoaderFeature& loader_feature(std::string_view name) const;
  /// By file name or soname, as Linux or Windows spells it.
  [[nodiscard]] const GpuLibrary* library(std::string_view file_name) const;
  [[nodiscard]] const KnownPackage* package(std::string_view name) const;
  [[nodiscard]] const CpuBuild* cpu_build(std::string_view name, std::string_view os) const;

  /// The device that a target describes: "sm_89", "gfx90a:xnack-", "bmg". Any well-formed NVIDIA
  /// or AMD target gives one, with no generation where the catalog lacks it.
  [[nodiscard]] std::optional<Device> device_for_target(std::string_view target) const;
  [[nodiscard]] Device device_for_product(const Product& product) const;
  /// Its arch is empty where the id is unknown.
  [[nodiscard]] Device device_for_pci_id(Vendor vendor, uint64_t id) const;
};

/// A library's name as libraries.tsv spells it: "cublas" for libcublas.so.12 or cublas64_12.dll.
std::string library_stem(std::string_view file_name);

}  // namespace willrun
