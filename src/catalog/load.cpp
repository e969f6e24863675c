// Builds the Catalog from the compiled-in tables and a user's overlay.

#include "catalog/load.h"

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/error_rows.h"
#include "catalog/fix_rows.h"
#include "catalog/hardware_rows.h"
#include "catalog/software_rows.h"
#include "catalog/table.h"

namespace willrun {
namespace {

using Cells = std::vector<std::string_view>;

/// `base` with the overlay row's cells written over it.
Cells overlaid(Cells base, const OverlayRow& row, std::string_view name, const Table& table) {
  for (const auto& [column, value] : row) {
    const auto found = std::ranges::find(table.columns, column);
    if (found == table.columns.end()) {
      throw Error(formatted("{} has no column \"{}\"; its columns are {}", name, column,
                            join({table.columns.begin(), table.columns.end()}, ", ")));
    }
    base.at(static_cast<size_t>(found - table.columns.begin())) = value;
  }
  return base;
}

/// A row with a known `key` changes the cells that it gives and replaces the rows of that key.
/// The overlay's rows go first, where they win a look-up.
void apply_overlay(Table& table, std::string_view name, std::string_view key,
                   const std::vector<OverlayRow>& rows) {
  const auto key_index =
      static_cast<size_t>(std::ranges::find(table.columns, key) - table.columns.begin());
  std::vector<Cells> added;
  std::vector<std::string_view> keys;
  for (const OverlayRow& row : rows) {
    Cells cells = overlaid(Cells(table.columns.size(), "-"), row, name, table);
    keys.push_back(cells.at(key_index));
    const Cells* old = find_first(
        table.rows, [&](const Cells& each) { return each.at(key_index) == keys.back(); });
    added.push_back(old != nullptr ? overlaid(*old, row, name, table) : std::move(cells));
  }
  std::erase_if(table.rows, [&](const Cells& each) { return contains(keys, each.at(key_index)); });
  table.rows.insert(table.rows.begin(), added.begin(), added.end());
}

template <typename Value, typename Convert>
void load_table(std::vector<Value>& values, std::string_view name, std::string_view key,
                const Overlay& overlay, Convert convert) {
  const auto tables = embedded_tables();
  Table table = Table::parse(std::ranges::find(tables, name, &EmbeddedTable::name)->text);
  if (const auto rows = overlay.find(name); rows != overlay.end()) {
    apply_overlay(table, name, key, rows->second);
  }
  values.reserve(table.rows.size());
  for (Cells& cells : table.rows)
    values.push_back(convert(Row(name, table.columns, std::move(cells))));
}

void refuse_unknown_tables(const Overlay& overlay) {
  std::vector<std::string> names;
  for (const EmbeddedTable& table : embedded_tables()) names.emplace_back(table.name);
  for (const auto& [name, rows] : overlay) {
    if (!contains(names, name)) {
      throw Error(
          formatted("there is no table \"{}\"; the tables are {}", name, join(names, ", ")));
    }
  }
}

Catalog load_all_but_errors(const Overlay& overlay) {
  Catalog catalog;
  load_table(catalog.nvidia_targets, "nvidia-targets", "arch", overlay, to_nvidia_target);
  load_table(catalog.amd_targets, "amd-targets", "arch", overlay, to_amd_target);
  load_table(catalog.intel_targets, "intel-targets", "arch", overlay, to_intel_target);
  load_table(catalog.apple_chips, "apple-chips", "name", overlay, to_apple_chip);
  load_table(catalog.metal_releases, "metal-releases", "macos", overlay, to_metal_release);
  load_table(catalog.cuda_releases, "cuda-releases", "cuda", overlay, to_cuda_release);
  load_table(catalog.cuda_majors, "cuda-majors", "cuda", overlay, to_cuda_major);
  load_table(catalog.compat_packages, "cuda-compat", "cuda", overlay, to_compat_package);
  load_table(catalog.rocm_releases, "rocm-releases", "hip", overlay, to_rocm_release);
  load_table(catalog.loader_features, "loader-features", "feature", overlay, to_loader_feature);
  load_table(catalog.tegra_chips, "tegra", "key", overlay, to_tegra_chip);
  load_table(catalog.feature_sets, "features", "match", overlay, to_feature_set);
  load_table(catalog.libraries, "libraries", "name", overlay, to_library);
  load_table(catalog.products, "products", "name", overlay,
             [&](const Row& row) { return to_product(row, catalog); });
  load_table(catalog.chips, "pci-ids", "chip", overlay,
             [&](const Row& row) { return to_chip(row, catalog); });
  load_table(catalog.instance_types, "instance-types", "names", overlay, to_instance_type);
  load_table(catalog.amd_overrides, "amd-overrides", "arch", overlay, to_amd_override);
  load_table(catalog.nvidia_wheels, "nvidia-wheels", "name", overlay, to_nvidia_wheel);
  load_table(catalog.opened_by_name, "opened-by-name", "library", overlay, to_opened_by_name);
  load_table(catalog.packages, "packages", "name", overlay, to_known_package);
  load_table(catalog.cpu_builds, "cpu-builds", "name", overlay, to_cpu_build);
  load_table(catalog.torch_releases, "torch-builds", "build", overlay, to_torch_release);
  load_table(catalog.jetson_builds, "jetson-builds", "arch", overlay, to_jetson_build);
  load_table(catalog.system_libraries, "system-libraries", "soname", overlay, to_system_library);
  load_table(catalog.build_settings, "build-settings", "files", overlay, to_build_setting);
  load_table(catalog.known_faults, "known-faults", "id", overlay, to_known_fault);
  load_table(catalog.distributions, "systems", "name", overlay, to_distribution);
  load_table(catalog.tool_values, "tool-values", "variable", overlay, to_tool_values);
  load_table(catalog.cpus, "cpus", "name", overlay, to_cpu_model);
  std::ranges::sort(catalog.nvidia_targets, {}, &NvidiaTarget::arch);
  std::ranges::sort(catalog.cuda_releases, {}, &CudaRelease::cuda);
  std::ranges::sort(catalog.metal_releases, {}, &MetalRelease::macos);
  return catalog;
}

}  // namespace

Catalog load_catalog_without_errors() { return load_all_but_errors({}); }

Catalog Catalog::load(const Overlay& overlay) {
  refuse_unknown_tables(overlay);
  Catalog catalog = load_all_but_errors(overlay);
  load_table(catalog.errors, "errors", "id", overlay, to_known_error);
  load_table(catalog.error_cases, "error-cases", "id", overlay, to_error_case);
  return catalog;
}

}  // namespace willrun
