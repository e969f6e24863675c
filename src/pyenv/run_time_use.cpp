// A package without kernels may still use a GPU. It may compile kernels as it runs, with its own
// ptxas, the system's nvcc or NVRTC; that compiler must then know the GPU and suit the driver. Or
// it may open a driver by name and hand it code that cannot be seen here. The evidence for both is
// indirect: the files that it ships, its requirements, and strings in its sources and binaries.

#include "pyenv/run_time_use.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "pyenv/binary_strings.h"
#include "pyenv/compile_tools.h"
#include "pyenv/known/triton.h"
#include "pyenv/requirements.h"
#include "pyenv/source_summary.h"

namespace willrun {
namespace {

/// Calls that show Python to launch kernels, and the library of their driver. Merely to open a
/// driver is most often to count the GPUs.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kLaunchCalls = {{
    {"cuModuleLoadData", "cuda"},
    {"hipModuleLoadData", "amdhip64"},
    {"clBuildProgram", "opencl"},
    {"vkCreateComputePipelines", "vulkan"},
}};

/// The text of those of its sources that are named after a GPU interface and call into C.
std::string read_bindings(const FileTree& files, const Package& package) {
  constexpr size_t kMostBytes = 2U << 20U;
  std::string all;
  size_t left = kMostBytes;
  for (const std::string& path : package.sources) {
    if (left == 0 || !is_named_as_bindings(path)) continue;
    const std::string text = files.read_text(join_path(package.source_root, path), left);
    left -= std::min(left, text.size());
    if (text.find("ctypes") != std::string::npos || text.find("cffi") != std::string::npos)
      all += text;
  }
  return all;
}

void note_driver(RunTimeUse& use, std::string_view name, const Catalog& catalog) {
  const GpuLibrary* library = catalog.library(name);
  if (library == nullptr) return;
  if (library->vendor) {
    use.vendors.insert(*library->vendor);
  } else {
    constexpr std::array<std::string_view, 3> kApis = {"OpenCL", "Vulkan", "DirectML"};
    const std::string_view* api = find_first(
        kApis, [&](std::string_view each) { return library_stem(name).starts_with(lower(each)); });
    add_unique(use.apis, std::string(api != nullptr ? *api : base_name(name)));
  }
}

/// A copy of FFmpeg or the like names every driver that it could decode with.
bool is_bundled_from_elsewhere(std::string_view path) {
  return matches_pattern(path, "*.libs/*") || library_stem(path).starts_with("av") ||
         matches_pattern(lower(base_name(path)), "*ffmpeg*");
}

/// The modules, what they link, and what Python names. A large package's other libraries are
/// plug-ins, and one of them names every driver there is.
std::set<const Library*> loaded_libraries(const Package& package, const PackageReach& reach,
                                          const PackageIndex& index) {
  const std::vector<PackageFile>& files = index.files_of(package);
  const bool has_modules = std::ranges::any_of(
      files, [](const PackageFile& file) { return is_module(file.record->path); });
  std::vector<const Library*> pending;
  for (const PackageFile& file : files) {
    const auto at = static_cast<size_t>(file.record - package.libraries.data());
    if (!has_modules || is_module(file.record->path) || reach.binaries[at].reach != Reach::None)
      pending.push_back(file.library);
  }
  std::set<const Library*> loaded(pending.begin(), pending.end());
  for (size_t next = 0; next < pending.size(); ++next) {
    for (const std::string& name : pending[next]->layout.needed) {
      for (const PackageFile& file : index.files_named(name)) {
        if (file.package == &package && loaded.insert(file.library).second)
          pending.push_back(file.library);
      }
    }
  }
  return loaded;
}

/// Whether it requires that part of the CUDA toolkit, with any extra.
bool asks_for(const Package& package, std::string_view part) {
  return std::ranges::any_of(package.requirements, [&](const PackageRequirement& each) {
    return each.need != Need::Never &&
           (each.name.find(part) != std::string::npos || contains(each.extras, part));
  });
}

const std::string* own_assembler(const Package& package) {
  return find_first(package.compilers,
                    [](const std::string& path) { return base_name(path).starts_with("ptxas"); });
}

}  // namespace

RunTimeUseFinder::RunTimeUseFinder(const PythonEnvironment& environment, const PackageIndex& index,
                                   LibrarySearch& search, const Catalog& catalog, ReachOf reach_of)
    : environment_(&environment),
      index_(&index),
      search_(&search),
      catalog_(&catalog),
      reach_of_(std::move(reach_of)) {}

