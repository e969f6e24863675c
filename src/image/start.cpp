#include "image/start.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "formats/object/elf.h"
#include "host/compat_note.h"
#include "image/ldconfig.h"

namespace willrun {
namespace {

constexpr const char* kLibcuda = "libcuda.so.1";

/// As NVIDIA's toolkit collects them.
std::vector<StartRequirement> start_requirements(const Variables& variables) {
  constexpr std::array kTrue = {"1", "t", "T", "true", "True", "TRUE"};
  std::vector<StartRequirement> requirements;
  if (contains(kTrue, value_in(variables, "NVIDIA_DISABLE_REQUIRE"))) return requirements;
  for (const auto& [name, value] : variables) {
    if (name.starts_with("NVIDIA_REQUIRE_") && !name.starts_with("NVIDIA_REQUIRE_JETPACK"))
      requirements.push_back({name, value});
  }
  const std::string cuda = value_in(variables, "CUDA_VERSION");
  if (!cuda.empty() && value_in(variables, "NVIDIA_REQUIRE_CUDA").empty()) {
    const auto version = Version::leading(cuda.substr(cuda.starts_with('v') ? 1 : 0));
    requirements.push_back(
        {"CUDA_VERSION",
         "cuda>=" + (version ? Version{version->major, version->minor}.text() : cuda)});
  }
  return requirements;
}

/// Each entry as it is written, and the folder that it means.
std::vector<std::pair<std::string, std::string>> folders_of_variable(const ContainerImage& image,
                                                                     const std::string& name) {
  constexpr size_t kMostEntries = 1000;
  const std::string list = value_in(image.variables, name);
  std::vector<std::pair<std::string, std::string>> folders;
  for (const std::string_view entry : split(list, ":;"))
    folders.emplace_back(entry, join_path(image.working_folder, entry));
  if (folders.size() > kMostEntries)
    throw LimitError(formatted("{} passes the limit of {} entries", name, kMostEntries));
  return folders;
}

class LibcudaSearch {
 public:
  LibcudaSearch(const FileTree& root, const ContainerImage& image, StartFacts& facts)
      : root_(&root),
        image_(&image),
        facts_(&facts),
        driver_folder_(main_library_folder(root, image.platform.cpu)) {}

  void run(const std::vector<ListedFolder>& listed) {
    search_library_path();
    search_listed(listed);
    if (LibcudaCopy* copy = indexed_in(driver_folder_)) copy->is_beside_driver = true;
    const std::string soname = join_path(driver_folder_, kLibcuda);
    if (root_->real_path(soname) == root_->path_in_real_folder(soname)) {
      if (LibcudaCopy* copy = copy_at(soname)) copy->holds_soname = true;
    }
    const auto toolkits = expand_pattern(*root_, "/usr/local/cuda/compat/libcuda.so.*.*");
    if (LibcudaCopy* copy = toolkits.size() == 1 ? copy_at(toolkits.front()) : nullptr)
      copy->is_toolkits = true;
    const std::string scripts = value_in(image_->variables, "_CUDA_COMPAT_PATH");
    if (LibcudaCopy* copy = scripts.empty() ? nullptr : indexed_in(scripts + "/lib.real"))
      copy->is_scripts = true;
    // Nothing leads to these, but a fix can.
    for (const std::string& path : expand_pattern(*root_, "/usr/local/cuda*/compat/libcuda.so.1"))
      copy_at(path);
  }

 private:
  [[nodiscard]] bool is_driver_folder(const std::string& folder) const {
    return root_->real_path(folder) == root_->real_path(driver_folder_);
  }

  /// Empty for what the loader and ldconfig pass over, such as the empty files that are left in an
  /// image which was saved from a running container.
  [[nodiscard]] std::optional<LibcudaCopy> read(const std::string& real) const try {
    const auto source = root_->open(real);
    if (!source->peek(0, kElfMagic.size()).starts_with(kElfMagic)) return std::nullopt;
    const HostLayout layout = read_elf_layout(*source);
    if (layout.platform.cpu != image_->platform.cpu) return std::nullopt;
    LibcudaCopy copy{.path = real, .version = driver_version_in(real), .names = {real}};
    copy.note = host::parse_compat_note([&](uint64_t offset, size_t size) {
      return std::string(source->peek(offset, size).text());
    });
    copy.is_stub = is_driver_stub(layout.needed) && !copy.note && copy.version.empty();
    return copy;
  } catch (const Error&) {
    return std::nullopt;
  }

  /// It is valid until the next call.
  LibcudaCopy* copy_at(const std::string& path) {
    std::vector<LibcudaCopy>& copies = facts_->libcudas;
    const std::string real = root_->real_path(path);
    LibcudaCopy* copy = find_first(copies, [&](const auto& each) { return each.path == real; });
    if (copy == nullptr) {
      auto found = read(real);
      if (!found) return nullptr;
      copy = &copies.emplace_back(std::move(*found));
    }
    const std::string folder = root_->real_path(parent_path(path));
    for (const std::string& name : root_->names_in(folder)) {
      if (!name.starts_with("libcuda.so") || root_->real_path(join_path(folder, name)) != real)
        continue;
      add_unique(copy->names, join_path(folder, name));
      if (name == kLibcuda && !is_driver_folder(folder)) copy->folder = folder;
    }
    return copy;
  }

