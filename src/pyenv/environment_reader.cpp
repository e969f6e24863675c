// An environment has hundreds of packages and gigabytes of libraries, and only a few decide whether
// the user's program runs. So the work spreads outward from what was asked for:
//
// 1. Requirements tell which packages were asked for, and which only came along.
// 2. Their binaries are loaded on paper. Packages that only hold libraries for others, as NVIDIA's
//    wheels do, are read through those that load them.
// 3. Imports and links tell which of the others are really needed.
// 4. A needed package without kernels may still compile some, or open a driver by name.
// 5. If nothing so far uses a GPU, the search widens to the rest.

#include "pyenv/environment_reader.h"

#include <algorithm>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "pyenv/known/sycl.h"
#include "pyenv/known/torch.h"
#include "pyenv/package_reader.h"
#include "pyenv/packages.h"
#include "pyenv/requirements.h"
#include "pyenv/run_time_use.h"

namespace willrun {
namespace {

bool holds_kernels(const Package& package) {
  return package.build && std::ranges::any_of(package.build->files, [](const BinaryFile& file) {
           return has_registered_kernels(file) ||
                  std::ranges::any_of(file.dependencies, [](const Dependency& each) {
                    return each.own && has_registered_kernels(*each.file);
                  });
         });
}

class EnvironmentReader {
 public:
  EnvironmentReader(PythonEnvironment& environment, const PackageSelection& selection,
                    const Target& target, const Catalog& catalog)
      : environment_(&environment),
        selection_(&selection),
        catalog_(&catalog),
        reader_(environment, target, catalog),
        reach_of_([this](const Package& package) -> const PackageReach& {
          return reader_.reach_of(package);
        }),
        finder_(environment, reader_.index(), reader_.search(), catalog, reach_of_) {
    for (const std::string& name : selection.ignored) ignored_.insert(normal_package_name(name));
  }

  void run() {
    find_requested(*environment_, selection_->named);
    if (selection_->use) keep_to(*selection_->use);
    read_binaries();
    const auto matters = [&](const Package& package) {
      return package.build || (!is_supplier(package) && RunTimeUseFinder::may_compile(package));
    };
    find_needed(*environment_, matters, reach_of_);
    for (Package* package : among(Standing::Side)) {
      if (selection_->use && holds_kernels(*package))
        package->standing = std::min(package->standing, Standing::Needed);
    }
    for (Package* package : among(Standing::Needed)) find_other_use(*package);
    if (!has_answer()) widen();

    for (Package* package : among(Standing::Side)) {
      package->broken_pins = find_broken_pins(*package, *environment_, *catalog_);
      if (!package->build && !is_part_of_gpu_package(*package)) {
        package->other_python.clear();
        package->other_platform.reset();
      }
      if (package->standing != Standing::Side)
        append(package->broken_pins,
               find_missing_requirements(reader_.index().files(), *package, *environment_,
                                         *catalog_, reach_of_));
    }
    for (Package& package : environment_->packages) {
      const bool is_unasked = !selection_->named.empty() && package.standing == Standing::Side;
      if (is_unasked || ignored_.contains(package.name)) package.standing = Standing::Out;
    }
  }

 private:
  void keep_to(const PackageUse& use) {
    reader_.keep_to(use.loaded, use.stopped);
    for (const Package& package : environment_->packages) {
      const auto is_in_traceback = [&](const std::string& module) {
        return contains(use.modules, normal_package_name(module));
      };
      if (!reader_.is_used(package) &&
          (use.modules.empty() ||
           std::ranges::none_of(top_modules(package.name, package.sources), is_in_traceback)))
        ignored_.insert(package.name);
    }
  }

  /// The packages of this standing or a better one.
  [[nodiscard]] std::vector<Package*> among(Standing least) const {
    std::vector<Package*> packages;
    for (Package& package : environment_->packages) {
      if (package.standing <= least && !ignored_.contains(package.name))
        packages.push_back(&package);
    }
    return packages;
  }

  [[nodiscard]] bool is_supplier(const Package& package) const {
    const bool has_files = !package.libraries.empty() || !package.compilers.empty();
    return reader_.index().is_supplier(package) &&
           (!package.libraries.empty() ||
            (has_files && catalog_->package(package.name) != nullptr));
  }

  void read_where(const std::function<bool(const Package&)>& is_wanted) {
    std::vector<Package*> packages = among(Standing::Side);
    std::erase_if(packages,
                  [&](Package* each) { return !is_wanted(*each) || !read_.insert(each).second; });
    reader_.read(packages);
  }

  void read_binaries() {
    const bool has_traceback = selection_->use && !selection_->use->modules.empty();
    read_where([&](const Package& package) {
      if (package.name == kOtherFiles) return false;
      if (is_supplier(package))
        return package.is_named || (has_traceback && reader_.has_stopped_file(package));
      return !package.is_native || package.standing == Standing::Requested;
    });
    // Few extensions of torch say that they require it.
    Package* torch = environment_->find(kTorchPackage);
    const auto uses_torch = [&](const Package* package) {
      return package->links_torch ||
             (package->is_named && reach_of_(*package).of_any({torch->name}) != Reach::None);
    };
    if (torch != nullptr && torch->standing == Standing::Out &&
        std::ranges::any_of(among(Standing::Side), uses_torch)) {
      torch->standing = Standing::Needed;
      read_where([&](const Package& package) { return &package == torch; });
    }
    read_where([](const Package& package) { return package.name == kOtherFiles; });
  }