bool RunTimeUseFinder::may_compile(const Package& package) {
  return !package.sources.empty() && (own_assembler(package) != nullptr ||
                                      package.cuda_sources > 0 || asks_for(package, "nvrtc"));
}

bool RunTimeUseFinder::is_for_this_host() const {
  if (search_->target().assumes_toolkit) return false;  // its compilers are taken to suit
  const Platform& platform = environment_->platform;
  return platform.os.empty() ? environment_->install.windows == search_->target().is_windows()
                             : platform == search_->target().platform;
}

std::optional<RunTimeUse> RunTimeUseFinder::find_compiler(const Package& package) const {
  constexpr uint64_t kSourcesPerKernelFile = 10;
  if (!may_compile(package) && package.is_for_gpus &&
      reach_of_(package).names_nvcc != Reach::None) {
    RunTimeUse use = with_nvcc(package);  // for its users' kernels, if they write any
    use.is_for_some_kernels = true;
    return use;
  }
  if (!may_compile(package)) return through_another(package);
  if (const std::string* path = own_assembler(package)) return with_own_assembler(package, *path);
  const PackageReach& reach = reach_of_(package);
  if (asks_for(package, "nvrtc") && (package.cuda_sources > 0 || reach.names_nvrtc))
    return with_nvrtc(package);
  // Many packages carry the source of a kernel or two, for a feature that few use.
  const bool is_mostly_kernels =
      package.cuda_sources * kSourcesPerKernelFile >= package.sources.size();
  // A build without its kernels may ship their sources too, but it has no use for a build tool.
  const bool builds = package.needs("ninja") || asks_for(package, "nvcc");
  if (package.cuda_sources > 0 && builds && (reach.names_nvcc < Reach::Lazy || is_mostly_kernels))
    return with_nvcc(package);
  return through_another(package);
}

/// Its kernels are written in Python, for a compiler such as Triton.
std::optional<RunTimeUse> RunTimeUseFinder::through_another(const Package& package) const {
  if (package.standing != Standing::Requested || !(package.runs_in_torch() || package.is_named))
    return std::nullopt;
  for (const Package& other : environment_->packages) {
    const std::string* path = own_assembler(other);
    if (path == nullptr || other.is_torch()) continue;
    const Reach reach = reach_of_(package).of_any(top_modules(other.name, other.sources));
    if (reach == Reach::None) continue;
    RunTimeUse use = with_own_assembler(other, *path);
    use.is_for_some_kernels = reach != Reach::Certain;
    return use;
  }
  return std::nullopt;
}

RunTimeUse RunTimeUseFinder::with_own_assembler(const Package& package,
                                                const std::string& path) const {
  RunTimeUse use{.vendors = {Vendor::Nvidia}, .compiler = "ptxas"};
  const auto has_folder = [&](std::string_view pattern) {
    return std::ranges::any_of(
        package.sources, [&](const std::string& each) { return matches_pattern(each, pattern); });
  };
  if (has_folder("*/amd/*")) use.vendors.insert(Vendor::Amd);
  if (has_folder("*/intel/*")) use.vendors.insert(Vendor::Intel);
  const std::string triton = triton_around(path);
  if (!triton.empty() && !environment_->install.windows) {
    CompileTools tools = find_compile_tools({.triton = triton}, search_->target(), true);
    use.choices = std::move(tools.assemblers);
    if (is_for_this_host() && !search_->target().lacks_system && !tools.c_compiler.found)
      use.missing_tool = tools.c_compiler.name;
  }
  if (use.choices.empty()) use.choices = {{.copies = {read_assembler(index_->files(), path)}}};
  return use;
}

RunTimeUse RunTimeUseFinder::with_nvcc(const Package& package) const {
  RunTimeUse use{.vendors = {Vendor::Nvidia}, .compiler = "nvcc"};
  use.is_for_some_kernels = std::ranges::any_of(environment_->packages, [&](const Package& other) {
    return other.build && is_named_alike(package, other.name);
  });
  if (!is_for_this_host()) return use;
  const Variables& variables = search_->target().variables;
  const std::string name = search_->target().is_windows() ? "nvcc.exe" : "nvcc";
  std::vector<std::string> paths;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const std::string home = value_in(variables, variable); !home.empty())
      paths.push_back(formatted("{}/bin/{}", home, name));
  }
  // torch and its like look no further than a variable that is set.
  if (paths.empty()) {
    paths = {formatted("{}/bin/{}", environment_->install.prefix, name)};
    const std::string folders = value_in(variables, "PATH");
    for (const std::string_view folder : split(folders, search_->target().list_separator()))
      paths.push_back(join_path(folder, name));
    paths.emplace_back("/usr/local/cuda/bin/nvcc");
    for (const Package& other : environment_->packages) append(paths, other.compilers);
  }
  const std::string* path = find_first(paths, [&](const std::string& each) {
    return base_name(each) == name && index_->files().is_program(each);
  });
  if (path == nullptr) use.missing_tool = use.compiler;
  if (path != nullptr)
    use.choices = {{.variable = "CUDA_HOME", .copies = {read_assembler(index_->files(), *path)}}};
  return use;
}

