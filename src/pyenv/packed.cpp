// The archive is mounted at its own path, so that env.tar.gz/bin/python is a file. Links that lead
// out of it, as a virtual environment's interpreter does, and the system's libraries are then found
// just as they would be after unpacking it there.

#include "pyenv/packed.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "formats/code/cpu_needs.h"
#include "formats/object/coff.h"
#include "formats/object/elf.h"
#include "formats/object/mach_o.h"
#include "fs/squashfs.h"
#include "io/stream_source.h"
#include "pyenv/binary_strings.h"
#include "pyenv/install.h"
#include "pyenv/retention.h"

namespace willrun {
namespace {

constexpr std::array<std::string_view, 2> kEnvironmentSigns = {"pyvenv.cfg", "conda-meta"};
constexpr std::string_view kSiteFolder = "site-packages";

/// What macOS's archivers add beside the files.
bool is_archivers_own(std::string_view name) {
  return name.starts_with("._") || name == "__MACOSX";
}

/// Whether a path, given as its names, suggests that it starts in an environment. In a sorted tar,
/// pyvenv.cfg comes last and the activation script almost first.
bool is_early_sign(std::span<const std::string_view> names) {
  if (names.empty()) return false;
  return contains(kEnvironmentSigns, names.front()) ||
         (names.size() == 2 && names[1] == "activate" &&
          (names[0] == "bin" || names[0] == "Scripts"));
}

/// Null for what is no tar or zip.
std::shared_ptr<const NodeTree> open_archive(const FileTree& files, const std::string& path,
                                             const Retention& retention, const Progress& progress) {
  const auto source = files.open(path);
  const FileType type = identify(*source).type;
  if (type == FileType::Zip) return zip_tree(*source, &retention);
  if (type == FileType::Squashfs) return squashfs_tree(*source, 0);
  if (type == FileType::Tar) return tar_tree(*source, retention);
  const std::optional<Codec> codec = codec_of(type);
  if (!codec) return nullptr;
  const auto compressed = open_with_progress(files, path, progress);
  StreamSource tar(*codec, *compressed, {0, Source::kUnlimited}, {});
  if (identify(tar).type != FileType::Tar) return nullptr;
  auto tree = tar_tree(tar, retention);
  tar.verify();
  return tree;
}

/// The environment that the archive holds, or the one of a project that it holds. Folders that hold
/// only one other are passed through, as `tar -c /home/me/env` makes them.
std::optional<PythonInstall> find_packed_install(std::string folder, const Target& target) {
  const FileTree& files = *target.files;
  for (;;) {
    const auto has_sign = [&](std::string_view sign) {
      return files.exists(join_path(folder, sign));
    };
    if (std::ranges::any_of(kEnvironmentSigns, has_sign) || base_name(folder) == kSiteFolder)
      return find_python_install(folder, target);
    std::vector<std::string> names = files.names_in(folder);
    std::erase_if(names, is_archivers_own);
    if (names.size() != 1) return find_project_python(folder, target);
    folder = join_path(folder, names.front());
    if (files.real_path(folder) != folder) return std::nullopt;
  }
}

}  // namespace

MemberWatch watch_for_packed_environment() {
  // The names that every path so far has started with.
  return [shared =
              std::make_shared<std::optional<std::vector<std::string>>>()](std::string_view path) {
    std::vector<std::string_view> names = split(path, "/");
    std::erase(names, ".");
    if (names.empty() || std::ranges::any_of(names, is_archivers_own)) return false;
    std::vector<std::string>& top =
        shared->has_value() ? **shared : shared->emplace(names.begin(), names.end());
    top.erase(std::ranges::mismatch(top, names).in1, top.end());
    // A project's environment lies one folder further down.
    for (size_t depth = 0; depth <= std::min(top.size() + 1, names.size()); ++depth) {
      if (is_early_sign(std::span(names).subspan(depth))) return true;
    }
    return contains(top, kSiteFolder);
  };
}

std::optional<PackedEnvironment> open_packed_environment(const std::string& path,
                                                         const Target& target,
                                                         const Catalog& catalog,
                                                         const Progress& progress) {
  const FileTree& files = *target.files;
  if (path.ends_with(".whl") ||
      files.find_status(path).value_or(FileStatus{}).type != EntryType::File)
    return std::nullopt;
  auto archive =
      open_archive(files, path, environment_retention(catalog, target.cpu_lacks), progress);
  if (!archive) return std::nullopt;
  const std::string point = files.real_path(path);
  Target unpacked = target;
  unpacked.files = mount(target.files, point, std::move(archive));
  auto install = find_packed_install(point, unpacked);
  if (!install) return std::nullopt;
  install->path = path;
  install->is_packed = true;
  return PackedEnvironment{std::move(unpacked), std::move(*install)};
}

}  // namespace willrun
