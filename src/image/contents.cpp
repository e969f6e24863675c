// An image holds a whole system, a vendor's toolkit with its samples, and often several Pythons.
// Only what will be run may decide. So these are tried in turn, until one has to do with GPUs:
//
// 1. The environments and programs that the command starts.
// 2. The environment that the image's variables make active.
// 3. Every other environment, and every program or library with kernels that is no part of
//    the system, a toolkit or its samples.
//
// An image with nothing of its own, such as a vendor's base image, is judged by its toolkit.

#include "image/contents.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "image/command_start.h"
#include "image/entry_point.h"
#include "image/inventory.h"
#include "image/system_facts.h"
#include "loader/build_linkage.h"
#include "loader/library_store.h"
#include "pyenv/deciding_parts.h"
#include "pyenv/environment_reader.h"
#include "pyenv/install.h"
#include "pyenv/packages.h"

namespace willrun {
namespace {

bool is_in_toolkit(const std::string& path) {
  return lies_in_any(
      path, {"/usr/local/cuda*", "/opt/cuda*", "/opt/rocm*", "/opt/amdgpu*", "/opt/nvidia/nsight*",
             "/opt/nvidia/hpc_sdk/*", "/opt/intel/oneapi/*", "/opt/hpcx/*", "/usr/local/nvidia/*"});
}

bool is_of_system(const std::string& path) {
  return lies_in_any(path, {"/lib*", "/usr/lib/*-linux-gnu/*", "/usr/lib64/*", "/usr/src/*"}) ||
         parent_path(path) == "/usr/lib";
}

bool is_sample(const std::string& path) {
  const std::vector<std::string> words = lower_words(parent_path(path));
  return std::ranges::any_of(std::array{"samples", "examples", "tests", "test"},
                             [&](const char* each) { return contains(words, each); });
}

/// One that many unrelated programs share.
bool is_common_folder(const std::string& folder) {
  return lies_in_any(
      folder, {"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"});
}

/// The folder of the application that a file belongs to: /opt/app for /opt/app/bin/server.
std::string application_folder(const std::string& path) {
  const std::string parent = parent_path(path);
  const auto names = split(parent, "/");
  size_t depth = lies_in_any(path, {"/opt/*", "/usr/*", "/home/*", "/srv/*"}) ? 2 : 1;
  if (lies_in_any(path, {"/usr/lib/*/*"})) depth = 3;
  if (lies_in_any(path, {"/usr/local/lib/*/*"})) depth = 4;
  std::string folder;
  for (size_t i = 0; i < std::min(depth, names.size()); ++i) folder.append("/").append(names[i]);
  return folder.empty() ? "/" : folder;
}

/// Those of `paths` that are binaries, with paths relative to `folder`.
std::vector<BinaryFile> read_binaries(const std::vector<std::string>& paths,
                                      const std::string& folder, LibraryStore& store) {
  store.open_all(paths);
  std::vector<Library*> libraries;
  std::vector<std::string> names;
  std::set<const Library*> seen;
  for (const std::string& path : paths) {
    Library* library = store.open(path);
    if (library == nullptr || !library->damage.empty() || !seen.insert(library).second) continue;
    libraries.push_back(library);
    names.push_back(relative_path(path, folder));
  }
  store.read_contents(libraries);
  std::vector<BinaryFile> binaries;
  binaries.reserve(libraries.size());
  for (size_t i = 0; i < libraries.size(); ++i) {
    BinaryFile& file = binaries.emplace_back(*libraries[i]->content);
    file.path = names[i];
    file.side_kernels.clear();  // resolving the build finds them again
  }
  return binaries;
}

class ContentsReader {
 public:
  ContentsReader(const Target& target, const PackageSelection& selection, const Catalog& catalog)
      : target_(&target),
        files_(target.files.get()),
        selection_(&selection),
        catalog_(&catalog),
        store_(catalog, target, {}, DataSearch::WhenHinted),
        inventory_(take_inventory(*files_, "/")) {}