  LibcudaCopy* indexed_in(const std::string& folder) {
    for (const IndexedLibrary& library :
         index_folder(*root_, folder, image_->platform.cpu, "libcuda.so")) {
      if (library.soname == kLibcuda) return copy_at(join_path(folder, library.name));
    }
    return nullptr;
  }

  /// Apptainer puts the host's libraries in a folder of their own, last on this path.
  void search_library_path() {
    std::string first;
    for (const auto& [entry, folder] : folders_of_variable(*image_, "LD_LIBRARY_PATH")) {
      if (image_->engine == Engine::Oci && is_driver_folder(folder)) {
        facts_->path_leads_to_driver = true;
        return;
      }
      LibcudaCopy* copy = copy_at(join_path(folder, kLibcuda));
      if (copy != nullptr && first.empty()) first = copy->path;
      if (copy != nullptr && copy->path == first) copy->library_path_entries.push_back(entry);
    }
  }

  void search_listed(const std::vector<ListedFolder>& listed) {
    for (const ListedFolder& folder : listed) {
      if (folder.listed_in.empty() || is_driver_folder(folder.path)) return;
      LibcudaCopy* copy = indexed_in(folder.path);
      if (copy == nullptr) continue;
      copy->listed_in = folder.listed_in;
      copy->is_listed_alone = is_inside(folder.listed_in, "/etc/ld.so.conf.d") &&
                              trim(root_->read_text(folder.listed_in)) == folder.path;
      return;
    }
  }

  const FileTree* root_;
  const ContainerImage* image_;
  StartFacts* facts_;
  std::string driver_folder_;
};

/// Wherever a loader or a program's own search path is likely to lead. Walking the whole image
/// would cost more than the rest of a second check.
std::vector<std::string> likely_library_folders(const FileTree& root, const ContainerImage& image,
                                                const std::vector<ListedFolder>& listed) {
  std::vector<std::string> folders;
  for (const auto& [entry, folder] : folders_of_variable(image, "LD_LIBRARY_PATH"))
    folders.push_back(folder);
  for (const ListedFolder& folder : listed) folders.push_back(folder.path);
  for (const auto& [entry, folder] : folders_of_variable(image, "PATH"))
    folders.push_back(join_path(folder, "../lib"));
  for (const char* pattern :
       {"/usr/lib64", "/usr/lib/*-linux-gnu", "/usr/local/lib*", "/usr/local/lib/*-linux-gnu",
        "/opt/*/lib", "/opt/*/envs/*/lib", "/root/*/envs/*/lib", "/home/*/*/envs/*/lib"})
    append(folders, expand_pattern(root, pattern));
  for (std::string& folder : folders) folder = root.real_path(folder);
  drop_duplicates(folders);
  return folders;
}

void find_runtimes(const FileTree& root, const std::vector<std::string>& folders,
                   StartFacts& facts) {
  constexpr std::string_view kHip = "libamdhip64.so.";
  for (const std::string& folder : folders) {
    facts.has_intel_opencl |= root.exists(join_path(folder, "intel-opencl/libigdrcl.so"));
    for (const std::string& name : root.names_in(folder)) {
      const auto is = [&](std::string_view prefix) {
        return name.starts_with(prefix) && root.exists(join_path(folder, name));
      };
      facts.has_hip |= is("libamdhip64.so");
      facts.has_hsa_runtime |= is("libhsa-runtime64.so");
      facts.has_level_zero_loader |= is("libze_loader.so");
      facts.has_level_zero_driver |= is("libze_intel_gpu");
      facts.has_intel_opencl |= is("libigdrcl.so");
      if (facts.hip_version || !is(kHip) || !contains(name.substr(kHip.size()), '.')) continue;
      if (const auto version = Version::leading(name.substr(kHip.size())))
        facts.hip_version = Version{version->major, version->minor};
    }
  }
  facts.has_level_zero_driver |= !value_in(facts.variables, "ZE_ENABLE_ALT_DRIVERS").empty();
}

}  // namespace

StartFacts read_start_facts(const FileTree& root, const ContainerImage& image) {
  StartFacts facts{.engine = image.engine,
                   .variables = image.variables,
                   .requirements = start_requirements(image.variables)};
  const std::string capabilities = value_in(image.variables, "NVIDIA_DRIVER_CAPABILITIES");
  for (const std::string_view name : split(capabilities, ",")) {
    if (!trim(name).empty()) facts.capabilities.emplace_back(trim(name));
  }
  const std::vector<ListedFolder> listed = ldconfig_folders(root, image.platform.cpu);
  LibcudaSearch(root, image, facts).run(listed);
  find_runtimes(root, likely_library_folders(root, image, listed), facts);
  return facts;
}

std::shared_ptr<const NodeTree> as_started(std::shared_ptr<const NodeTree> root,
                                           const ContainerImage& image) {
  return after_ldconfig(std::move(root), image.platform.cpu);
}

}  // namespace willrun
