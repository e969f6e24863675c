// In a requirement, spaces separate alternatives and commas separate the terms that must all hold.
// A term compares cuda, driver, arch or brand with a value. The toolkit stops at the first
// alternative that holds, and within one at the first term that does not (libnvidia-container,
// dsl.c).

#include "judge/container/nvidia_host.h"

#include <algorithm>
#include <array>
#include <utility>

#include "advice/build_fixes.h"
#include "base/collections.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"

namespace willrun {
namespace {

/// By NVML's numbers.
constexpr std::array<std::string_view, 17> kBrandNames = {
    "unknown",   "quadro",    "tesla",  "nvs",        "grid",    "geforce",
    "titan",     "vapps",     "vpc",    "vcs",        "vws",     "cloudgaming",
    "quadrortx", "nvidiartx", "nvidia", "geforcertx", "titanrtx"};

std::vector<uint64_t> brands_named(std::initializer_list<std::string_view> names) {
  std::vector<uint64_t> brands;
  for (const std::string_view name : names)
    brands.push_back(
        static_cast<uint64_t>(std::ranges::find(kBrandNames, name) - kBrandNames.begin()));
  return brands;
}

/// A product's brand has changed with the driver's release, so a name may give two.
std::vector<uint64_t> brands_of_product(const std::string& name, bool is_data_center) {
  if (is_data_center) return brands_named({"tesla", "nvidia"});
  if (matches_pattern(name, "*GeForce*")) return brands_named({"geforce"});
  if (matches_pattern(name, "*TITAN*")) return brands_named({"titan"});
  if (matches_pattern(name, "*Quadro*")) return brands_named({"quadro", "quadrortx"});
  if (matches_pattern(name, "*RTX A#*") || matches_pattern(name, "*RTX * Ada*") ||
      matches_pattern(name, "*RTX PRO*"))
    return brands_named({"nvidiartx"});
  return brands_named({"tesla", "nvidia", "quadro", "nvidiartx", "geforce"});
}

std::vector<uint64_t> brands_of_device(const Device& device, const Catalog& catalog) {
  if (device.brand) return {*device.brand};
  std::vector<uint64_t> brands;
  for (const Product& product : catalog.products) {
    if (device.name.empty() && product.arch == device.arch)
      append(brands, brands_of_product(product.name, product.data_center));
  }
  drop_duplicates(brands);
  return brands.empty() ? brands_of_product(device.name, device.data_center) : brands;
}

VersionRange whole_branch(int branch) { return {{branch}, {branch, VersionRange::kAny}}; }

VersionRange range_of_driver(const Driver& driver, const Catalog& catalog) {
  if (const auto version = Version::parse(driver.version))
    return contains(driver.version, '.') ? VersionRange{*version, *version}
                                         : whole_branch(version->major);
  const CudaRelease* release =
      find_first(catalog.cuda_releases, [&](const auto& row) { return row.cuda == driver.level; });
  if (release == nullptr) return {};
  return whole_branch(Version::parse(release->linux_driver).value_or(Version{}).major);
}

Truth truth_of(bool may_hold, bool may_fail) {
  if (!may_hold) return Truth::No;
  return may_fail ? Truth::Maybe : Truth::Yes;
}

std::optional<Truth> compare_range(const VersionRange& range, std::string_view comparison,
                                   std::string_view text) {
  const auto value = Version::leading(text);
  if (!value || text.find_first_not_of(".0123456789") != std::string_view::npos)
    return std::nullopt;
  bool may_hold = false;
  bool may_fail = false;
  const auto consider = [&](bool is_possible, char sign) {
    const bool holds = comparison == "!=" ? sign != '=' : contains(comparison, sign);
    if (is_possible) (holds ? may_hold : may_fail) = true;
  };
  consider(range.low < *value, '<');
  consider(range.low <= *value && *value <= range.high, '=');
  consider(range.high > *value, '>');
  return truth_of(may_hold, may_fail);
}

std::optional<Truth> meets_term(const NvidiaHost& host, std::string_view brand,
                                std::string_view term) {
  constexpr std::array<std::string_view, 6> kComparisons = {"=", "!=", "<", "<=", ">", ">="};
  const size_t start = term.find_first_of("<>=!");
  const size_t end = term.find_first_not_of("<>=!", start);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string key = lower(term.substr(0, start));
  const std::string_view comparison = term.substr(start, end - start);
  const std::string_view value = term.substr(end);
  if (!contains(kComparisons, comparison)) return std::nullopt;
  if (key == "cuda") return compare_range(host.cuda, comparison, value);
  if (key == "arch") return compare_range(host.arch, comparison, value);
  // On a Jetson the toolkit knows neither the driver nor the brand, and skips any other key.
  if (host.is_jetson)
    return key == "driver" || (key == "brand" && comparison == "=") ? Truth::No : Truth::Yes;
  if (key == "driver") return compare_range(host.driver, comparison, value);
  if (key != "brand" || (comparison != "=" && comparison != "!=")) return std::nullopt;
  return (lower(value) == brand) == (comparison == "=") ? Truth::Yes : Truth::No;
}

std::optional<Truth> meets_as(const NvidiaHost& host, std::string_view brand,
                              std::string_view expression) {
  const auto alternatives = split(expression, " ");
  Truth any = alternatives.empty() ? Truth::Yes : Truth::No;
  for (const std::string_view alternative : alternatives) {
    Truth all = Truth::Yes;
    for (const std::string_view term : split(alternative, ",")) {
      const auto truth = meets_term(host, brand, term);
      if (!truth) return any == Truth::No && all == Truth::Yes ? truth : Truth::Maybe;
      all = std::min(all, *truth);
      if (all == Truth::No) break;
    }
    any = std::max(any, all);
    if (any == Truth::Yes) break;
  }
  return any;
}

}  // namespace

NvidiaHost nvidia_host(Device device, const HostInfo& host, const Catalog& catalog) {
  Driver& driver = device.driver;
  if (driver.own_level) driver.level = std::exchange(driver.own_level, std::nullopt);
  NvidiaHost seen{.device = device,
                  .driver = range_of_driver(driver, catalog),
                  .brands = brands_of_device(device, catalog),
                  .is_jetson = is_jetson(device, catalog),
                  .is_windows = host.wsl == true || host.platform.os == "windows"};
  seen.cuda.low = driver.level.value_or(Version{});
  const auto newest = available_level(catalog, device);
  if (newest && !driver.level_is_floor) seen.cuda.high = *newest;
  if (const auto arch = CudaArch::parse(device.arch))
    seen.arch = {{arch->major(), arch->minor()}, {arch->major(), arch->minor()}};
  return seen;
}

Truth is_of_brand(const NvidiaHost& host, const std::vector<uint64_t>& brands) {
  const auto is_listed = [&](uint64_t brand) { return contains(brands, brand); };
  return truth_of(std::ranges::any_of(host.brands, is_listed),
                  !std::ranges::all_of(host.brands, is_listed));
}

std::optional<Truth> meets(const NvidiaHost& host, std::string_view expression) {
  std::vector<std::optional<Truth>> answers;
  for (const uint64_t brand : host.brands) {
    add_unique(answers,
               meets_as(host, kBrandNames.at(brand < kBrandNames.size() ? brand : 0), expression));
  }
  return answers.size() == 1 ? answers.front() : Truth::Maybe;
}

const CudaRelease* least_release(NvidiaHost host, const std::vector<StartRequirement>& requirements,
                                 const Catalog& catalog) {
  const auto last = last_level_for(catalog, host.device);
  const CudaRelease* least = nullptr;
  for (size_t i = catalog.cuda_releases.size(); i-- > 0;) {
    const CudaRelease& release = catalog.cuda_releases[i];
    if (last && release.cuda > *last) continue;
    const Version driver = Version::parse(release.linux_driver).value_or(Version{});
    host.cuda = {release.cuda, release.cuda};
    host.driver = {driver, driver};
    if (!std::ranges::all_of(requirements, [&](const StartRequirement& each) {
          return meets(host, each.expression) == Truth::Yes;
        }))
      return least;
    least = &release;
  }
  return nullptr;
}

std::vector<StartMode> start_modes(const StartFacts& start, const NvidiaHost& host) {
  if (start.engine == Engine::Unknown) return {};
  if (start.engine == Engine::Apptainer) return {StartMode::Apptainer};
  if (host.is_jetson) return {StartMode::Csv};
  return {StartMode::Hook, StartMode::Cdi};
}

}  // namespace willrun