  ImageContents run(const ContainerImage& image) && {
    const EntryPoints entry = follow_command(image.command, *target_);
    contents_.may_change_library_path = entry.may_change_library_path;
    for (const std::string& path : entry.pythons)
      add_environment(find_python_install(path, *target_));
    for (const std::string& folder : inventory_.environments) {
      if (contains(entry.conda_names, base_name(folder)))
        add_environment(find_python_install(folder, *target_));
    }
    for (const std::string& program : entry.programs) add_program(program);
    const bool is_reached = has_answer();
    if (!has_answer()) add_environment(find_active_python(*target_));
    if (!has_answer()) add_all_others();
    if (!has_answer()) conclude_without_gpu_use(entry);
    list_passed_over();
    // Without a command or a system, its files are meant to be copied onto another image.
    if (!image.command.empty() || is_root_file_system(*files_)) try_command(image, is_reached);
    contents_.has_uv = !program_on_path("uv", value_in(image.variables, "PATH"), *target_).empty();
    return std::move(contents_);
  }

 private:
  [[nodiscard]] bool has_answer() const {
    return !contents_.environments.empty() || !contents_.builds.empty();
  }

  [[nodiscard]] bool has_named_packages(const PythonInstall& install) const {
    if (selection_->named.empty()) return true;
    const std::vector<Package> packages = read_packages(*files_, install);
    return std::ranges::all_of(selection_->named, [&](const std::string& name) {
      return contains(packages, normal_package_name(name), &Package::name);
    });
  }

  void add_environment(std::optional<PythonInstall> install) {
    if (!install || !read_.insert(install->prefix).second || !has_named_packages(*install)) return;
    PythonEnvironment environment = read_environment(*install, *selection_, *target_, *catalog_);
    const auto answers = [](const Package& each) {
      return each.standing != Standing::Out &&
             (each.is_for_gpus || each.is_cpu_build || each.is_named);
    };
    if (std::ranges::any_of(environment.packages, answers)) {
      contents_.environments.push_back(std::move(environment));
      has_gpu_environment_ = true;
    } else if (!plain_ && has_own_packages(environment)) {
      plain_ = std::move(environment);
    }
  }

  /// A system brings a Python for its own tools.
  static bool has_own_packages(const PythonEnvironment& environment) {
    return std::ranges::any_of(environment.packages, [](const Package& each) {
      return each.is_from_pip_or_uv() &&
             !contains(std::array{"pip", "setuptools", "wheel"}, each.name);
    });
  }

  /// Returns false, having added nothing, unless it has to do with GPUs.
  bool add_build(const std::string& folder, const std::vector<std::string>& paths) {
    if (!selection_->named.empty()) return false;
    Artifact build{.path = folder, .files = read_binaries(paths, folder, store_)};
    if (build.files.empty()) return false;
    resolve_build(build, *target_, *catalog_);
    const auto is_for_gpus = [&](const BinaryFile& file) {
      return has_to_do_with_gpus(file, *catalog_);
    };
    if (std::ranges::none_of(build.files, is_for_gpus)) return false;
    // What a program links, apart from a vendor's libraries, is a part of it.
    for (BinaryFile& file : build.files) {
      for (Dependency& each : file.dependencies)
        each.own = each.own || (each.carried && identify_library(*each.file, *catalog_) == nullptr);
    }
    judged_.insert(paths.begin(), paths.end());
    contents_.builds.push_back(std::move(build));
    return true;
  }

  void add_program(const std::string& path) {
    if (is_in_toolkit(path)) return;
    // A program of conda's is judged with its prefix.
    const std::string prefix = parent_path(parent_path(path));
    if (contains(inventory_.environments, prefix)) {
      if (!is_sought_in_base(path)) add_environment(find_python_install(prefix, *target_));
      return;
    }
    const std::string folder = parent_path(path);
    const bool is_common = is_common_folder(folder);
    if (add_build(is_common ? folder : application_folder(path), {path})) return;
    // Without GPU code of its own, it may load back ends.
    const std::string plug_ins = private_library_folder(path, *files_);
    if (plug_ins.empty() && is_common) return;
    const std::string home = plug_ins.empty() ? folder : plug_ins;
    std::vector<std::string> libraries = take_inventory(*files_, home).binaries;
    std::erase_if(libraries, [&](const std::string& each) {
      return !is_named_as_library(each) || is_sample(each) ||
             (plug_ins.empty() && parent_path(each) != home);
    });
    add_build(home, libraries);
  }

  /// The tools that only start a command in another environment.
  static bool is_sought_in_base(const std::string& program) {
    return contains(std::array{"conda", "mamba", "micromamba", "tini", "uv"}, base_name(program));
  }

