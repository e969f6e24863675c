// Nothing says which files of a folder its program will load, so each is loaded on paper by itself:
// a program as the system starts it, and a library as if some program had opened it by its path.
// That program is trusted to find what lies beside or above the library, as plug-in hosts do.

#include "loader/build_linkage.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "formats/side_kernels.h"
#include "loader/carried_needs.h"
#include "loader/closure.h"
#include "loader/repeats.h"

namespace willrun {
namespace {

/// Some libraries, such as libc, can also be run.
bool is_started_as_program(const Library& file) {
  return file.layout.is_program && !is_named_as_library(file.path);
}

class BuildResolver {
 public:
  BuildResolver(Artifact& artifact, const Target& target, const Catalog& catalog,
                const std::optional<Application>& application)
      : artifact_(&artifact),
        catalog_(&catalog),
        kind_(kind_of_build(artifact, *target.files)),
        home_(folder_of_build(artifact, *target.files)),
        store_(catalog, target,
               kind_ == BuildKind::Folder ? std::vector{home_} : std::vector<std::string>()),
        search_(store_, home_),
        empty_process_(search_, catalog),
        is_candidate_(application.has_value()),
        has_cpu_needs_(std::ranges::any_of(artifact.files, &BinaryFile::has_cpu_needs)) {
    if (!application) return;
    around_ = {kind_ == BuildKind::Folder ? parent_path(home_) : home_};
    append(around_, application->library_folders);
  }

  void run() {
    const std::vector<Library*> libraries = open_files();
    index_folders();
    RepeatFilter repeats(*artifact_, *catalog_);
    Process process = empty_process_;
    for (const size_t index : repeats.order()) {
      if (libraries[index] == nullptr) continue;
      process = empty_process_;
      resolve(index, *libraries[index], process, repeats);
    }
    drop_side_files(*artifact_, home_);
    artifact_->resolved = true;
  }

 private:
  /// One for each file of the artifact; null for those that the loader cannot be given.
  std::vector<Library*> open_files() {
    std::vector<Library*> libraries(artifact_->files.size());
    for (size_t i = 0; i < libraries.size(); ++i) {
      BinaryFile& file = artifact_->files[i];
      if (file.kind != FileKind::Linked) continue;
      const std::string path = store_.in_real_folder(
          kind_ == BuildKind::File ? artifact_->path : join_path(artifact_->path, file.path));
      Library* library = store_.open(path);
      if (library == nullptr || !library->damage.empty()) continue;  // a member of an archive
      attach_side_kernels(file, path, store_.files(), &store_.target().variables);
      library->content = std::make_shared<const BinaryFile>(file);
      libraries[i] = library;
      own_.push_back(library);
      is_own_.resize(std::max<size_t>(is_own_.size(), library->id + 1));
      is_own_[library->id] = true;
    }
    return libraries;
  }

  void index_folders() {
    std::set<std::string> folders(around_.begin(), around_.end());
    for (const Library* library : own_) {
      if (is_named_as_library(library->path)) folders.insert(parent_path(library->path));
    }
    for (const std::string& folder : folders) {
      for (const std::string& name : store_.files().names_in(folder))
        by_name_.emplace(lower(name), folder);
    }
  }

  std::optional<PreloadCandidate> find_preload(const std::string& name, const Library& requester,
                                               const Library& root, bool is_program) {
    std::optional<PreloadCandidate> best;
    const auto [first, last] = by_name_.equal_range(lower(name));
    for (auto entry = first; entry != last; ++entry) {
      const std::string& folder = entry->second;
      const bool is_near = is_inside(root.path, folder) || is_inside(requester.path, folder) ||
                           contains(around_, folder);
      if (best && !is_near) continue;
      const auto copy = search_.at({join_path(folder, name), FoundBy::Preload}, requester);
      if (!copy) continue;
      best = PreloadCandidate{.path = copy->path, .is_meant = is_near};
      if (is_program || (kind_ == BuildKind::File && !is_candidate_)) {
        best->issue = LinkIssue::OffPath;
      } else if (!is_near) {
        best->issue = LinkIssue::MaybeOffPath;
      }
    }
    return best;
  }

