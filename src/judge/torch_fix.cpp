#include "judge/torch_fix.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "judge/amd_advice.h"
#include "judge/installer.h"
#include "judge/match.h"

namespace willrun {
namespace {

struct Variant {
  Vendor vendor = Vendor::Intel;
  Version toolkit;
};

/// "cu126" is CUDA 12.6.
Variant parse_variant(std::string_view name) {
  if (consume_prefix(name, "rocm")) return {Vendor::Amd, Version::parse(name).value_or(Version{})};
  if (!consume_prefix(name, "cu") || name.size() < 3) return {};
  const auto toolkit = Version::parse(formatted("{}.{}", name.substr(0, 2), name.substr(2)));
  return {Vendor::Nvidia, toolkit.value_or(Version{})};
}

bool serves(const TorchRelease& release, const Device& device, const Catalog& catalog) {
  const Variant variant = parse_variant(release.variant);
  if (variant.vendor != device.vendor) return false;
  if (device.vendor != Vendor::Nvidia) return contains(release.targets, device.arch);
  const auto level = available_level(catalog, device);
  const NvidiaTarget* row = catalog.nvidia_target(device);
  if (row != nullptr && level && level < row->first_cuda) return false;
  return (!level || level_for_toolkit(catalog, variant.toolkit) <= *level) &&
         std::ranges::any_of(release.targets, [&](const std::string& target) {
           const Image cubin{Vendor::Nvidia, ImageKind::Cubin, target};
           return match_image(cubin, device, catalog).service == Service::Native;
         });
}

bool is_installable(const TorchRelease& release, const PythonEnvironment& environment,
                    const Machine& machine) {
  Platform platform =
      environment.platform.cpu.empty() ? machine.host.platform : environment.platform;
  platform.os = environment.install.windows ? "windows" : "linux";
  if (platform.cpu.empty()) platform.cpu = "x86_64";
  const std::optional<Version> python = environment.install.version;
  return contains(release.platforms, formatted("{}-{}", platform.os, platform.cpu)) &&
         (!python || (release.first_python <= *python && *python <= release.last_python));
}

bool is_installed(const TorchRelease& release, const Package& torch, const TorchBuild& build) {
  const Variant variant = parse_variant(release.variant);
  const Version toolkit = Version::leading(build.toolkit).value_or(Version{});
  return Version::leading(torch.version) == Version::leading(release.version) &&
         build.vendor == variant.vendor &&
         (variant.vendor == Vendor::Intel ||
          Version{toolkit.major, toolkit.minor} == variant.toolkit);
}

/// Lower is better.
auto rank(const TorchRelease& release, Version installed, const Machine& machine,
          const Device& device, const Catalog& catalog) {
  const Version version = Version::leading(release.version).value_or(Version{});
  const Version toolkit = parse_variant(release.variant).toolkit;
  const auto left_out = std::ranges::count_if(machine.devices, [&](const Device& other) {
    return other.vendor == device.vendor && !other.is_hidden() && other.integrated != true &&
           !serves(release, other, catalog);
  });
  const int distance = (100 * (version.major - installed.major)) + version.minor - installed.minor;
  const bool outruns_driver =
      device.vendor == Vendor::Nvidia && device.driver.level && toolkit > *device.driver.level;
  // The newest toolkit that the driver has in full, or else the nearest above it.
  const int order = outruns_driver ? 1 : -1;
  return std::tuple(left_out, version != installed, distance < 0, std::abs(distance),
                    -version.patch, outruns_driver, order * toolkit.major, order * toolkit.minor);
}

std::string describe(const TorchRelease& release) {
  const Variant variant = parse_variant(release.variant);
  if (variant.vendor == Vendor::Intel) return "XPU";
  return formatted("{} {}", stack_name(variant.vendor), variant.toolkit.text());
}

std::vector<std::string> commands_for(const TorchRelease& release, const Package& torch,
                                      const PythonEnvironment& environment,
                                      const Catalog& catalog) {
  std::vector<std::string> old = {"torch"};
  std::vector<std::string> arguments = {"torch==" + release.version};
  for (const auto& [name, version] :
       {std::pair<std::string, std::string>{"torchvision", release.torchvision},
        {"torchaudio", release.torchaudio}}) {
    if (environment.find(name) == nullptr || version.empty()) continue;
    old.push_back(name);
    arguments.push_back(formatted("{}=={}", name, version));
  }
  const Variant variant = parse_variant(release.variant);
  if (variant.vendor == Vendor::Nvidia)
    append(old, colliding_wheels(environment, variant.toolkit.major, catalog));
  // Each vendor's Triton is the same module.
  const bool changes_vendor = environment.torch && environment.torch->vendor != variant.vendor;
  for (const PackageRequirement& each : torch.requirements) {
    if (changes_vendor && matches_pattern(each.name, "*triton*")) add_unique(old, each.name);
  }
  append(arguments, {"--index-url", torch_index(release.variant)});
  const Installer installer(environment, torch);
  std::vector<std::string> commands = installer.uninstall(old);
  commands.push_back(installer.install(std::move(arguments)));
  return commands;
}

/// For an AMD GPU that no build has code for, but that can pass for one that has.
std::optional<Fix> fix_with_override(const PythonEnvironment& environment, const Machine& machine,
                                     const Device& device, const Catalog& catalog) {
  const AmdOverride* row = safe_override(device, catalog);
  if (row == nullptr) return std::nullopt;
  const std::string command = override_command(*row, device, machine);
  // With ROCm's build in place already, the override is offered by itself if it is enough.
  if (command.empty() || environment.install.windows ||
      (environment.torch && environment.torch->vendor == Vendor::Amd))
    return std::nullopt;
  const auto covers = [&](const TorchRelease& release) {
    return contains(release.targets, row->passes_for) &&
           is_installable(release, environment, machine);
  };
  if (std::ranges::none_of(catalog.torch_releases, covers)) return std::nullopt;
  Device pretended = device;
  pretended.arch = row->passes_for;
  auto fix = torch_fix(environment, machine, pretended, catalog);
  if (fix) {
    fix->text += formatted(", and let this {} pass for that, which is unofficial", device.arch);
    fix->commands.push_back(command);
  }
  return fix;
}

}  // namespace

std::vector<std::string> colliding_wheels(const PythonEnvironment& environment, int major,
                                          const Catalog& catalog) {
  std::vector<std::string> names;
  for (const NvidiaWheel& row : catalog.nvidia_wheels) {
    // Those that carry no major in their name have a folder of their own.
    const bool collides = std::ranges::all_of(catalog.nvidia_wheels, [&](const NvidiaWheel& other) {
      return other.library != row.library || (other.cuda != major && other.cuda != row.cuda) ||
             matches_pattern(other.wheel, "*-cu##");
    });
    if (row.cuda != major && collides && environment.find(row.wheel) != nullptr)
      add_unique(names, row.wheel);
  }
  return names;
}

std::optional<Fix> torch_fix(const PythonEnvironment& environment, const Machine& machine,
                             const Device& device, const Catalog& catalog) {
  const Package* torch = environment.find("torch");
  if (torch == nullptr) return std::nullopt;
  std::vector<const TorchRelease*> choices;
  for (const TorchRelease& release : catalog.torch_releases) {
    if (is_installable(release, environment, machine) && serves(release, device, catalog) &&
        !(environment.torch && is_installed(release, *torch, *environment.torch)))
      choices.push_back(&release);
  }
  if (choices.empty()) return fix_with_override(environment, machine, device, catalog);
  const Version installed = Version::leading(torch->version).value_or(Version{});
  const TorchRelease& best = **std::ranges::min_element(choices, {}, [&](const TorchRelease* each) {
    return rank(*each, installed, machine, device, catalog);
  });
  return Fix{
      formatted(
          "Install the {} build of torch {}, which covers {}{}", describe(best), best.version,
          device.arch,
          device.vendor == Vendor::Nvidia && device.driver.level ? " and suits this driver" : ""),
      commands_for(best, *torch, environment, catalog)};
}

}  // namespace willrun
