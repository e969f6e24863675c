#include "advice/package_fixes.h"

#include <algorithm>
#include <functional>

#include "advice/build_fixes.h"
#include "advice/installer.h"
#include "advice/pins.h"
#include "advice/torch_builds.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "model/pep440.h"
#include "model/pep508.h"

namespace willrun {
namespace {

constexpr int kFirstCudaForAllArm = 13;
constexpr int kLastCudaForCudnn8 = 12;
constexpr Version kFirstPythonWithoutNumpy1{3, 13};

/// NVIDIA's installed wheels for other majors than `major` that nothing outside `family` requires.
std::vector<std::string> unneeded_wheels(const PackageContext& context,
                                         const std::vector<std::string>& family, int major) {
  const PythonEnvironment& environment = *context.environment;
  std::vector<std::string> wheels;
  for (const NvidiaWheel& row : context.catalog->nvidia_wheels) {
    if (row.cuda != major && environment.find(row.wheel) != nullptr) add_unique(wheels, row.wheel);
  }
  for (const Package& package : environment.packages) {
    if (!package.build || contains(family, package.name)) continue;
    for (const PackageRequirement& each : environment.all_requirements(package))
      std::erase(wheels, each.name);
  }
  return wheels;
}

/// `wanted` is a CUDA major, or 0 for the newest that serves.
std::optional<Fix> variant_fix(const PackageContext& context, const Device& device, int wanted) {
  const KnownPackage* known = context.catalog->package(context.package->name);
  if (known == nullptr) return std::nullopt;
  const std::pair<int, std::string>* best = nullptr;
  for (const auto& variant : known->variants) {
    if ((wanted == 0 || variant.first == wanted) &&
        variant.first != context.environment->cuda_major_of(*context.package) &&
        major_serves(variant.first, device, *context.catalog))
      best = &variant;
  }
  if (best == nullptr) return std::nullopt;
  std::vector<std::string> family;
  for (const Package& package : context.environment->packages) {
    const KnownPackage* its = context.catalog->package(package.name);
    if (its != nullptr && its->variants == known->variants) family.push_back(package.name);
  }
  // The old major's wheels would be found first, unless another package still needs them.
  std::vector<std::string> wheels = unneeded_wheels(context, family, best->first);
  std::string requirement = best->second;
  // Only a major that was asked for is known to be on the system.
  if (wanted != 0 && wheels.empty() && !known->wheels_extra.empty())
    requirement = requirement.substr(0, requirement.find(formatted("[{}]", known->wheels_extra)));
  for (std::string& name :
       removable_colliding_wheels(*context.environment, best->first, *context.catalog))
    add_unique(wheels, std::move(name));
  std::string text = formatted("Use {}, the build for CUDA {}", requirement, best->first);
  // uv would keep the old extra beside the new one.
  if (const auto& project = context.environment->install.uv_project;
      project && contains(project->dependencies, name_in_requirement(requirement)))
    text += ". First take the old extra out of pyproject.toml";
  for (const Package& user : context.environment->packages) {
    if (contains(family, user.name) || user.name == name_in_requirement(requirement) ||
        !user.needs(context.package->name))
      continue;
    return Fix{formatted(
        "Use a build of {} for CUDA {}. It requires {}, so changing that alone will not help",
        user.name, best->first, context.package->name)};
  }
  append(family, std::move(wheels));
  return Fix{text,
             Installer(*context.environment, *context.package).replace(family, {requirement})};
}

/// The CUDA major that the package is for, by its name or by the libraries that it asks for.
int cuda_major(const PackageContext& context) {
  int major = 0;
  if (!context.package->build) return major;
  for (const BinaryFile& file : context.package->build->files) {
    for (const std::string& name : file.needed) {
      const GpuLibrary* library = context.catalog->library(name);
      if (library != nullptr && library->vendor == Vendor::Nvidia)
        major = std::max(major, major_in_name(*context.catalog, name).value_or(Version{}).major);
    }
  }
  return major != 0 ? major : context.environment->cuda_major_of(*context.package);
}

/// The package's build for the CUDA major whose wheels are installed, where none of its own are.
std::optional<Fix> variant_for_wheels_fix(const PackageContext& context, const std::string& name,
                                          const Device& device) {
  const std::vector<NvidiaWheel>& rows = context.catalog->nvidia_wheels;
  const auto is_installed = [&](const NvidiaWheel& row) {
    return context.environment->find(row.wheel) != nullptr;
  };
  const KnownPackage* known = context.catalog->package(context.package->name);
  const NvidiaWheel* missing =
      find_first(rows, [&](const NvidiaWheel& row) { return row.holds(name); });
  if (known == nullptr || missing == nullptr) return std::nullopt;
  const auto is_its_own = [&, own = cuda_major(context)](const NvidiaWheel& row) {
    return row.cuda == own && is_installed(row);
  };
  if (std::ranges::any_of(rows, is_its_own)) return std::nullopt;
  for (const auto& variant : known->variants) {
    const auto supplies_it = [&](const NvidiaWheel& row) {
      return row.library == missing->library && row.cuda == variant.first && is_installed(row);
    };
    // A variant without an extra for NVIDIA's wheels may not look for them.
    if (!variant.second.ends_with(']') || std::ranges::none_of(rows, supplies_it)) continue;
    if (auto fix = variant_fix(context, device, variant.first); fix && !fix->actions.empty())
      return fix;
  }
  return std::nullopt;
}

/// cuDNN's wheels keep their names from one of its majors to the next, so the table has only 9.
std::string requirement_for_cudnn_8(const PackageContext& context) {
  const int major = cuda_major(context);
  const NvidiaWheel* row = find_first(context.catalog->nvidia_wheels, [&](const NvidiaWheel& each) {
    return each.library == "cudnn" && each.cuda == major;
  });
  if (row == nullptr || major > kLastCudaForCudnn8 ||
      context.environment->find(row->wheel) != nullptr)
    return "";
  const PackageRequirement* own = context.package->cudnn_requirement();
  const bool is_named = own != nullptr && own->name == row->wheel &&
                        own->versions.starts_with("==8.") && is_plain_requirement(own->versions);
  return row->wheel + (is_named ? own->versions : "==8.*");
}

/// What to install to get the library `name`: as the package's own requirements put it, if they do.
std::string requirement_for(const PackageContext& context, const std::string& name) {
  std::vector<const NvidiaWheel*> rows;
  for (const NvidiaWheel& row : context.catalog->nvidia_wheels) {
    if (row.holds(name)) rows.push_back(&row);
  }
  if (rows.empty()) return name == "libcudnn.so.8" ? requirement_for_cudnn_8(context) : "";
  const auto is_absent = [&](const std::string& wheel) {
    return context.environment->find(wheel) == nullptr;
  };
  for (const PackageRequirement& each : context.environment->all_requirements(*context.package)) {
    const bool holds_it = std::ranges::find(rows, each.name, &NvidiaWheel::wheel) != rows.end();
    if (holds_it && is_absent(each.name) && is_plain_requirement(each.name + each.versions))
      return each.name + each.versions;
  }
  if (rows.size() > 1) {
    const int major = cuda_major(context);
    std::erase_if(rows, [&](const NvidiaWheel* row) { return row->cuda != major; });
  }
  return rows.size() == 1 && is_absent(rows.front()->wheel) ? rows.front()->wheel : "";
}

/// Whether the package will find that wheel's libraries with no help from the user.
bool finds_wheel(const PackageContext& context, const std::string& wheel) {
  const Package& package = *context.package;
  const KnownPackage* known = context.catalog->package(package.name);
  const auto leads_there = [](const BinaryFile& file) {
    return matches_pattern(file.run_path, "*/nvidia/*");
  };
  return (known != nullptr && known->wheels == WheelLoading::First) || package.is_torch() ||
         contains(package.requirements, "cuda-pathfinder", &PackageRequirement::name) ||
         contains(context.environment->all_requirements(package), wheel,
                  &PackageRequirement::name) ||
         (package.build && std::ranges::any_of(package.build->files, leads_there));
}

/// nvidia-cuda-runtime-cu12 has nvidia/cuda_runtime. Those without a major in their name share one.
std::string folder_of_wheel(const std::string& wheel, const PackageContext& context) {
  std::vector<std::string> words = lower_words(wheel);
  std::string folder;
  if (matches_pattern(wheel, "nvidia-*-cu##")) {
    folder = join({words.begin() + 1, words.end() - 1}, "_");
  } else {
    folder = formatted(
        "cu{}",
        std::ranges::find(context.catalog->nvidia_wheels, wheel, &NvidiaWheel::wheel)->cuda);
  }
  return formatted("{}/nvidia/{}/lib", context.package->site, folder);
}

/// What it then takes for the package to find the wheels that `fix` installs.
void lead_to_wheels(Fix& fix, const std::vector<std::string>& requirements,
                    const PackageContext& context, const LinkProblem& problem) {
  std::vector<Action> settings;
  for (const std::string& requirement : requirements) {
    const std::string wheel = name_in_requirement(requirement);
    if (!finds_wheel(context, wheel))
      add_unique(settings, PrependToVariable{"LD_LIBRARY_PATH", folder_of_wheel(wheel, context),
                                             problem.search_is_empty});
  }
  if (settings.empty()) return;
  const PythonInstall& install = context.environment->install;
  if (install.windows) {
    fix.text +=
        ". Then pass the folders of the DLLs, under site-packages/nvidia, to os.add_dll_directory";
  } else if (install.is_packed) {
    fix.text += ". Then put their lib folders, under site-packages/nvidia, on LD_LIBRARY_PATH";
  } else {
    fix.text += ", and let the loader find it";
    append(fix.actions, std::move(settings));
  }
}

/// Some libraries keep their name from one CUDA major to the next, so another major's wheel seems
/// to supply them. Adds the package's own major's, and returns the wheels that must make room.
std::vector<std::string> add_own_majors_wheels(std::vector<std::string>& requirements,
                                               const PackageContext& context,
                                               const BinaryFile& file) {
  const PythonEnvironment& environment = *context.environment;
  const int major = cuda_major(context);
  const std::vector<std::string> colliding = colliding_wheels(environment, major, *context.catalog);
  std::vector<std::string> outgoing;
  for (const NvidiaWheel& row : context.catalog->nvidia_wheels) {
    const Package* other = environment.find(row.wheel);
    if (other == nullptr || row.cuda == major || !contains(file.needed, row.soname)) continue;
    const std::string requirement = requirement_for(context, row.soname);
    const bool collides = contains(colliding, row.wheel);
    if (requirement.empty() || (collides && environment.user_of(*other) != nullptr)) continue;
    add_unique(requirements, requirement);
    if (collides) outgoing.push_back(row.wheel);
  }
  return outgoing;
}

/// One command for all that the package lacks.
std::optional<Fix> wheels_fix(const PackageContext& context, const LinkProblem& problem,
                              std::string_view verb) {
  std::vector<std::string> requirements = {requirement_for(context, problem.library)};
  if (requirements.front().empty() || context.package->installer == InstalledBy::Conda)
    return std::nullopt;
  std::vector<std::string> outgoing;
  if (!problem.optional && context.package->build) {
    for (const BinaryFile& file : context.package->build->files) {
      if (file.optional) continue;
      for (std::string& wheel : add_own_majors_wheels(requirements, context, file))
        add_unique(outgoing, std::move(wheel));
      for (const LinkProblem& other : file.link_problems) {
        if (other.issue == LinkIssue::Missing && !other.optional)
          add_unique(requirements, requirement_for(context, other.library));
      }
    }
  }
  std::erase(requirements, "");
  std::ranges::sort(requirements);
  Fix fix{formatted("{} NVIDIA's {} the missing {}", verb,
                    requirements.size() == 1 ? "package that holds" : "packages that hold",
                    requirements.size() == 1 ? "library" : "libraries"),
          Installer(*context.environment, *context.package).replace(outgoing, requirements)};
  lead_to_wheels(fix, requirements, context, problem);
  return fix;
}

std::vector<Fix> reinstall_owner(const PackageContext& context,
                                 const std::function<bool(const RecordedFile&)>& is_it) {
  for (const Package& package : context.environment->packages) {
    if (std::ranges::none_of(package.libraries, is_it)) continue;
    return {{formatted("Install {} again", package.name),
             Installer(*context.environment, package).reinstall(package)}};
  }
  return {};
}

std::vector<Fix> reinstall_lost(const PackageContext& context, const std::string& name) {
  return reinstall_owner(context, [&](const RecordedFile& file) {
    return file.lost && lower(base_name(file.path)) == lower(name);
  });
}

/// Another build of the package that serves `device`, where one is known to exist.
std::optional<Fix> other_build_fix(const PackageContext& context, const Device& device) {
  // Beside a card, a build for the integrated GPU would be at the card's cost.
  if (device.integrated == true && context.machine->has_visible_card()) return std::nullopt;
  if (!context.package->is_torch()) return variant_fix(context, device, 0);
  return torch_fix(*context.environment, *context.machine, device, *context.catalog);
}

/// Puts a build that is known to serve in the place of the general advice.
void offer_other_build(std::vector<Finding>& findings, const PackageContext& context,
                       const Device& device) {
  const auto is_cured = [](const Finding& finding) {
    return finding.severity != Severity::Note && finding.is(Trait::OtherBuildCures);
  };
  if (std::ranges::none_of(findings, is_cured)) return;
  const auto fix = other_build_fix(context, device);
  for (Finding& finding : findings) {
    if (!fix || !is_cured(finding)) continue;
    std::erase_if(finding.fixes, [](const Fix& each) { return !each.keeps_build; });
    // A setting is less work than an install, and a new driver more, if a command installs it.
    const bool is_first = finding.is(Trait::AboutDriver) && !fix->actions.empty();
    finding.fixes.insert(is_first ? finding.fixes.begin() : finding.fixes.end(), *fix);
  }
}

/// Few people rebuild a published package, and none for a mere note.
void prefer_releases(std::vector<Finding>& findings, const Package& package, const Device& device) {
  if (!package.is_from_index) return;
  for (Finding& finding : findings) {
    // Where the project's setting is not known, it may well read neither of the usual two.
    const auto is_idle = [&](const Fix& fix) {
      return is_rebuild(fix) && (finding.severity == Severity::Note || fix.actions.size() > 1);
    };
    if (std::erase_if(finding.fixes, is_idle) > 0 && finding.fixes.empty() &&
        finding.severity != Severity::Note)
      finding.fixes = {{formatted("Install a release of {} that has code for {}, or build one",
                                  package.name, device.arch)}};
  }
  offer_release_first(findings, package.name, device);
}

/// pip must not change what the system's own package manager installed.
void protect_system_packages(std::vector<Finding>& findings, const PackageContext& context) {
  if (!context.environment->install.is_managed || context.package->is_from_pip_or_uv()) return;
  const auto is_install = [](const Action& action) {
    return std::holds_alternative<Install>(action);
  };
  for (Finding& finding : findings) {
    for (Fix& fix : finding.fixes) {
      if (std::ranges::any_of(fix.actions, is_install))
        fix = {fix.text + ", in a virtual environment"};
    }
  }
}

}  // namespace

void tailor_fixes(std::vector<Finding>& findings, const PackageContext& context,
                  const Device* device) {
  if (device != nullptr) {
    offer_other_build(findings, context, *device);
    prefer_releases(findings, *context.package, *device);
  }
  protect_system_packages(findings, context);
}

Fix cpu_build_fix(const PackageContext& context, const Device& device) {
  const PythonEnvironment& environment = *context.environment;
  const Package& package = *context.package;
  const CpuBuild* row =
      context.catalog->cpu_build(package.name, environment.install.windows ? "windows" : "linux");
  if (row == nullptr || package.installer == InstalledBy::Conda || device.vendor == Vendor::Apple)
    return {formatted("Install a {} build of {}", stack_name(device.vendor), package.name)};
  Fix fix{row->advice};
  if (const auto vendor = static_cast<size_t>(device.vendor); vendor < row->cmake_flags.size()) {
    fix.actions = {SetVariable{"CMAKE_ARGS", row->cmake_flags[vendor]},
                   Installer(environment, package)
                       .install({package.name}, {InstallOptions::Mode::FromSource, false})};
  }
  const size_t slot = row->for_nvidia.find("{}");
  if (device.vendor != Vendor::Nvidia || row->for_nvidia.empty()) return fix;
  std::string requirement = row->for_nvidia;
  if (slot != std::string::npos) {
    const int major = newest_major_for(device, *context.catalog);
    if (major == 0) return fix;
    requirement.replace(slot, 2, std::to_string(major));
  }
  fix.actions = {Installer(environment, package).install({requirement})};
  return fix;
}

bool major_serves(int major, const Device& device, const Catalog& catalog) {
  const NvidiaTarget* row = catalog.nvidia_target(device);
  const auto level = available_level(catalog, device);
  return row != nullptr && !row->tegra && row->first_cuda.value_or(Version{}).major <= major &&
         (!row->last_cuda || major <= row->last_cuda->major) && (!level || major <= level->major);
}

int newest_major_for(const Device& device, const Catalog& catalog) {
  int newest = 0;
  for (const NvidiaWheel& row : catalog.nvidia_wheels) {
    if (major_serves(row.cuda, device, catalog)) newest = std::max(newest, row.cuda);
  }
  return newest;
}

std::vector<Fix> reinstall_fixes(const PackageContext& context, const std::string& path) {
  return reinstall_owner(context, [&](const RecordedFile& file) { return file.path == path; });
}

std::vector<Fix> replaced_wheel_fixes(const PackageContext& context, const std::string& path) {
  const std::string name(base_name(path));
  std::vector<Fix> fixes = reinstall_lost(context, name);
  const std::string requirement = requirement_for(context, name);
  const bool is_required =
      std::ranges::any_of(context.package->requirements, [&](const PackageRequirement& each) {
        return !each.is_extra &&
               (each.name == "cuda-toolkit" || each.name + each.versions == requirement);
      });
  if (fixes.empty() && is_required && !requirement.empty() &&
      context.package->installer != InstalledBy::Conda)
    fixes = {{"Install the wheel that it requires",
              {Installer(*context.environment, *context.package).install({requirement})}}};
  return fixes;
}

std::vector<Fix> missing_library_fixes(const PackageContext& context, const LinkProblem& problem,
                                       const Device* device) {
  const PythonEnvironment& environment = *context.environment;
  std::vector<Fix> fixes = reinstall_lost(context, problem.library);
  if (!fixes.empty()) return fixes;
  const auto add = [&](std::optional<Fix> fix) {
    if (fix) fixes.push_back(std::move(*fix));
  };
  const Package* torch = environment.find("torch");
  const bool runs_in_torch = context.package->links_torch || context.package->choice;
  if (runs_in_torch && torch == nullptr) return {{"Install the torch that it was built for"}};
  if (runs_in_torch && environment.torch &&
      (device != nullptr ? environment.torch->vendor != device->vendor
                         : !environment.torch->vendor)) {
    if (device != nullptr) add(torch_fix(environment, *context.machine, *device, *context.catalog));
    return fixes;
  }
  const int torch_major = runs_in_torch ? environment.cuda_major_of(*torch) : 0;
  const bool is_gpus = context.catalog->library(problem.library) != nullptr;
  if (is_gpus && torch_major != 0 && torch_major != cuda_major(context))
    return mismatch_fixes(context, problem);
  if (device != nullptr) add(variant_for_wheels_fix(context, problem.library, *device));
  if (const auto other = major_in_name(*context.catalog, problem.other_version);
      other && device != nullptr && fixes.empty())
    add(variant_fix(context, *device, other->major));
  // Up to CUDA 12, NVIDIA's wheels for Arm are for servers.
  if (device != nullptr && is_jetson(*device, *context.catalog) &&
      matches_pattern(name_in_requirement(requirement_for(context, problem.library)), "*-cu##") &&
      cuda_major(context) < kFirstCudaForAllArm)
    return {{"Install JetPack's CUDA libraries, since NVIDIA's wheels are not made for a Jetson",
             {InstallSystemPackages{.names = {"nvidia-jetpack"},
                                    .is_in_container = context.machine->host.container == true}},
             true}};
  add(wheels_fix(context, problem, fixes.empty() ? "Install" : "Or install"));
  return fixes;
}

std::optional<Fix> release_for_torch_fix(const PackageContext& context) {
  const PythonEnvironment& environment = *context.environment;
  const Package& package = *context.package;
  // A package that is content with this torch may name the release that goes with it.
  for (const Package& user : environment.packages) {
    const auto is_about = [](std::string_view name) {
      return [name](const BrokenPin& pin) { return pin.wanted.name == name; };
    };
    const BrokenPin* pin = find_first(user.broken_pins, is_about(package.name));
    if (pin == nullptr || !user.needs(kTorchPackage) ||
        std::ranges::any_of(user.broken_pins, is_about(kTorchPackage)) ||
        !is_plain_requirement(package.name + pin->wanted.versions))
      continue;
    return Fix{formatted("Install the {} that {} requires", package.name, user.name),
               {Installer(environment, user).install({package.name + pin->wanted.versions})}};
  }
  return torch_companion_fix(environment, package, *context.catalog);
}

std::vector<Action> search_release_for_torch(const PackageContext& context) {
  const PythonEnvironment& environment = *context.environment;
  const Package& package = *context.package;
  const Package* torch = environment.find(kTorchPackage);
  const auto is_published = [](const Package& each) {
    return each.is_from_index && each.is_from_pip_or_uv();
  };
  const auto is_portable = [](const std::string& tag) {
    return matches_pattern(tag, "*manylinux*");
  };
  // PyPI's wheels for Linux are built for CUDA, and for releases of torch.
  if (torch == nullptr || !is_published(*torch) || !is_published(package) || !environment.torch ||
      environment.torch->vendor != Vendor::Nvidia ||
      std::ranges::none_of(package.wheel_tags, is_portable))
    return {};
  const auto version = PackageVersion::parse(torch->version);
  if (!version || version->pre || version->dev) return {};
  const bool is_ahead = std::ranges::any_of(package.broken_pins, [&](const BrokenPin& pin) {
    return pin.wanted.name == kTorchPackage &&
           pin.wanted.least_version() > Version::leading(torch->version);
  });
  const std::vector<std::string> requirements = {
      formatted("{}{}{}", package.name, is_ahead ? "<" : ">", package.version),
      formatted("torch=={}", public_version(torch->version))};
  // A version with a label came from another index.
  if (!std::ranges::all_of(requirements, is_plain_requirement)) return {};
  return {Installer(environment, package).install(requirements)};
}

Fix numpy_fix(const PackageContext& context, const Package& numpy) {
  const PythonEnvironment& environment = *context.environment;
  const Package& package = *context.package;
  const Installer installer(environment, package);
  const std::string newer =
      formatted("Install a release of {} that was built for NumPy 2", package.name);
  const auto instead = [&](const std::string& reason) {
    return Fix{formatted("{}, since {}", newer, reason),
               installer.change(package, ">" + package.version)};
  };
  for (const Pin& pin : pins_on(numpy.name, environment)) {
    if (!can_meet_both("<2", pin.requirement->versions))
      return instead(formatted("{} requires numpy{}", pin.by->name, pin.requirement->versions));
  }
  if (environment.install.version >= kFirstPythonWithoutNumpy1)
    return instead("NumPy 1 has no wheels for this Python");
  return {newer + ", or go back to NumPy 1", installer.change(numpy, "<2")};
}

std::vector<Fix> mismatch_fixes(const PackageContext& context, const LinkProblem& problem) {
  const PythonEnvironment& environment = *context.environment;
  const Package& package = *context.package;
  const Package* torch = environment.find("torch");
  const Installer installer(environment, package);
  if (package.choice && package.choice->is_set)
    return {{formatted("Unset {}, so that it loads the library that suits torch",
                       package.choice->variable),
             {UnsetVariable{package.choice->variable}}}};
  for (const std::string& path : package.system_libraries) {
    if (auto fixes = replaced_wheel_fixes(context, path); !fixes.empty()) return fixes;
  }
  for (const BrokenPin& pin : package.broken_pins) {
    const KnownPackage* known = context.catalog->package(pin.wanted.name);
    const std::string requirement = pin.wanted.name + pin.wanted.versions;
    if (known != nullptr && known->supplier && is_plain_requirement(requirement))
      return {{formatted("Install the {} that it requires", pin.wanted.name),
               {installer.install({requirement})}}};
  }
  // A library that is installed, but in another release than the package asks for.
  for (const PackageRequirement& each : environment.all_requirements(package)) {
    const Package* installed = environment.find(each.name);
    const auto holds_it = [&](const RecordedFile& file) { return file.path == problem.copy; };
    if (installed == nullptr || installed == torch ||
        std::ranges::none_of(installed->libraries, holds_it) ||
        !is_plain_requirement(each.name + each.versions))
      continue;
    return {{formatted("Install a release of {} that {} was built for", each.name, package.name),
             {installer.install({each.name + each.versions}, {InstallOptions::Mode::Upgrade})}}};
  }
  if (torch == nullptr || (!package.links_torch && !package.choice)) return {};
  if (auto fix = release_for_torch_fix(context)) return {*fix};
  std::string abi;
  if (problem.issue == LinkIssue::OtherAbi)
    abi = formatted(" with the {} C++ ABI, whatever its file's name says",
                    problem.wants_new_abi ? "old" : "new");
  return {
      {formatted("Install a release of {} that was built for torch {}{}, or build it against this "
                 "torch from its source",
                 package.name, torch->version, abi),
       abi.empty() ? search_release_for_torch(context) : std::vector<Action>()}};
}

}  // namespace willrun