  /// The libraries of one folder have the same hints, and so share what was resolved with them.
  const SearchHints& hints_for(const Library& root) {
    const bool is_program = is_started_as_program(root);
    const auto [entry, is_new] = hints_.try_emplace({parent_path(root.path), is_program});
    SearchHints& hints = entry->second;
    if (!is_new) return hints;
    hints.homes = {home_};
    hints.find_preload = [this, &root, is_program](const std::string& name,
                                                   const Library& requester) {
      return find_preload(name, requester, root, is_program);
    };
    hints.toolkit_issue = is_program ? LinkIssue::OffPath : LinkIssue::MaybeOffPath;
    return hints;
  }

  [[nodiscard]] Owner owner(const Library& library) const {
    return library.id < is_own_.size() && is_own_[library.id] ? Owner::Build : Owner::Nobody;
  }

  /// Returns its index in the process.
  size_t load(Process& process, const Library& library) {
    const SearchHints& hints = hints_for(library);
    // A program's $ORIGIN is where it really lies, and a library's where it was found.
    const std::string path =
        is_started_as_program(library) ? store_.files().real_path(library.path) : "";
    const auto program = process.start(path, library, hints);
    return program ? *program : process.load(library.path, hints);
  }

  /// The build's programs, and the libraries that they start with.
  const std::set<const Library*>& loaded_with_programs() {
    if (loaded_with_programs_) return *loaded_with_programs_;
    std::set<const Library*> libraries;
    const auto is_linked = [](const LoadedLibrary& /*from*/, const Link& link) {
      return !link.need->by_name;
    };
    for (const Library* each : own_) {
      if (!is_started_as_program(*each)) continue;
      Process process = empty_process_;
      for (const size_t index : process.reach(load(process, *each), is_linked))
        libraries.insert(process.loaded()[index].library);
    }
    return loaded_with_programs_.emplace(std::move(libraries));
  }

  void resolve(size_t index, Library& library, Process& process, RepeatFilter& repeats) {
    BinaryFile& file = artifact_->files[index];
    const DependencyClosure closure(process, load(process, library), hints_for(library),
                                    [&](const Library& each) { return owner(each); });
    file.dependencies = closure.dependencies();
    for (Dependency& each : file.dependencies) {
      if (kind_ == BuildKind::File && each.by_rpath &&
          identify_library(*each.file, *catalog_) == nullptr)
        each.own = true;
    }
    const bool is_for_gpus = has_to_do_with_gpus(file, *catalog_);
    if (is_for_gpus || is_candidate_ || has_cpu_needs_) file.host_needs = closure.host_needs();
    if (!is_for_gpus && !is_candidate_) return;
    if (contains(file.host_needs, HostNeed::Kind::ExecutableStack, &HostNeed::kind) &&
        loaded_with_programs().contains(&library))
      drop_need(file.host_needs, HostNeed::Kind::ExecutableStack);

    RepeatFilter::Reported* reported =
        is_for_gpus ? repeats.filter(index, file.dependencies) : nullptr;
    SymbolLeniency leniency;
    if (!is_started_as_program(library))
      leniency = {[&] { return own_; }, true, kind_ == BuildKind::File || is_candidate_};
    leniency.loads_with_program = [&] { return loaded_with_programs().contains(&library); };
    file.link_problems = closure.link_problems(std::move(leniency),
                                               reported != nullptr ? &reported->links : nullptr);
    if (reported != nullptr) reported->drop_repeats(file.link_problems);
  }

