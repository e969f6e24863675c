#include "catalog/gpu_files.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/text.h"

namespace willrun {

std::vector<std::string> own_names(const BinaryFile& file) {
  std::vector<std::string> names = {file.soname};
  add_unique(names, std::string(base_name(file.path)));
  std::erase_if(names, [](const std::string& name) {
    const std::string lowered = lower(name);
    return !lowered.starts_with("lib") && !lowered.starts_with('_') && !lowered.ends_with(".dll") &&
           !lowered.ends_with(".lib");
  });
  return names;
}

const GpuLibrary* identify_library(const BinaryFile& file, const Catalog& catalog) {
  for (const std::string& name : own_names(file)) {
    if (const GpuLibrary* library = catalog.library(name)) return library;
  }
  return nullptr;
}

bool is_optional(const BinaryFile& file, const Catalog& catalog) {
  const GpuLibrary* library = identify_library(file, catalog);
  return file.optional || (library != nullptr && library->role == LibraryRole::Optional);
}

bool has_registered_kernels(const BinaryFile& file) {
  return !file.side_kernels.empty() ||
         std::ranges::any_of(file.image_groups, [](const ImageGroup& group) {
           return group.placement == Placement::Registered && !group.stub;
         });
}

bool is_vendor_library(std::string_view name, const Catalog& catalog) {
  const GpuLibrary* library = catalog.library(name);
  return library != nullptr && library->vendor && library->role != LibraryRole::Optional;
}

bool is_torch_library(std::string_view name) {
  constexpr std::array kStems = {"c10",       "c10_cuda",   "c10_hip",   "torch",
                                 "torch_cpu", "torch_cuda", "torch_hip", "torch_python"};
  return contains(kStems, library_stem(name));
}

bool is_base_library(std::string_view name) {
  constexpr std::array kStarts = {"libc.so",      "libc.musl-",    "libm.so",     "libmvec.so",
                                  "libdl.so",     "librt.so",      "libanl.so",   "libutil.so",
                                  "libresolv.so", "libpthread.so", "libgcc_s.so", "libstdc++.so",
                                  "ld-linux",     "ld64.so",       "ld-musl-",    "libz.so"};
  return std::ranges::any_of(kStarts, [&](const char* each) { return name.starts_with(each); });
}

bool comes_with_driver(std::string_view name) {
  constexpr std::array<std::string_view, 15> kPatterns = {
      "libcuda.so*",   "libnvidia-*",   "libnvcuvid.so*", "libze_loader.so*", "libdxcore.so",
      "libopencl.so*", "libvulkan.so*", "nvcuda.dll",     "nvml.dll",         "nvcuvid.dll",
      "amdhip64*.dll", "ze_loader.dll", "opencl.dll",     "vulkan-1.dll",     "nvapi64.dll"};
  const std::string lowered = lower(name);
  return std::ranges::any_of(
      kPatterns, [&](std::string_view pattern) { return matches_pattern(lowered, pattern); });
}

bool is_cuda_driver(std::string_view name) {
  return name.starts_with("libcuda") && name.find(".so") != std::string_view::npos &&
         library_stem(name) == "cuda";
}

std::string driver_version_in(std::string_view path) {
  const std::string_view name = base_name(path);
  const std::string_view version = name.substr(std::min(name.find(".so.") + 4, name.size()));
  return matches_pattern(version, "###.#*") && Version::parse(version) ? std::string(version) : "";
}

bool has_to_do_with_gpus(const BinaryFile& file, const Catalog& catalog) {
  const auto is_evidence = [](const GpuLibrary* library) {
    return library != nullptr && library->role != LibraryRole::Optional;
  };
  const auto is_gpu_library = [&](const std::string& name) {
    return is_evidence(catalog.library(name));
  };
  const auto is_gpus = [&](const LinkProblem& problem) { return is_gpu_library(problem.library); };
  return std::ranges::any_of(file.link_problems, is_gpus) || !file.image_groups.empty() ||
         file.has_cuda_runtime || !file.unjudged.empty() || !file.side_kernels.empty() ||
         !file.dependencies.empty() || is_evidence(identify_library(file, catalog)) ||
         std::ranges::any_of(file.needed, is_gpu_library);
}

}  // namespace willrun
