// The linker's rules are only a part of what decides which copy of a library loads. Real builds
// help the linker along: PyTorch opens NVIDIA's libraries by their paths before anything asks for
// them, and an application adds its own folder to the search before it opens a plug-in. None of
// that shows in a file's headers, so the caller describes it as SearchHints. A name leads to the
// first of:
//
//   1. The build's own candidate, if the build is known to load that before the linker is asked.
//   2. The linker's choice. A candidate that is meant to be used beats the system's own copy.
//   3. The candidate, with a doubt about whether the build does load it.
//   4. A copy where the linker does not look, such as a CUDA toolkit, with a doubt or a fault.
//
// Taking those last copies lets the rest of the process be judged, and tells the user which folder
// to add. Thousands of files may share their libraries, so each search is made once.

#include "loader/resolver.h"

#include <algorithm>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"

namespace willrun {
namespace {

/// As auditwheel makes libcudnn-74a4c495.so.9.1.0 of libcudnn.so.9.
bool is_renamed_copy(const std::string& name, const std::string& soname) {
  const size_t suffix = soname.find(".so");
  return suffix != std::string::npos && library_stem(name) == library_stem(soname) &&
         matches_pattern(name + ".", "*-*" + soname.substr(suffix) + ".*");
}

LibraryRequest request_for(const SearchContext& context, const LibraryName& name,
                           const SearchHints& hints) {
  LibraryRequest request{
      name.text, {context.file->requester}, hints.dll_folders, context.is_python_import};
  for (const RequesterChain* each = context.chain; each != nullptr; each = each->rest)
    request.chain.push_back(each->requester);
  return request;
}

std::optional<PreloadCandidate> candidate_for(const SearchContext& context, const LibraryName& name,
                                              const SearchHints& hints) {
  if (!hints.find_preload) return std::nullopt;
  const Library& requester = *context.file->library;
  return hints.find_preload(
      requester.layout.platform.is_apples() ? std::string(base_name(name.text)) : name.text,
      requester);
}

}  // namespace

size_t ResolutionCache::Hash::operator()(const Key& key) const noexcept {
  constexpr size_t kMixer = 1'000'003;
  const std::hash<const void*> hash;
  return (((hash(key.first.file) * kMixer) + hash(key.first.chain)) * kMixer) + hash(key.second);
}

std::pair<Resolution*, bool> ResolutionCache::find_or_add(const SearchContext& context,
                                                          const LibraryName& name) {
  const auto [entry, is_new] = known_.try_emplace({context, &name});
  return {&entry->second, is_new};
}

bool SearchHints::is_home(const std::string& path) const {
  return std::ranges::any_of(homes, [&](const std::string& home) { return is_inside(path, home); });
}

const LibraryName& Resolver::name(const std::string& text) {
  if (const auto known = names_.find(text); known != names_.end()) return known->second;
  const auto add = [&](const std::string& spelling) -> LibraryName& {
    const auto id = static_cast<uint32_t>(names_.size());
    const auto [entry, is_new] = names_.try_emplace(spelling);
    if (is_new) {
      entry->second = {.text = spelling,
                       .id = id,
                       .lower_case_id = id,
                       .comes_with_driver = comes_with_driver(spelling),
                       .is_cuda_driver = is_cuda_driver(spelling),
                       .is_vendors = is_vendor_library(spelling, *catalog_),
                       .is_torchs = is_torch_library(spelling),
                       .is_base = is_base_library(spelling)};
    }
    return entry->second;
  };
  LibraryName& added = add(text);
  added.lower_case_id = add(lower(text)).id;
  return added;
}

const NeededLibrary& Resolver::opened_by_name(const std::string& text) {
  return opened_.try_emplace(text, NeededLibrary{.name = &name(text), .by_name = true})
      .first->second;
}

std::vector<NeededLibrary> Resolver::needs_of(const ResolvedLibrary& file) {
  const Library& library = *file.library;
  std::vector<NeededLibrary> needs;
  // Windows' own DLLs are whole, and their imports lead on through half of the system.
  if (file.found_by == FoundBy::WindowsFolder && catalog_->library(library.path) == nullptr)
    return needs;
  for (const std::string& text : library.layout.needed) {
    if (library.layout.platform.is_apples() && macos_linker().is_built_in(text)) continue;
    const NeededLibrary need{.name = &name(text),
                             .optional = contains(library.layout.delayed, text)};
    if (!need.optional || need.name->is_vendors) needs.push_back(need);
  }
  const std::string own_name =
      lower(library.is_windows() ? base_name(library.path) : library.layout.soname);
  const OpenedByName* parts = find_first(catalog_->opened_by_name, [&](const auto& row) {
    return row.library == own_name || is_renamed_copy(own_name, row.library);
  });
  if (parts == nullptr) return needs;
  // A wheel that carries the library without its parts uses it for only some of its work.
  for (const std::string& part : parts->required)
    needs.push_back({.name = &name(part), .optional = parts->library != own_name, .by_name = true});
  for (const std::string& part : parts->optional)
    needs.push_back({.name = &name(part), .optional = true, .by_name = true});
  for (const std::string& part : parts->later) {
    if (search_->target().files->exists(join_path(parent_path(file.path), part)))
      needs.push_back({.name = &name(part), .optional = true, .by_name = true});
  }
  return needs;
}

const LoadableLibrary& Resolver::loadable(ResolvedLibrary resolved) {
  const auto [entry, is_new] = loadables_.try_emplace(std::move(resolved));
  if (!is_new) return entry->second;
  const ResolvedLibrary& file = entry->first;
  const std::string own_name =
      file.library->is_windows() ? std::string(base_name(file.path)) : file.library->layout.soname;
  const Requester requester =
      as_requester(file.library->layout, file.path, file.found_by == FoundBy::Caller);
  return entry->second = {file, &*requesters_.insert(requester).first,
                          own_name.empty() ? nullptr : &name(own_name), is_torch_library(file.path),
                          needs_of(file)};
}

// Leaving out what cannot change a search lets many chains be one, and share their resolutions.
const RequesterChain* Resolver::chain_below(const SearchContext& context) {
  const Requester* requester = context.file->requester;
  if (context.chain != nullptr &&
      (!context.linker->is_inherited(*requester) || context.chain->requester == requester))
    return context.chain;
  return &*chains_.insert({requester, context.chain}).first;
}

std::vector<ResolvedLibrary> Resolver::copies(const SearchContext& context, const LibraryName& name,
                                              const SearchHints& hints) {
  return search_->find(*context.linker, request_for(context, name, hints), *context.file->library);
}

const Resolution& Resolver::resolve(const SearchContext& context, const LibraryName& name,
                                    const SearchHints& hints) {
  const auto [resolution, is_new] = hints.resolved.find_or_add(context, name);
  if (is_new) {
    *resolution = name.is_cuda_driver ? search_for_cuda_driver(context, name, hints)
                                      : search_for(context, name, hints);
    // Where the loader is assumed to find a toolkit, a wheel's copy of it cannot make things worse.
    if (resolution->issue == LinkIssue::MaybeOffPath && search_->target().assumes_toolkit &&
        may_be_systems(name))
      resolution->issue.reset();
  }
  return *resolution;
}

Resolution Resolver::search_for(const SearchContext& context, const LibraryName& name,
                                const SearchHints& hints) {
  const std::vector<ResolvedLibrary> found = copies(context, name, hints);
  const auto candidate = candidate_for(context, name, hints);
  const auto preloaded =
      candidate ? search_->at({candidate->path, FoundBy::Preload}, *context.file->library)
                : std::nullopt;
  const bool is_systems = !found.empty() && (found.front().found_by == FoundBy::LoaderCache ||
                                             found.front().found_by == FoundBy::DefaultFolders);
  if (candidate && preloaded &&
      (candidate->comes_first || found.empty() || (candidate->beats_system && is_systems))) {
    return {&loadable(*preloaded), found.empty() ? candidate->issue : std::nullopt,
            find_rivals(*preloaded, found, candidate, hints)};
  }
  if (found.empty()) return search_off_path(context, name, hints);
  return {&loadable(found.front()), std::nullopt,
          find_rivals(found.front(), found, candidate, hints)};
}

/// The driver's libcuda is the machine's affair, unless the build itself leads the loader to
/// another.
Resolution Resolver::search_for_cuda_driver(const SearchContext& context, const LibraryName& name,
                                            const SearchHints& hints) {
  const std::vector<ResolvedLibrary> found = copies(context, name, hints);
  if (found.empty())
    return name.comes_with_driver ? Resolution{} : search_for(context, name, hints);
  ResolvedLibrary copy = found.front();
  const bool is_stub = is_driver_stub(copy.library->layout.needed);
  if (name.comes_with_driver) {
    if (copy.found_by != FoundBy::Rpath && copy.found_by != FoundBy::Runpath) return {};
    if (!is_stub && !hints.is_home(copy.path)) return {};
    const auto systems = search_->find_for_program(name.text);
    if (!is_stub && systems && systems->library == copy.library) return {};
  }
  if (!copy.library->damage.empty()) return {&loadable(copy)};
  // The real name has the version.
  if (!is_stub) copy.path = search_->store().files().real_path(copy.path);
  return {&loadable(copy), is_stub ? LinkIssue::DriverStub : LinkIssue::DriverCopy};
}

Resolution Resolver::search_off_path(const SearchContext& context, const LibraryName& name,
                                     const SearchHints& hints) {
  const Library& requester = *context.file->library;
  const bool is_there = is_provided(context, name);
  // Some packages pass each folder of PATH to os.add_dll_directory, so this is only a doubt.
  const auto skipped =
      is_there ? std::nullopt
               : search_->first_at(context.linker->skipped_steps(request_for(context, name, hints)),
                                   requester);
  const auto copy = skipped ? skipped : search_->in_toolkits(name.text, requester);
  if (!copy && is_there) return {};
  if (!copy) return {.issue = may_be_systems(name) ? LinkIssue::LeftToSystem : LinkIssue::Missing};
  if (hints.searches_toolkits && (!skipped || name.is_vendors)) return {&loadable(*copy)};
  return {&loadable(*copy), skipped ? LinkIssue::MaybeOffPath : hints.toolkit_issue};
}

/// Whether a name that was not found may be a part of a system that the target does not show.
bool Resolver::is_provided(const SearchContext& context, const LibraryName& name) const {
  const Library& requester = *context.file->library;
  const GpuLibrary* known = catalog_->library(name.text);
  if (known != nullptr && known->vendor) return false;
  if (requester.layout.platform != search_->target().platform ||
      context.linker->is_built_in(name.text))
    return true;
  if (search_->target().lacks_system)
    return requester.is_windows() ? !name.is_torchs : name.is_base;
  // Python brings its own DLL and its C runtime, whether or not its folder is known.
  const std::string lowered = lower(name.text);
  return requester.is_windows() &&
         (matches_pattern(lowered, "python#*.dll") ||
          (context.is_python_import && matches_pattern(lowered, "vcruntime140*.dll")));
}

/// Whether a system that is not at hand may have it. Its libraries have a version in their name,
/// and a GPU vendor's toolkit is no part of it unless the user says so.
bool Resolver::may_be_systems(const LibraryName& name) const {
  const GpuLibrary* known = catalog_->library(name.text);
  const Target& target = search_->target();
  if (known != nullptr && known->vendor) return target.assumes_toolkit && !name.is_torchs;
  return target.lacks_system && matches_pattern(name.text, "*.so.#*");
}

Rivals Resolver::find_rivals(const ResolvedLibrary& winner,
                             const std::vector<ResolvedLibrary>& copies,
                             const std::optional<PreloadCandidate>& preload,
                             const SearchHints& hints) {
  if (hints.is_home(winner.path)) {
    const ResolvedLibrary* other = find_first(copies, [&](const ResolvedLibrary& copy) {
      return copy.found_by == FoundBy::LdLibraryPath && !hints.is_home(copy.path) &&
             copy.library != winner.library;
    });
    return {.passed_over = other != nullptr ? keep(other->path) : nullptr};
  }
  const ResolvedLibrary* later =
      find_first(copies, [&](const ResolvedLibrary& copy) { return hints.is_home(copy.path); });
  std::string own = preload && preload->is_meant ? preload->path : "";
  if (later != nullptr) own = later->path;
  const Library* library = own.empty() ? nullptr : search_->store().open(own);
  if (library == nullptr || library == winner.library) return {};
  return {.own_copy = keep(std::move(own))};
}

Rivals Resolver::rivals_of(const ResolvedLibrary& winner, const SearchContext& context,
                           const LibraryName& name, const SearchHints& hints) {
  return find_rivals(winner, copies(context, name, hints), candidate_for(context, name, hints),
                     hints);
}

Rivals Resolver::rivals_of_preloaded(const LoadableLibrary& file, const DynamicLinker& linker) {
  std::vector<SearchStep> steps =
      linker.first_steps({std::string(base_name(file.path)), {file.requester}});
  std::erase_if(steps,
                [](const SearchStep& step) { return step.found_by != FoundBy::LdLibraryPath; });
  const auto other = search_->first_at(steps, *file.library);
  if (!other || other->library == file.library) return {};
  return {.passed_over = keep(other->path)};
}

}  // namespace willrun