  Artifact* artifact_;
  const Catalog* catalog_;
  BuildKind kind_;
  std::string home_;
  LibraryStore store_;
  LibrarySearch search_;
  Process empty_process_;
  std::vector<Library*> own_;
  std::vector<bool> is_own_;  // by the library's id
  std::map<std::pair<std::string, bool>, SearchHints> hints_;
  std::optional<std::set<const Library*>> loaded_with_programs_;
  bool is_candidate_;
  bool has_cpu_needs_;
  std::vector<std::string> around_;  // the folders of the application that loads a candidate
  std::multimap<std::string, std::string> by_name_;  // folders; one comes before those inside it
};

/// An archive is not loaded on paper, but its own names show whether it brings its own libcuda.
void find_carried_cuda_drivers(Artifact& artifact) {
  std::map<std::string, const BinaryFile*> copies;
  for (const BinaryFile& file : artifact.files) {
    if (is_cuda_driver(base_name(file.path))) copies.emplace(tidy_path("/" + file.path), &file);
  }
  if (copies.empty()) return;
  for (BinaryFile& file : artifact.files) {
    const std::string* name = find_first(file.needed, is_cuda_driver);
    if (name == nullptr) continue;
    for (std::string_view entry : split(file.run_path, ":")) {
      if (!consume_prefix(entry, "$ORIGIN") && !consume_prefix(entry, "${ORIGIN}")) continue;
      const std::string folder = "/" + parent_path(file.path).append(entry);
      const auto found = copies.find(tidy_path(join_path(folder, *name)));
      if (found == copies.end()) continue;
      const BinaryFile& copy = *found->second;
      file.link_problems.push_back(
          {.issue = is_driver_stub(copy.needed) ? LinkIssue::DriverStub : LinkIssue::DriverCopy,
           .requester = file.path,
           .library = *name,
           .copy = copy.path});
      break;
    }
  }
}

}  // namespace

BuildKind kind_of_build(const Artifact& artifact, const FileTree& files) {
  if (files.is_folder(artifact.path)) return BuildKind::Folder;
  const bool is_lone = artifact.files.size() == 1 && artifact.files.front().path == artifact.path;
  return is_lone ? BuildKind::File : BuildKind::Archive;
}

std::string folder_of_build(const Artifact& artifact, const FileTree& files) {
  return files.is_folder(artifact.path) ? files.real_path(artifact.path)
                                        : parent_path(files.path_in_real_folder(artifact.path));
}

std::string private_library_folder(const std::string& program, const FileTree& files) {
  const std::string real = files.real_path(program);
  std::string_view name = base_name(real);
  consume_suffix(name, ".exe");
  const std::string home = parent_path(real);
  for (const std::string& prefix : {parent_path(home), home}) {
    for (const char* lib : {"lib", "lib64", "libexec"}) {
      std::string folder = join_path(join_path(prefix, lib), name);
      if (files.is_folder(folder)) return folder;
    }
  }
  return {};
}

void complete_as_carried(Artifact& artifact, const FileTree& files) {
  add_carried_needs(artifact);
  if (kind_of_build(artifact, files) == BuildKind::Archive) {
    attach_side_kernels_in_archive(artifact);
    find_carried_cuda_drivers(artifact);
    drop_side_files(artifact, "");
  } else {
    attach_side_kernels(artifact.files.front(), files.path_in_real_folder(artifact.path), files,
                        nullptr);
  }
}

void resolve_build(Artifact& artifact, const Target& target, const Catalog& catalog,
                   const std::optional<Application>& application) {
  BuildResolver(artifact, target, catalog, application).run();
}

void add_rpath_libraries(Artifact& artifact, const Target& target, const Catalog& catalog) {
  if (has_registered_kernels(artifact.files.front())) return;
  Artifact here = artifact;
  Target plain = target;
  plain.variables.clear();
  resolve_build(here, plain, catalog);
  std::erase_if(here.files.front().dependencies, [](const Dependency& each) { return !each.own; });
  artifact.files.front().dependencies = std::move(here.files.front().dependencies);
}

Artifact read_mapped_libraries(std::string name, const std::string& root, const Target& target,
                               const Catalog& catalog) {
  LibraryStore store(catalog, target, {});
  Artifact artifact{.path = std::move(name), .resolved = true};
  for (const std::string& path : target.mapped) {
    Library* library = comes_with_driver(base_name(path)) ? nullptr : store.open(root + path);
    if (library == nullptr) continue;
    // A container's files can be reached only through /proc, whose links lead back to ours.
    library->path = root + path;
    artifact.files.emplace_back(*store.content(*library)).path = path;
  }
  return artifact;
}

std::optional<LinkProblem> look_for_library(const std::string& name, const Target& target,
                                            const Catalog& catalog) {
  const Library program{.layout = {.platform = target.platform}};
  const bool is_for_here = lower(name).ends_with(".dll") == program.is_windows();
  // A name that does not start as a library's does was cut by a wrapped line.
  if (!is_named_as_library(name) || (!program.is_windows() && !name.starts_with("lib")) ||
      name != base_name(name) || !is_for_here)
    return std::nullopt;
  LibraryStore store(catalog, target, {});
  LibrarySearch search(store, "");
  if (search.find_for_program(name)) return std::nullopt;
  LinkProblem problem{.library = name};
  if (const auto copy = search.in_toolkits(name, program)) {
    problem.issue = LinkIssue::OffPath;
    problem.copy = copy->path;
  } else {
    problem.other_version = search.other_version(name, program);
  }
  describe_variables(problem, program, target);
  return problem;
}

}  // namespace willrun
