// A remote wheel is judged like one on the disk, by its own files. It is read through the cache of
// facts, so that choosing among several large ones fetches each only once.

#include "app/remote_wheel.h"

#include "app/lock_check.h"
#include "app/lock_source.h"
#include "base/paths.h"
#include "base/text.h"
#include "cache/facts_cache.h"
#include "loader/build_linkage.h"
#include "pyenv/wheel_parts.h"

namespace willrun {
namespace {

/// An index's link ends in the wheel's hash, as in "k.whl#sha256=...".
WheelFile wheel_at(const std::string& url) {
  const size_t mark = std::min(url.find('#'), url.size());
  WheelFile wheel{.name = percent_decoded(base_name(url.substr(0, url.find_first_of("?#")))),
                  .url = url.substr(0, mark)};
  if (!wheel.name.ends_with(".whl"))
    throw Error("a URL must be that of a wheel, whose name ends in .whl");
  for (std::string_view part : split(std::string_view(url).substr(mark), "#&")) {
    if (consume_prefix(part, "sha256=")) wheel.sha256 = lower(part);
  }
  return wheel;
}

Artifact read_wheel_as_build(const WheelFile& wheel, WheelStore& store, const Catalog& catalog) {
  const PythonInstall install = planned_install(wheel.name, {});
  const auto files = site_tree(install, store.provide({&wheel, 1}), {});
  const std::string& site = install.site_folders.front();
  Artifact artifact{.path = wheel.name};
  for (const FolderFile& file : list_files(*files, install.prefix).files) {
    const std::string path = join_path(install.prefix, file.path);
    const auto summary = std::dynamic_pointer_cast<const BinarySummary>(files->summary(path));
    const std::string name = is_inside(path, site) ? relative_path(path, site) : file.path;
    if (summary && summary->damage.empty()) {
      artifact.files.emplace_back(summary->file).path = name;
    } else if (summary && is_named_as_library(name)) {
      artifact.problems.push_back({name, summary->damage, true});
    }
  }
  mark_optional_parts(*files, site, artifact, catalog);
  complete_as_carried(artifact, *files);
  return artifact;
}

}  // namespace

std::optional<Artifact> read_remote_wheel(const std::string& path, const CheckRequest& request,
                                          const Catalog& catalog, const Progress& progress) {
  if (!path.starts_with("https://") && !path.starts_with("http://")) return std::nullopt;
  const WheelFile wheel = wheel_at(path);
  WheelAccess access = wheel_access(request, progress);
  access.may_download = true;
  WheelStore store(std::move(access), catalog);
  try {
    return read_wheel_as_build(wheel, store, catalog);
  } catch (const DamagedFacts&) {
    store.distrust_cache();
    return read_wheel_as_build(wheel, store, catalog);
  }
}

}  // namespace willrun
