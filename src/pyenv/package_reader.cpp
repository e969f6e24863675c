// Whether a module loads depends on what the process holds already, since a library that is loaded
// is found by its soname without any search. So there are two starting points, a bare interpreter
// and one that has imported torch, and each part of a package is loaded into its own copy of one.
//
// It takes two rounds. The first reads only headers, to learn which libraries each package reaches.
// GPU code and symbols are then read for all packages at once, on several threads, and the second
// round finds the link problems of those packages that have to do with GPUs.

#include "pyenv/package_reader.h"

#include <algorithm>

#include "base/collections.h"
#include "base/parallel.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "formats/content_reader.h"
#include "pyenv/cpu_choice.h"
#include "pyenv/deciding_parts.h"
#include "pyenv/known/bitsandbytes.h"
#include "pyenv/known/jax.h"
#include "pyenv/known/numpy.h"
#include "pyenv/known/nvidia.h"
#include "pyenv/known/torch.h"
#include "pyenv/package_index.h"
#include "pyenv/platforms.h"
#include "pyenv/requirements.h"

namespace willrun {
namespace {

std::vector<std::string> label_roots(const PythonInstall& install) {
  std::vector<std::string> roots = install.site_folders;
  if (install.kind != EnvironmentKind::System) roots.push_back(install.prefix);
  if (!install.around.empty()) roots.push_back(install.around);
  return roots;
}

PackageTree tree_of(const FileTree& files, const Package& package) {
  PackageTree tree{.name = package.name,
                   .sources = &package.sources,
                   .is_skimmed = package.standing == Standing::Side};
  tree.read = [&](const std::string& path) {
    return files.read_text(join_path(package.source_root, path));
  };
  tree.summary = [&](const std::string& path) {
    return std::dynamic_pointer_cast<const SourceSummary>(
        files.summary(join_path(package.source_root, path)));
  };
  for (const RecordedFile& file : package.libraries)
    tree.binaries.push_back(relative_path(file.path, package.source_root));
  return tree;
}

PackageReach walk(const FileTree& files, const Package& package) {
  return walk_imports(tree_of(files, package));
}

/// Makes the modules decide where the package crashes on some CPU, whichever of them it imports.
void require_crashing_modules(std::vector<PartEvidence>& parts, const FileTree& files,
                              const Package& package) {
  std::vector<const BinaryFile*> modules;
  for (const PartEvidence& part : parts) {
    if (is_module(part.file->path)) modules.push_back(part.file);
  }
  if (modules.empty() || !modules.front()->has_cpu_needs() ||
      !crashes_whichever_is_imported(modules, tree_of(files, package)))
    return;
  for (PartEvidence& part : parts)
    part.is_required = part.is_required || is_module(part.file->path);
}

/// Such a fault is one of the install, and not the price of an optional feature.
bool shows_broken_install(const BinaryFile& file, const Package& package,
                          const PythonEnvironment& environment, const Catalog& catalog) {
  const auto is_removed = [&](const std::string& name) {
    return std::ranges::any_of(catalog.nvidia_wheels, [&](const NvidiaWheel& row) {
      if (!row.holds(name)) return false;
      const Package* wheel = environment.find(row.wheel);
      return wheel != nullptr ? contains(wheel->libraries, true, &RecordedFile::lost)
                              : environment.is_required_by(package, row.wheel);
    });
  };
  // Mending the install would not make such a part load, so it is as optional as it was before.
  const auto lacks_other_software = [&](const LinkProblem& problem) {
    return needs_other_software(problem, catalog) && !is_removed(problem.library);
  };
  if (std::ranges::any_of(file.link_problems, lacks_other_software)) return false;
  return std::ranges::any_of(file.link_problems, [&](const LinkProblem& problem) {
    if (problem.optional) return false;
    if (problem.issue == LinkIssue::Missing) return is_removed(problem.library);
    return !problem.symbol.empty() && !problem.own_copy.empty();
  });
}

/// Whether it asks more of the system or the CPU than one of the machines has.
bool may_not_load(const BinaryFile& file, const Target& target) {
  return file.has_cpu_needs() ||
         (target.is_unmet && std::ranges::any_of(file.host_needs, std::cref(target.is_unmet)));
}

/// Whether its build can change a verdict, although it may have nothing to do with GPUs.
bool is_worth_keeping(const Artifact& build, const Package& package, const Target& target) {
  const auto is_at_risk = [&](const BinaryFile& file) { return may_not_load(file, target); };
  const bool may_have_been_for_gpus = !package.lost_parts.empty() && package.runs_in_torch();
  return package.is_for_gpus || package.links_torch || may_have_been_for_gpus ||
         !build.problems.empty() || std::ranges::any_of(build.files, is_at_risk) ||
         package.other_platform.value_or(Platform{}).os == "macos";
}

ReadProblem unread_part(const std::string& name, const Library& library, const FileTree& files) {
  return {name, library.damage, true,
          files.is_denied(library.path) ? ReadProblem::Obstacle::Permission
                                        : ReadProblem::Obstacle::Damage};
}

}  // namespace

PackageReader::PackageReader(PythonEnvironment& environment, const Target& settings,
                             const Catalog& catalog)
    : environment_(&environment),
      catalog_(&catalog),
      store_(catalog, settings, label_roots(environment.install), DataSearch::WhenHinted),
      search_(store_, ""),
      index_(*settings.files, environment, store_, catalog),
      python_(search_, catalog),
      with_torch_(search_, catalog) {
  const Library* sample = settle_platform(environment, index_, store_);
  weigh_requirements(environment);
  if (sample == nullptr) return;
  const std::string& interpreter = environment.install.interpreter;
  python_.start(interpreter.empty() ? "" : index_.files().real_path(interpreter), *sample, {});
  with_torch_ = python_;
  import_torch(with_torch_, environment, index_);
}

const PackageReach& PackageReader::reach_of(const Package& package) {
  const auto known = reaches_.find(&package);
  return known != reaches_.end() ? known->second
                                 : reaches_[&package] = walk(index_.files(), package);
}

void PackageReader::keep_to(const std::vector<std::string>& loaded,
                            const std::vector<std::string>& stopped) {
  std::map<const Library*, bool>& used = used_.emplace();
  for (const std::string& path : loaded) used.emplace(store_.open(path), true);
  for (const std::string& path : stopped) used.emplace(store_.open(path), false);
}

bool PackageReader::is_used(const Package& package) const {
  const auto is_seen = [&](const Library* library) { return used_ && used_->contains(library); };
  return std::ranges::any_of(index_.files_of(package), is_seen, &PackageFile::library);
}

bool PackageReader::has_stopped_file(const Package& package) const {
  const auto is_stopped = [&](const Library* library) {
    return used_ && used_->contains(library) && !used_->at(library);
  };
  return std::ranges::any_of(index_.files_of(package), is_stopped, &PackageFile::library);
}

void PackageReader::drop_unused_parts(Plan& plan) {
  if (!used_) return;
  std::vector<Part> kept;
  for (Part& part : plan.parts) {
    if (const auto seen = used_->find(part.library); seen != used_->end()) {
      if (seen->second) part.role = PartRole::Required;
      kept.push_back(std::move(part));
    } else if (catalog_->cpu_build(plan.package->name, "") != nullptr &&
               store_.gpu_evidence(*part.library) != GpuEvidence::None) {
      with_unused_gpu_parts_.insert(plan.package);
    }
  }
  plan.parts = std::move(kept);
}

PackageReader::Plan PackageReader::plan(Package& package) {
  if (is_bitsandbytes(package)) {
    package.choice = choose_for_bitsandbytes(package, *environment_, search_.target().variables);
    if (environment_->torch && !package.choice) return {&package};
  }
  Plan plan{&package, plan_parts(package, *environment_, index_, store_, *catalog_)};
  if (package.name == kOtherFiles)
    std::erase_if(plan.parts, [&](const Part& part) { return judged_.contains(part.library); });
  drop_unused_parts(plan);
  trace(plan);
  return plan;
}

/// Finds all that the parts load, and drops the libraries that a module brings in anyway.
void PackageReader::trace(Plan& plan) {
  if (plan.parts.empty()) return;
  const Package& package = *plan.package;
  const SearchHints hints = index_.hints_for(package);
  Process process = package.runs_in_torch() ? with_torch_ : python_;
  std::set<Library*> all;
  std::set<Library*> reached;
  for (const Part& part : plan.parts) {
    const DependencyClosure closure(
        process, process.load(part.path, hints), hints,
        [&](const Library& library) { return index_.owner(library, package); });
    for (const size_t index : closure.members()) {
      Library* library = process.loaded()[index].library;
      all.insert(library);
      if (part.role != PartRole::Stray) reached.insert(library);
    }
  }
  std::erase_if(plan.parts, [&](const Part& part) {
    return part.role == PartRole::Stray && reached.contains(part.library);
  });
  plan.loaded.assign(all.begin(), all.end());
}

bool PackageReader::may_use_gpu(const Plan& plan) const {
  const Package& package = *plan.package;
  const auto is_damaged = [](const Part& part) { return !part.library->damage.empty(); };
  return package.links_torch || is_gpu_package(package, *catalog_) ||
         (!package.lost_parts.empty() && package.runs_in_torch()) ||
         std::ranges::any_of(plan.parts, is_damaged) ||
         std::ranges::any_of(plan.loaded, [&](Library* library) {
           return drives_gpu(*store_.content(*library), *catalog_);
         });
}

bool PackageReader::may_need_other_host(const Plan& plan) const {
  return std::ranges::any_of(plan.loaded, [&](Library* library) {
    const BinaryFile& file = *store_.content(*library);
    // The other machine has system libraries of its own.
    return index_.owner(*library, *plan.package) == Owner::Nobody
               ? file.has_cpu_needs()
               : may_not_load(file, store_.target());
  });
}

void PackageReader::read(const std::vector<Package*>& packages) {
  std::vector<Plan> plans;
  std::vector<Library*> wanted;
  // Planning is one thread's work, so another reads torch's symbols meanwhile: they are the most.
  run_in_parallel(2, 2, [&](size_t job) {
    if (job == 1) {
      for (const LoadedLibrary& each : with_torch_.loaded()) each.library->symbol_table();
      return;
    }
    for (Package* package : packages) append(wanted, plans.emplace_back(plan(*package)).loaded);
  });
  store_.read_contents(std::move(wanted));
  std::erase_if(plans,
                [&](const Plan& each) { return !may_use_gpu(each) && !may_need_other_host(each); });

  std::set<Library*> checked;
  for (const Plan& each : plans) checked.insert(each.loaded.begin(), each.loaded.end());
  std::vector<Library*> libraries(checked.begin(), checked.end());
  std::ranges::sort(libraries, std::greater{}, &Library::size);
  std::vector<PackageReach> reaches(plans.size());
  run_in_parallel(plans.size() + libraries.size(), ContentReader::kMostThreads, [&](size_t index) {
    // The long jobs go first, so that the threads end together.
    if (index < plans.size()) {
      reaches[index] = walk(index_.files(), *plans[index].package);
    } else {
      libraries[index - plans.size()]->symbol_table();
    }
  });
  for (size_t i = 0; i < plans.size(); ++i) {
    reaches_[plans[i].package] = std::move(reaches[i]);
    describe(plans[i], std::nullopt);
  }
}

void PackageReader::read(Package& package, RunTimeUse use) {
  package.lost_parts.clear();
  Plan its = plan(package);
  describe(its, std::move(use));
}

/// Python code may have loaded any library of the package, or of one it requires, for all to see.
std::vector<Library*> PackageReader::declared_libraries(const Package& package) const {
  std::vector<const Package*> packages = {&package};
  for (const PackageRequirement& each : environment_->all_requirements(package))
    packages.push_back(environment_->find(each.name));
  std::erase(packages, nullptr);
  std::vector<Library*> libraries;
  for (const Package* each : packages) {
    for (const PackageFile& file : index_.files_of(*each)) libraries.push_back(file.library);
  }
  return libraries;
}

std::vector<Library*> PackageReader::load(const Package& package, const Part& part, Process process,
                                          const SearchHints& hints, BinaryFile& file) {
  const size_t root = process.load(part.path, hints);
  for (const std::string& name : part.opens) process.open_by_name(root, name, hints);
  const auto owner = [&](const Library& library) { return index_.owner(library, package); };
  const DependencyClosure closure(process, root, hints, owner);
  file = *store_.content(*part.library);
  file.feature = part.feature;
  file.dependencies = closure.dependencies();
  file.host_needs = closure.host_needs();
  const bool is_checked = package.links_torch || !part.opens.empty() || part.is_imported() ||
                          has_to_do_with_gpus(file, *catalog_);
  if (is_checked && !package.other_platform) {
    file.link_problems = closure.link_problems({[&] { return declared_libraries(package); }, true});
  }
  // It is not known which of the package's files does the opening.
  for (LinkProblem& problem : file.link_problems) {
    if (problem.requester == file.path && contains(part.opens, problem.library))
      problem.requester.clear();
  }
  std::vector<Library*> libraries;
  for (const size_t index :
       process.reach(root, [&](const LoadedLibrary& from, const Link& /*link*/) {
         return owner(*from.library) != Owner::Another;
       }))
    libraries.push_back(process.loaded()[index].library);
  return libraries;
}

void PackageReader::note_loaded(Package& package, const std::set<Library*>& reached) {
  std::vector<Library*> loaded;
  for (Library* library : reached) {
    if (index_.owner(*library, package) != Owner::Another) {
      loaded.push_back(library);
    } else if (const auto& claims = index_.claims_to(*library); !claims.empty()) {
      package.loaded_packages.insert(claims.front().package->name);
    }
  }
  if (package.runs_in_torch() && environment_->find(kTorchPackage) != nullptr)
    package.loaded_packages.emplace(kTorchPackage);
  judged_.insert(loaded.begin(), loaded.end());
  std::ranges::sort(loaded, {}, &Library::path);
  const SearchHints hints = index_.hints_for(package);
  for (const Library* library : loaded) {
    if (!hints.is_home(library->path) && catalog_->library(library->path) != nullptr)
      package.system_libraries.push_back(library->path);
  }
  package.overlaps = find_overlaps(package, loaded, *environment_, index_, *catalog_);
  package.old_libraries = find_old_cudnn(package, loaded, index_);
  append(package.old_libraries,
         find_libraries_jax_refuses(package, loaded, index_, search_.target().variables));
}

void PackageReader::describe(Plan& plan, std::optional<RunTimeUse> use) {
  Package& package = *plan.package;
  std::vector<Part>& parts = plan.parts;
  const PackageReach& reach = reach_of(package);
  apply_reach(parts, package, reach);
  add_names_opened(parts, package, *environment_, index_, store_, *catalog_);
  const SearchHints hints = index_.hints_for(package, reach.preloads);
  Process imported = package.runs_in_torch() ? with_torch_ : python_;
  for (const Part& part : parts) {
    if (part.is_imported()) imported.load(part.path, hints);
  }

  Artifact build{.path = environment_->install.path, .resolved = true, .run_time = std::move(use)};
  build.files.resize(parts.size());
  std::vector<std::vector<Library*>> loaded;
  std::vector<PartEvidence> evidence;
  for (size_t i = 0; i < parts.size(); ++i) {
    // Each goes into a process of its own, since two may be alternatives.
    loaded.push_back(load(package, parts[i], imported, hints, build.files[i]));
    const bool is_spare = parts[i].role == PartRole::Spare;
    evidence.push_back(
        {&build.files[i], parts[i].reach, parts[i].role == PartRole::Required, is_spare});
    if (!is_spare && evidence[i].is_named() && !is_optional(build.files[i], *catalog_) &&
        shows_broken_install(build.files[i], package, *environment_, *catalog_))
      evidence[i].is_required = true;
    if (!parts[i].library->damage.empty() && !package.other_platform)
      build.problems.push_back(unread_part(build.files[i].path, *parts[i].library, store_.files()));
  }
  require_crashing_modules(evidence, index_.files(), package);
  const bool falls_back = reach.has_entry && package.runs_in_torch() && package.is_from_index;
  const std::vector<bool> deciding = find_deciding_parts(evidence, falls_back, *catalog_);

  bool is_sure = build.run_time || is_gpu_package(package, *catalog_);
  bool is_possible = false;
  std::set<Library*> reached;
  for (size_t i = 0; i < parts.size(); ++i) {
    const bool drives = drives_gpu(build.files[i], *catalog_);
    const bool is_known = evidence[i].is_named() || parts[i].role != PartRole::Stray;
    const bool is_extra = falls_back && has_registered_kernels(build.files[i]);
    is_sure = is_sure || (drives && is_known && (deciding[i] || is_extra));
    is_possible = is_possible || (drives && deciding[i]);
    build.files[i].optional = !deciding[i];
    if (deciding[i]) reached.insert(loaded[i].begin(), loaded[i].end());
  }
  package.is_loading_unknown = !is_sure && is_possible;
  package.is_for_gpus = is_sure || is_possible;
  if (!is_worth_keeping(build, package, store_.target())) return;
  const auto is_beside_the_point = [&](const BinaryFile& file) {
    return file.optional && (!file.has_cpu_needs() || has_to_do_with_gpus(file, *catalog_));
  };
  if (!package.is_for_gpus) std::erase_if(build.files, is_beside_the_point);
  note_loaded(package, reached);
  if (package.is_for_gpus)
    package.numpy_1_parts = find_numpy_1_parts(parts, deciding, package, *environment_, index_);
  package.build = std::move(build);
}

}  // namespace willrun
