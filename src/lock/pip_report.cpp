// `pip install --report` lists the one file that pip chose for each package, with its metadata. The
// markers have been applied already. The report's environment is that of the Python that ran pip,
// even under --platform, so it is only a hint at the machine that the files are for.

#include <map>
#include <set>
#include <utility>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "lock/fields.h"
#include "lock/parsed_lock.h"
#include "model/pep440.h"
#include "model/pep508.h"

namespace willrun {
namespace {

HostInfo host_in_pip_report(const LockValue& environment) {
  HostInfo host;
  const std::string_view system = environment.text_at("sys_platform");
  const std::string cpu = lower(environment.text_at("platform_machine"));
  if (system == "linux") host.platform.os = "linux";
  if (system == "win32") host.platform.os = "windows";
  if (cpu == "x86_64" || cpu == "amd64") host.platform.cpu = "x86_64";
  if (cpu == "aarch64" || cpu == "arm64") host.platform.cpu = "aarch64";
  host.python = PythonAbi::parse(environment.text_at("python_version"));
  return host;
}

LockEntry read_pip_item(const LockValue& item, const std::string& folder) {
  const LockValue& metadata = item.at("metadata");
  LockEntry entry = read_lock_entry(metadata);
  entry.package.is_direct = item.is_true_at("requested");
  entry.package.is_from_index = !item.is_true_at("is_direct");
  // pip ignores specifiers that it cannot parse.
  if (satisfies("3", metadata.text_at("requires_python")).has_value())
    entry.python = read_python_range(metadata.find("requires_python"));

  const LockValue& download = item.at("download_info");
  const LockValue& archive = download.table_at("archive_info");
  LockedFile file{.url = download.at("url").as_text(),
                  .sha256 = archive.table_at("hashes").text_at("sha256")};
  if (std::string_view old = archive.text_at("hash");
      file.sha256.empty() && consume_prefix(old, "sha256="))
    file.sha256 = old;
  const bool is_folder = download.find("dir_info") != nullptr;
  if (!is_folder && file.is_wheel()) {
    add_locked_wheel(download, file, folder, entry);
  } else {
    entry.package.has_source = true;
  }
  entry.is_own =
      is_folder && !folder.empty() && tidy_path(path_in_file_url(file.url)) == tidy_path(folder);
  return entry;
}

/// Follows the metadata, with the extras that the user and the packages ask for.
void link_pip_items(std::span<const LockValue> items, MarkerValues values, ParsedLock& lock) {
  constexpr size_t kMostLines = 1'000'000;
  std::map<std::string, size_t> by_name;
  std::set<std::pair<size_t, std::string>> seen;
  std::vector<std::pair<size_t, std::string>> pending;
  const auto ask = [&](size_t index, const std::vector<std::string>& extras) {
    for (const std::string& extra : extras) {
      if (seen.emplace(index, extra).second) pending.emplace_back(index, extra);
    }
  };
  for (size_t i = 0; i < items.size(); ++i) {
    by_name[lock.entries[i].package.name] = i;
    ask(i, {""});
    ask(i, read_lock_names(items[i].list_at("requested_extras")));
  }
  for (size_t lines = 0; !pending.empty();) {
    const size_t index = pending.back().first;
    values["extra"] = std::move(pending.back().second);
    pending.pop_back();
    for (const LockValue& line : items[index].at("metadata").list_at("requires_dist")) {
      if (++lines > kMostLines) line.fail("it has too many requirements and extras");
      const auto requirement = Pep508Requirement::parse(line.as_text());
      if (!requirement || evaluate_marker(requirement->marker, values) != true) continue;
      const auto found = by_name.find(requirement->name);
      if (found == by_name.end()) continue;
      lock.entries[index].package.dependencies.push_back(requirement->name);
      ask(found->second, requirement->extras);
    }
  }
}

}  // namespace

ParsedLock read_pip_report(const LockValue& document, const LockSurroundings& surroundings) {
  // pip 22.2 called the same format version 0.
  if (const LockValue& version = document.at("version"); version.text != "0")
    check_lock_version(version, "pip's report");
  ParsedLock lock{LockFormat::PipReport};
  const auto items = document.at("install").as_list();
  for (const LockValue& item : items) {
    const LockEntry& entry = lock.entries.emplace_back(read_pip_item(item, surroundings.folder));
    if (entry.is_own) lock.project = entry.package.name;
  }
  const LockValue& environment = document.table_at("environment");
  lock.made_on = host_in_pip_report(environment);
  MarkerValues values;
  for (const LockValue& each : environment.as_table()) values[each.key] = each.as_text();
  link_pip_items(items, std::move(values), lock);
  return lock;
}

}  // namespace willrun