  [[nodiscard]] bool is_cpu_build(const Package& package) const {
    if (package.is_for_gpus || reader_.has_unused_gpu_part(package) ||
        !package.unreadable.empty() || package.has_lost_record ||
        !package.nameless_modules.empty() || (package.build && !package.build->problems.empty()))
      return false;
    const bool has_cpu_torch = !environment_->torch || !environment_->torch->vendor;
    if (package.is_torch()) return has_cpu_torch;
    // Most of the others have no build for a Mac's GPU.
    if (environment_->platform.is_apples()) return false;
    const CpuBuild* row =
        catalog_->cpu_build(package.name, environment_->install.windows ? "windows" : "linux");
    // What runs in a CPU build of torch is mended with it.
    if (row == nullptr)
      return package.is_cpu_variant && !(package.runs_in_torch() && has_cpu_torch);
    return std::ranges::none_of(environment_->packages, [&](const Package& other) {
      return std::ranges::any_of(row->plugins, [&](const std::string& plugin) {
        return matches_pattern(other.name, plugin);
      });
    });
  }

  /// For a package that has no kernels. Only what was asked for is worth a search of its binaries.
  void find_other_use(Package& package, bool is_thorough = false) {
    if (package.name == "willrun") return;  // it names every driver, and runs on none
    // Of one that is still to be built from its source, only the name is known.
    if (environment_->install.is_planned && package.sources.empty() && package.libraries.empty())
      return;
    is_thorough = is_thorough || package.standing == Standing::Requested;
    if (is_supplier(package) || holds_kernels(package) || package.name == kOtherFiles ||
        (package.build && package.build->run_time))
      return;
    const bool is_cpus = is_cpu_build(package);
    const bool is_known = package.is_torch() || catalog_->cpu_build(package.name, "") != nullptr;
    std::optional<RunTimeUse> use;
    if (!is_cpus && !is_known) use = finder_.find_compiler(package);
    // A CPU build keeps the names of the drivers that its GPU build opens.
    if (!use && is_thorough && !package.is_for_gpus)
      use = finder_.find_driver(package, !is_cpus && !is_known);
    if (use) reader_.read(package, std::move(*use));
    if (!use && is_cpus && (is_thorough || package.is_torch())) package.is_cpu_build = true;
  }

  /// Whether a package of this standing uses a GPU in a way that is judged.
  [[nodiscard]] bool has_answer(Standing least = Standing::Needed) const {
    return std::ranges::any_of(among(least), [](const Package* package) {
      const auto* use =
          package->build && package->build->run_time ? &*package->build->run_time : nullptr;
      return package->is_for_gpus && (use == nullptr || !use->vendors.empty());
    });
  }

  /// With no GPU user among what was asked for, the rest is what is being asked about.
  void widen() {
    const bool names_cpu_build = contains(among(Standing::Needed), true, &Package::is_cpu_build);
    if (!has_answer(Standing::Side) && !names_cpu_build) {
      read_where(
          [&](const Package& package) { return package.is_native && !is_supplier(package); });
      for (Package* package : among(Standing::Side)) {
        // A library of conda's may link CUDA only to pass a GPU's memory along.
        if (package->is_native && package->standing == Standing::Side && !holds_kernels(*package)) {
          package->build.reset();
          package->is_for_gpus = false;
        }
        if (!package->is_native && package->standing != Standing::Requested &&
            !has_answer(Standing::Side))
          find_other_use(*package, true);
      }
    }
    const auto is_listed = [](const Package* each) { return each->build || each->is_cpu_build; };
    if (std::ranges::none_of(among(Standing::Side), is_listed))
      read_where([&](const Package& package) { return is_supplier(package); });
    for (Package* package : among(Standing::Side)) {
      if (package->is_for_gpus || package->is_cpu_build)
        package->standing = std::min(package->standing, Standing::Needed);
    }
  }

  /// As jaxlib is, whose GPU code lies in a plugin.
  [[nodiscard]] bool is_part_of_gpu_package(const Package& package) const {
    return package.standing != Standing::Side &&
           std::ranges::any_of(environment_->packages, [&](const Package& other) {
             return other.is_for_gpus && is_named_alike(package, other.name);
           });
  }

  PythonEnvironment* environment_;
  const PackageSelection* selection_;
  const Catalog* catalog_;
  PackageReader reader_;
  ReachOf reach_of_;
  RunTimeUseFinder finder_;
  std::set<std::string> ignored_;
  std::set<const Package*> read_;
};

}  // namespace

PythonEnvironment read_environment(PythonInstall install, const PackageSelection& selection,
                                   const Target& target, const Catalog& catalog) {
  PythonEnvironment environment{.install = std::move(install)};
  environment.packages = read_packages(*target.files, environment.install);
  if (Package* torch = environment.find(kTorchPackage))
    environment.torch = read_torch_build(*target.files, *torch);
  EnvironmentReader(environment, selection, target, catalog).run();
  environment.other_sycl = find_other_sycl(environment, target);
  return environment;
}

std::vector<std::string> packages_under(const FileTree& files, const std::string& folder,
                                        const PythonInstall& install) {
  std::vector<std::string> names;
  for (const Package& package : read_packages(files, install)) {
    const auto is_under = [&](const RecordedFile& file) { return is_inside(file.path, folder); };
    const auto is_its_source = [&](const std::string& path) {
      return is_inside(join_path(package.source_root, path), folder);
    };
    if (std::ranges::any_of(package.libraries, is_under) ||
        std::ranges::any_of(package.sources, is_its_source))
      names.push_back(package.name);
  }
  return names;
}

}  // namespace willrun
