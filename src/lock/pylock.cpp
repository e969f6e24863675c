// A pylock.toml (PEP 751) is a flat list. Each package has a marker that says where it is
// installed, and the marker may also ask which extras and groups were chosen. What it lists as a
// package's dependencies is only for people.

#include "base/collections.h"
#include "base/paths.h"
#include "lock/fields.h"
#include "lock/parsed_lock.h"

namespace willrun {
namespace {

LockedFile file_in_pylock(const LockValue& table) {
  return {table.text_at("name"), table.text_at("url"), table.text_at("path"),
          table.table_at("hashes").text_at("sha256")};
}

void read_pylock_sources(const LockValue& table, const std::string& folder, LockEntry& entry) {
  const auto has = [&](std::string_view key) { return table.find(key) != nullptr ? 1 : 0; };
  const int own_places = has("archive") + has("directory") + has("vcs");
  if (own_places + (has("wheels") | has("sdist")) > 1)
    table.fail(
        "a package may have only one of an archive, a directory, a vcs, and wheels or an sdist");
  entry.package.is_from_index = own_places == 0;
  entry.package.has_source = own_places + has("sdist") > 0;
  for (const LockValue& wheel : table.list_at("wheels"))
    add_locked_wheel(wheel, file_in_pylock(wheel), folder, entry);
  if (const LockValue* archive = table.find("archive");
      archive != nullptr && file_in_pylock(*archive).is_wheel()) {
    add_locked_wheel(*archive, file_in_pylock(*archive), folder, entry);
    entry.package.has_source = false;
  }
  if (const LockValue* directory = table.find("directory")) {
    const std::string& path = directory->at("path").as_text();
    entry.is_own = tidy_path(path).empty() && directory->text_at("subdirectory").empty();
  }
}

}  // namespace

ParsedLock read_pylock(const LockValue& document, const LockSurroundings& surroundings) {
  check_lock_version(document.at("lock-version"), "pylock.toml");
  ParsedLock lock{LockFormat::Pylock};
  lock.python = read_python_range(document.find("requires-python"));
  read_lock_environments(document.find("environments"), lock);
  lock.extras = read_lock_names(document.list_at("extras"));
  lock.groups = read_lock_names(document.list_at("dependency-groups"));
  lock.default_groups = read_lock_names(document.list_at("default-groups"));
  append(lock.groups, lock.default_groups);
  for (const LockValue& table : document.at("packages").as_list()) {
    LockEntry& entry = lock.entries.emplace_back(read_lock_entry(table));
    entry.marker = read_lock_marker(table.find("marker"));
    entry.python = read_python_range(table.find("requires-python"));
    read_pylock_sources(table, surroundings.folder, entry);
    for (const LockValue& dependency : table.list_at("dependencies")) {
      if (const LockValue* name = dependency.find("name"))
        entry.package.dependencies.push_back(read_lock_name(*name));
    }
    if (entry.is_own) lock.project = entry.package.name;
  }
  return lock;
}

}  // namespace willrun
