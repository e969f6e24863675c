#include "pyenv/wheel_parts.h"

#include <algorithm>
#include <set>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "fs/file_tree.h"
#include "pyenv/cpu_choice.h"
#include "pyenv/deciding_parts.h"

namespace willrun {
namespace {

std::vector<std::string> python_sources(const FileTree& members, const std::string& root) {
  std::vector<std::string> sources;
  for (FolderFile& file : list_files(members, root).files) {
    if (file.path.ends_with(".py")) sources.push_back(std::move(file.path));
  }
  return sources;
}

void mark_imported(const std::vector<BinaryFile*>& files, const PackageReach& reach,
                   const PackageTree& tree) {
  std::vector<const BinaryFile*> modules;
  std::ranges::copy_if(files, std::back_inserter(modules),
                       [](const BinaryFile* file) { return is_module(file->path); });
  const bool do_all_count = crashes_whichever_is_imported(modules, tree);
  for (size_t i = 0; i < files.size(); ++i) {
    files[i]->is_imported =
        is_module(files[i]->path) && (do_all_count || reach.binaries[i].reach == Reach::Certain);
  }
}

}  // namespace

void mark_optional_parts(const FileTree& members, const std::string& root, Artifact& artifact,
                         const Catalog& catalog) {
  const auto is_for_gpus = [&](const BinaryFile& file) { return drives_gpu(file, catalog); };
  if (!contains(artifact.files, FileKind::Linked, &BinaryFile::kind)) return;
  constexpr size_t kLongestSource = 1U << 20U;
  const std::vector<std::string> sources = python_sources(members, root);
  const std::string_view name = base_name(artifact.path);
  PackageTree tree{.name = std::string(name.substr(0, name.find('-'))),
                   .sources = &sources,
                   .read = [&](const std::string& path) {
                     return members.read_text(join_path(root, path), kLongestSource);
                   }};
  tree.summary = [&](const std::string& path) {
    return std::dynamic_pointer_cast<const SourceSummary>(members.summary(join_path(root, path)));
  };
  std::vector<BinaryFile*> files;
  std::set<std::string, std::less<>> needed;
  for (BinaryFile& file : artifact.files) {
    if (file.kind != FileKind::Linked) continue;
    files.push_back(&file);
    tree.binaries.push_back(file.path);
    for (const std::string& each : file.needed) needed.emplace(base_name(each));
  }
  const PackageReach reach = walk_imports(tree);
  mark_imported(files, reach, tree);
  if (!reach.has_entry || std::ranges::none_of(artifact.files, is_for_gpus)) return;

  std::vector<PartEvidence> parts;
  parts.reserve(files.size());
  for (size_t i = 0; i < files.size(); ++i)
    parts.push_back(
        {files[i], reach.binaries[i].reach, needed.contains(base_name(files[i]->path))});
  const std::vector<bool> deciding =
      find_deciding_parts(parts, std::ranges::any_of(needed, is_torch_library), catalog);
  // Only what the sources are seen to treat so: a wheel's author checks it to find what is amiss.
  for (size_t i = 0; i < files.size(); ++i) {
    if (deciding[i] || parts[i].reach == Reach::None) continue;
    files[i]->optional = true;
    files[i]->feature = reach.binaries[i].feature;
  }
}

}  // namespace willrun