bool RunTimeUseFinder::has_nvvm() const {
  const Variables& variables = search_->target().variables;
  const std::array<std::string, 5> toolkits = {
      value_in(variables, "CUDA_HOME"), value_in(variables, "CUDA_PATH"),
      environment_->install.prefix, "/usr/local/cuda", "/usr/lib/cuda"};
  const auto is_it = [](const RecordedFile& file) {
    return !file.lost && !is_module(file.path) && library_stem(file.path) == "nvvm";
  };
  return std::ranges::any_of(
             toolkits,
             [&](const std::string& each) { return index_->files().is_folder(each + "/nvvm"); }) ||
         std::ranges::any_of(environment_->packages, [&](const Package& package) {
           return std::ranges::any_of(package.libraries, is_it);
         });
}

RunTimeUse RunTimeUseFinder::with_nvrtc(const Package& package) const {
  RunTimeUse use{.vendors = {Vendor::Nvidia}, .compiler = "NVRTC"};
  std::vector<Assembler> wheels;
  std::vector<Assembler> systems;
  const Library program{.layout = {.platform = search_->target().platform}};
  for (const NvidiaWheel& row : catalog_->nvidia_wheels) {
    if (row.library != "nvrtc") continue;
    const std::string& name = environment_->install.windows ? row.dll : row.soname;
    for (const PackageFile& file : index_->files_named(name))
      wheels.push_back({file.record->path, Version::leading(file.package->version)});
    if (!is_for_this_host()) continue;
    auto copy = search_->find_for_program(name);
    if (!copy) copy = search_->in_toolkits(name, program);
    if (!copy) continue;
    const std::string real = index_->files().real_path(copy->path);
    systems.push_back({copy->path, matches_pattern(real, "*.so.#*.#*")
                                       ? Version::leading(real.substr(real.rfind(".so.") + 4))
                                       : std::nullopt});
  }
  if (wheels.empty()) wheels = std::move(systems);
  for (Assembler& copy : wheels) {
    if (copy.release) copy.release->patch = 0;
  }
  if (asks_for(package, "nvvm") && is_for_this_host() && !has_nvvm()) use.missing_tool = "NVVM";
  if (wheels.empty() && is_for_this_host()) use.missing_tool = use.compiler;
  if (!wheels.empty()) use.choices = {{.copies = std::move(wheels)}};
  return use;
}

std::optional<RunTimeUse> RunTimeUseFinder::find_driver(const Package& package,
                                                        bool by_name) const {
  RunTimeUse use{.cuda_major = environment_->cuda_major_of(package)};
  std::set<const Library*> loaded;
  if (by_name && !package.libraries.empty())
    loaded = loaded_libraries(package, reach_of_(package), *index_);
  for (const PackageFile& file : index_->files_of(package)) {
    for (const std::string& name : file.library->layout.needed) {
      const GpuLibrary* library = catalog_->library(name);
      if (library != nullptr && !library->vendor) note_driver(use, name, *catalog_);
    }
    if (!loaded.contains(file.library) || is_bundled_from_elsewhere(file.record->path) ||
        !file.library->damage.empty())
      continue;
    for (const std::string_view driver : drivers_named_in(index_->files(), *file.library))
      note_driver(use, driver, *catalog_);
  }
  if (by_name && package.standing == Standing::Requested && use.vendors.empty()) {
    const std::string bindings = read_bindings(index_->files(), package);
    for (const auto& [call, driver] : kLaunchCalls) {
      if (bindings.find(call) != std::string::npos) note_driver(use, driver, *catalog_);
    }
    if (use.vendors.empty() && bindings.find("nvrtc") != std::string::npos)
      return with_nvrtc(package);
  }
  return use.vendors.empty() && use.apis.empty() ? std::nullopt : std::optional(use);
}

}  // namespace willrun
