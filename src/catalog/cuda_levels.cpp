#include "catalog/cuda_levels.h"

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

int branch_of(const CudaRelease& release) {
  return Version::parse(release.linux_driver).value_or(Version{}).major;
}

// By branch alone: a beta has a lower number than its branch's first release, and a Windows
// driver (537.13) is numbered on from its branch (535).
Version level_of_branch(const Catalog& catalog, int branch) {
  Version level;
  for (const CudaRelease& release : catalog.cuda_releases) {
    if (branch_of(release) <= branch) level = release.cuda;
  }
  return level;
}

}  // namespace

Driver nvidia_driver(const Catalog& catalog, std::string_view version) {
  constexpr int kBranchSpacing = 5;
  const auto parsed = Version::parse(version);
  if (!parsed) throw Error(formatted("\"{}\" is not a driver version", version));
  return {
      .version = std::string(version),
      .level = level_of_branch(catalog, parsed->major),
      .level_is_floor = parsed->major >= branch_of(catalog.cuda_releases.back()) + kBranchSpacing};
}

std::optional<Version> last_level_for(const Catalog& catalog, const Device& device) {
  const NvidiaTarget* row = catalog.nvidia_target(device);
  if (row == nullptr || !row->last_driver) return std::nullopt;
  return level_of_branch(catalog, row->last_driver->major);
}

std::optional<Version> available_level(const Catalog& catalog, const Device& device) {
  return device.driver.level ? device.driver.level : last_level_for(catalog, device);
}

std::optional<Version> level_for_ptx(const Catalog& catalog, Version isa) {
  // The table starts at CUDA 9.0, and says nothing of what older PTX needs.
  if (isa < catalog.cuda_releases.front().ptx) return Version{};
  const CudaRelease* release =
      find_first(catalog.cuda_releases, [&](const auto& row) { return row.ptx >= isa; });
  if (release == nullptr) return std::nullopt;
  return release->cuda;
}

Version level_for_toolkit(const Catalog& catalog, Version toolkit) {
  const bool any_minor_will_do = std::ranges::any_of(
      catalog.cuda_majors, [&](const auto& row) { return row.cuda.major <= toolkit.major; });
  return any_minor_will_do ? Version{toolkit.major} : toolkit;
}

std::string first_driver_at(const Catalog& catalog, Version level, std::string_view os) {
  const auto reaches = [&](const CudaRelease& row) { return row.cuda >= level; };
  const CudaRelease* release =
      find_first(catalog.cuda_majors, [&](const auto& row) { return row.cuda == level; });
  if (release == nullptr) release = find_first(catalog.cuda_releases, reaches);
  if (release == nullptr) return {};
  return os == "windows" ? release->windows_driver : release->linux_driver;
}

std::optional<Version> major_in_name(const Catalog& catalog, std::string_view file_name) {
  constexpr uint64_t kLargestBareMajor = 49;  // above it the minor is joined on: 90, 102, 120
  const GpuLibrary* library = catalog.library(file_name);
  if (library == nullptr || !library->major_in_name) return std::nullopt;
  const std::string name = lower(base_name(file_name));
  const size_t so = name.find(".so.");
  const size_t start = so != std::string::npos ? so + 4 : name.find('_') + 1;
  auto number = parse_number(name.substr(start, name.find_first_of("._-", start) - start));
  if (!number || *number > 999) return std::nullopt;
  if (*number > kLargestBareMajor) *number /= 10;
  return Version{static_cast<int>(*number) + *library->major_in_name};
}

}  // namespace willrun