  void add_all_others() {
    for (const std::string& folder : inventory_.environments) {
      if (!is_in_toolkit(folder)) add_environment(find_python_install(folder, *target_));
    }
    std::vector<std::string> paths = inventory_.binaries;
    std::erase_if(paths, [&](const std::string& path) {
      return is_in_toolkit(path) || is_of_system(path) || is_sample(path);
    });
    std::map<std::string, std::vector<std::string>> by_application;
    for (const BinaryFile& file : read_binaries(paths, "", store_))
      by_application[application_folder(file.path)].push_back(file.path);
    for (auto& [folder, its] : by_application) {
      // A vendor's library, or a tool such as FFmpeg that can use a GPU's API, is no application.
      const auto is_build = [&](const std::string& path) {
        const BinaryFile& file = *store_.content(*store_.open(path));
        return identify_library(file, *catalog_) == nullptr &&
               (folder == "/usr/bin" ? has_registered_kernels(file) : drives_gpu(file, *catalog_));
      };
      std::erase_if(its, std::not_fn(is_build));
      add_build(folder, its);
    }
  }

  void conclude_without_gpu_use(const EntryPoints& entry) {
    if (!selection_->named.empty())
      throw Error("no Python environment in it has " + list_in_words(selection_->named));
    const bool has_own_program = std::ranges::any_of(entry.programs, [](const std::string& path) {
      return !is_in_toolkit(path) &&
             !lies_in_any(path, {"/bin/*", "/sbin/*", "/usr/bin/*", "/usr/sbin/*"});
    });
    if (plain_) contents_.environments.push_back(std::move(*plain_));
    if (plain_ || has_own_program) return;
    std::map<std::string, std::vector<std::string>> by_folder;
    for (const std::string& path : inventory_.binaries) {
      const GpuLibrary* known = is_named_as_library(path) ? catalog_->library(path) : nullptr;
      const bool is_main = lies_in_any(parent_path(path), {"*/lib", "*/lib64", "*-linux-gnu"}) &&
                           !lies_in_any(path, {"*nsight*"});
      if (known != nullptr && known->vendor && is_main && !comes_with_driver(base_name(path)))
        by_folder[parent_path(path)].push_back(path);
    }
    for (const auto& [folder, paths] : by_folder) add_build(folder, paths);
    contents_.is_only_toolkit = has_answer();
  }

  /// `is_reached` says whether the command leads to what is judged.
  void try_command(const ContainerImage& image, bool is_reached) {
    const StartedCommand started = start_command(image.command, *target_);
    for (const PythonEnvironment& environment : contents_.environments) {
      if (!contents_.fault) contents_.fault = fault_of_environment(environment.install, *target_);
    }
    if (!contents_.fault) contents_.fault = started.fault;
    if (contents_.fault || started.program.empty()) return;
    const std::string program = files_->real_path(started.program);
    if (started.runs_python_file && !is_reached && has_gpu_environment_) {
      const PythonInstall& install = contents_.environments.front().install;
      contents_.fault = {CommandFault::Kind::UnseenPackages, started.program,
                         install.is_virtual() || install.site_folders.empty()
                             ? install.prefix
                             : install.site_folders.back(),
                         false};
    } else if (!base_name(program).starts_with("python") && !judged_.contains(program)) {
      Artifact starter{.path = parent_path(program)};
      starter.files = read_binaries({program}, starter.path, store_);
      resolve_build(starter, *target_, *catalog_, Application{{starter.path}});
      contents_.starter = std::move(starter);
    }
  }

  void list_passed_over() {
    for (const std::string& folder : inventory_.environments) {
      const bool is_prefix = !base_name(folder).ends_with("-packages");
      if (is_prefix && !read_.contains(folder) && !is_in_toolkit(folder))
        contents_.passed_over.push_back(folder);
    }
  }

  const Target* target_;
  const FileTree* files_;
  const PackageSelection* selection_;
  const Catalog* catalog_;
  LibraryStore store_;
  Inventory inventory_;
  std::set<std::string> read_;              // the prefixes of environments
  std::optional<PythonEnvironment> plain_;  // the first that has packages, but none for GPUs
  std::set<std::string> judged_;            // the files of builds
  bool has_gpu_environment_ = false;
  ImageContents contents_;
};

}  // namespace

ImageContents read_image_contents(const ContainerImage& image, const Target& target,
                                  const PackageSelection& selection, const Catalog& catalog) {
  return ContentsReader(target, selection, catalog).run(image);
}

Artifact read_image_binaries(const Target& target, const Catalog& catalog) {
  LibraryStore store(catalog, target, {}, DataSearch::WhenHinted);
  return {.files = read_binaries(take_inventory(*target.files, "/", Packages::Enter).binaries, "",
                                 store)};
}

}  // namespace willrun
