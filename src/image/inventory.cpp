#include "image/inventory.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"

namespace willrun {
namespace {

/// Poetry keeps its environments under ~/.cache, and Pipenv under ~/.local/share.
bool may_hold_build(const std::string& folder) {
  constexpr std::array kNames = {"include", "stubs", "__pycache__", ".git", "pkgs"};
  if (base_name(parent_path(folder)) == ".cache") return base_name(folder) == "pypoetry";
  return !contains(kNames, base_name(folder)) &&
         !lies_in_any(folder, {"/proc", "/sys", "/dev", "/run", "/tmp", "/var/tmp", "/var/cache",
                               "/usr/share"});
}

bool is_site_folder(const std::string& folder) {
  return base_name(folder) == "site-packages" || base_name(folder) == "dist-packages";
}

bool holds_environment(const std::vector<FolderEntry>& entries) {
  return contains(entries, "pyvenv.cfg", &FolderEntry::name) ||
         contains(entries, "conda-meta", &FolderEntry::name);
}

bool may_be_binary(const FileTree& files, const std::string& path) {
  return is_named_as_library(path) || files.is_program(path);
}

}  // namespace

bool lies_in_any(const std::string& path, std::initializer_list<std::string_view> patterns) {
  return std::ranges::any_of(patterns,
                             [&](std::string_view each) { return matches_pattern(path, each); });
}

Inventory take_inventory(const FileTree& files, const std::string& top, Packages packages) {
  constexpr size_t kMostFolders = 500'000;
  Inventory found;
  // Each folder, and whether it is in an environment.
  std::vector<std::pair<std::string, bool>> pending = {{top, false}};
  for (size_t count = 0; !pending.empty(); ++count) {
    if (count == kMostFolders) throw Error("it has more than the limit of 500,000 folders");
    auto [folder, is_owned] = std::move(pending.back());
    pending.pop_back();
    if (files.is_denied(folder)) continue;
    const std::vector<FolderEntry> entries = files.list_folder(folder);
    const bool is_prefix = packages == Packages::Skip && holds_environment(entries);
    const bool is_site = packages == Packages::Skip && is_site_folder(folder);
    if (is_prefix || (is_site && !is_owned)) found.environments.push_back(folder);
    if (is_site) continue;
    is_owned = is_owned || is_prefix;
    for (const FolderEntry& entry : entries) {
      // Of an environment, only the environments inside it are still to be found.
      if (entry.is_link || (is_prefix && entry.name != "envs")) continue;
      std::string path = join_path(folder, entry.name);
      const bool is_folder = files.is_folder(path);
      if (is_folder && (packages == Packages::Enter || may_hold_build(path))) {
        pending.emplace_back(std::move(path), is_owned);
      } else if (!is_folder && !is_owned && may_be_binary(files, path)) {
        found.binaries.push_back(std::move(path));
      }
    }
  }
  std::ranges::sort(found.environments);
  std::ranges::sort(found.binaries);
  return found;
}

}  // namespace willrun
