// The loader knows nothing of packages, yet a wheel's libraries are seldom on its path. Python code
// makes up for that: it loads them by their full paths with ctypes, or adds DLL folders on Windows.
// That code cannot be run here, so the packages' records stand in for it. A package is taken to
// find its own libraries and those of the packages that it requires, while a copy that only an
// unrelated package has is a guess.
//
// Two records may list the same file. The installer then silently kept whichever came last.

#include "pyenv/package_index.h"

#include <algorithm>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "pyenv/known/nvidia.h"
#include "pyenv/known/torch.h"
#include "pyenv/requirements.h"

namespace willrun {
namespace {

bool only_supplies(const Package& package, const Catalog& catalog) {
  const auto is_tagged = [](const RecordedFile& file) { return is_tagged_module(file.path); };
  const auto is_vendors = [&](const RecordedFile& file) {
    const GpuLibrary* library = is_module(file.path) ? nullptr : catalog.library(file.path);
    return library != nullptr &&
           (library->role == LibraryRole::Vendor || library->role == LibraryRole::Runtime);
  };
  const KnownPackage* known = catalog.package(package.name);
  if (known != nullptr)
    return known->supplier && std::ranges::none_of(package.libraries, is_tagged);
  if (package.is_native) {
    // Its name says little, so a vendor's library anywhere in it does.
    return is_conda_toolkit_part(package.name) ||
           std::ranges::any_of(package.libraries, is_vendors);
  }
  return std::ranges::all_of(package.libraries, is_vendors);
}

template <typename Key>
const std::vector<PackageFile>& files_at(const std::map<Key, std::vector<PackageFile>>& files,
                                         Key key) {
  static const std::vector<PackageFile> none;
  const auto found = files.find(key);
  return found == files.end() ? none : found->second;
}

/// What it rests on that a copy is found which the loader alone would not find.
std::optional<LinkIssue> issue_without_loader(bool loads_it, bool is_wheel, bool is_declared,
                                              WheelLoading wheels) {
  if (loads_it)
    return wheels == WheelLoading::Asked ? std::optional(LinkIssue::NeedsPreload) : std::nullopt;
  if (!is_declared) return LinkIssue::MaybeOffPath;
  return is_wheel ? std::optional(LinkIssue::Preloaded) : std::nullopt;
}

/// The packages whose libraries it can be expected to find.
std::set<std::string> declared_names(const Package& package, const PythonEnvironment& environment) {
  // Whoever uses an extension of torch has imported torch.
  std::set<std::string> names = {package.name};
  if (package.links_torch) names.emplace(kTorchPackage);
  for (const PackageRequirement& each : environment.all_requirements(package))
    names.insert(each.name);
  // A plug-in is loaded by the package that it extends.
  for (const Package& host : environment.packages) {
    if (is_named_alike(host, package.name) &&
        contains(host.requirements, package.name, &PackageRequirement::name))
      names.insert(host.name);
  }
  return names;
}

size_t shared_length(std::string_view a, std::string_view b) {
  return static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

/// Which of two records the file on disk answers to, as far as its size tells.
std::optional<bool> is_overwritten(const PackageFile& wanted, const PackageFile& other) {
  const bool is_wanted = wanted.record->size == wanted.library->size;
  const bool is_other = other.record->size == wanted.library->size;
  return is_wanted == is_other ? std::nullopt : std::optional(is_other);
}

void add_overlap(std::vector<Overlap>& overlaps, Overlap overlap) {
  Overlap* same = find_first(overlaps, [&](const Overlap& each) {
    return each.wanted == overlap.wanted && each.other == overlap.other;
  });
  if (same == nullptr) {
    overlaps.push_back(std::move(overlap));
  } else if (overlap.overwritten > same->overwritten) {
    *same = std::move(overlap);
  }
}

}  // namespace

PackageIndex::PackageIndex(const FileTree& files, PythonEnvironment& environment,
                           LibraryStore& store, const Catalog& catalog)
    : files_(&files), environment_(&environment), catalog_(&catalog) {
  std::vector<std::string> paths;
  for (const Package& package : environment.packages) {
    for (const RecordedFile& record : package.libraries) paths.push_back(record.path);
  }
  store.open_all(paths);
  for (Package& package : environment.packages) {
    if (only_supplies(package, catalog)) suppliers_.insert(&package);
    for (RecordedFile& record : package.libraries) {
      const PackageFile file{&package, &record, store.open(record.path)};
      record.denied = (file.library == nullptr || !file.library->damage.empty()) &&
                      files.is_denied(record.path);
      record.lost = file.library == nullptr && !record.denied;
      if (record.denied && package.unreadable.empty()) package.unreadable = record.path;
      if (record.lost || record.denied) continue;
      by_package_[&package].push_back(file);
      by_library_[file.library].push_back(file);
      by_name_.emplace(lower(base_name(record.path)), file);
      // A wheel cannot hold links, so a package loads such a file by its full name first.
      const std::string& soname = file.library->layout.soname;
      if (!soname.empty() && base_name(record.path).starts_with(soname + "."))
        by_name_.emplace(lower(soname), file);
    }
  }
}

const std::vector<PackageFile>& PackageIndex::files_of(const Package& package) const {
  return files_at(by_package_, &package);
}

const std::vector<PackageFile>& PackageIndex::claims_to(const Library& library) const {
  return files_at(by_library_, &library);
}

std::vector<PackageFile> PackageIndex::files_named(const std::string& name) const {
  std::vector<PackageFile> files;
  const auto [first, last] = by_name_.equal_range(lower(name));
  for (auto entry = first; entry != last; ++entry) files.push_back(entry->second);
  return files;
}

bool PackageIndex::is_supplier(const Package& package) const {
  return suppliers_.contains(&package);
}

Owner PackageIndex::owner(const Library& library, const Package& judged) const {
  const std::vector<PackageFile>& claims = claims_to(library);
  if (std::ranges::find(claims, &judged, &PackageFile::package) != claims.end())
    return Owner::Build;
  if (!claims.empty() && is_supplier(*claims.front().package)) return Owner::Nobody;
  if (!claims.empty() && !claims.front().package->is_native) return Owner::Another;
  if (judged.name == kOtherFiles && is_inside(library.path, judged.site) && claims.empty())
    return catalog_->library(library.path) == nullptr ? Owner::Build : Owner::Nobody;
  // conda keeps a package's own libraries in the prefix, often as a package of their own.
  if (environment_->install.kind != EnvironmentKind::Conda ||
      !is_inside(library.path, environment_->install.prefix))
    return Owner::Nobody;
  const GpuLibrary* known = catalog_->library(library.path);
  if (known != nullptr && known->role != LibraryRole::Framework) return Owner::Nobody;
  return is_torchs_in_conda(library.path) && !judged.is_torch() ? Owner::Another : Owner::Build;
}

SearchHints PackageIndex::hints_for(const Package& package, std::set<std::string> preloads) const {
  const PythonInstall& install = environment_->install;
  // Worked out only when first needed, which for most packages is never.
  const auto declared = [this, &package,
                         names = std::make_shared<std::set<std::string>>()](const Package& other) {
    if (names->empty()) *names = declared_names(package, *environment_);
    return names->contains(other.name);
  };
  const KnownPackage* known = catalog_->package(package.name);
  const WheelLoading wheels = known != nullptr ? known->wheels : WheelLoading::Unknown;
  const bool has_pathfinder = uses_pathfinder(package);

  SearchHints hints{.homes = install.site_folders,
                    .searches_toolkits = has_pathfinder,
                    .is_before_python_3_8 = install.version && *install.version < Version{3, 8}};
  if (install.kind != EnvironmentKind::System) hints.homes.push_back(install.prefix);
  if (install.windows) {
    hints.dll_folders = {install.prefix + "/Library/bin", install.prefix, install.prefix + "/bin"};
    if (!install.base.empty()) hints.dll_folders.push_back(install.base);
  }
  const int cuda_major = environment_->cuda_major_of(package);
  hints.find_preload = [=, this, &package, preloads = std::move(preloads)](
                           const std::string& name,
                           const Library& requester) -> std::optional<PreloadCandidate> {
    const std::vector<PackageFile> files = files_named(name);
    const auto best = std::ranges::max_element(files, {}, [&](const PackageFile& file) {
      return std::tuple(file.package == &package, declared(*file.package),
                        has_wheel_layout_of(cuda_major, file.record->path),
                        shared_length(file.record->path, requester.path));
    });
    if (best == files.end()) return std::nullopt;
    const bool is_wheel = is_supplier(*best->package);
    const bool is_declared = declared(*best->package);
    const bool loads_it =
        is_wheel &&
        (has_pathfinder ||
         (wheels != WheelLoading::Unknown && owner(requester, package) == Owner::Build) ||
         (is_declared && preloads.contains(name.substr(0, name.find('.')))));
    // On Windows, Python's loader does not look along PATH, and a package adds its own folders.
    PreloadCandidate preload{best->record->path, loads_it || (install.windows && is_declared),
                             loads_it || (is_declared && (is_wheel || best->package == &package))};
    preload.issue = issue_without_loader(loads_it, is_wheel, is_declared, wheels);
    preload.beats_system = preload.is_meant;
    return preload;
  };
  return hints;
}

std::vector<Overlap> find_overlaps(const Package& package, const std::vector<Library*>& loaded,
                                   const PythonEnvironment& environment, const PackageIndex& index,
                                   const Catalog& catalog) {
  const std::vector<PackageRequirement> required = environment.all_requirements(package);
  const auto is_wanted = [&](const PackageFile& claim) {
    return claim.package == &package ||
           (index.is_supplier(*claim.package) &&
            std::ranges::find(required, claim.package->name, &PackageRequirement::name) !=
                required.end());
  };
  std::vector<Overlap> overlaps;
  for (const Library* library : loaded) {
    const std::vector<PackageFile>& claims = index.claims_to(*library);
    const PackageFile* wanted = find_first(claims, is_wanted);
    if (wanted == nullptr) continue;
    for (const PackageFile& other : claims) {
      const bool is_same_content =
          !other.record->hash.empty() && other.record->hash == wanted->record->hash;
      if (other.package == wanted->package || other.record->path != wanted->record->path ||
          is_same_content)
        continue;
      // An installer promises no order.
      const std::optional<bool> overwritten =
          environment.install.is_planned ? std::nullopt : is_overwritten(*wanted, other);
      if (wanted->package == &package || overwritten != false)
        add_overlap(overlaps,
                    {wanted->package->name, other.package->name, other.record->path, overwritten});
    }
  }
  const KnownPackage* known = catalog.package(package.name);
  if (known == nullptr || known->module.empty()) return overlaps;
  for (const Package& other : environment.packages) {
    const KnownPackage* its = catalog.package(other.name);
    if (&other != &package && its != nullptr && its->module == known->module &&
        other.site == package.site)
      add_overlap(overlaps, {package.name, other.name, package.site + "/" + known->module});
  }
  return overlaps;
}

}  // namespace willrun
