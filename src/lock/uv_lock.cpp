// A uv.lock is a graph for all machines. Its packages have no markers; the edges between them have.
// Where machines need different versions of a package the graph forks, and each edge to that name
// then also gives a version and a source.
//
// The project is the package whose source is ".". A script, and a workspace whose root is no
// project, have no such package. Their requirements are in [manifest], by name alone, and each
// package's "resolution-markers" say which fork it is in.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "lock/fields.h"
#include "lock/parsed_lock.h"

namespace willrun {
namespace {

/// Equal for equal sources.
std::string uv_source_id(const LockValue& source) {
  std::string id;
  for (const LockValue& each : source.as_table()) id += each.key + '=' + each.text + '\n';
  return id;
}

bool is_uv_root(const LockValue& source) {
  return std::ranges::any_of(source.as_table(), [](const LockValue& each) {
    return (each.key == "editable" || each.key == "virtual") &&
           (each.text.empty() || each.text == ".");
  });
}

void read_uv_files(const LockValue& table, const std::string& folder, LockEntry& entry) {
  const LockValue& source = table.at("source");
  const std::string_view registry = source.text_at("registry");
  entry.package.is_from_index = source.find("registry") != nullptr;
  for (const LockValue& wheel : table.list_at("wheels")) {
    LockedFile file{wheel.text_at("filename"), wheel.text_at("url"), wheel.text_at("path")};
    if (std::string_view hash = wheel.text_at("hash"); consume_prefix(hash, "sha256:"))
      file.sha256 = hash;
    if (entry.package.is_from_index) {
      // A path starts at the registry, which is then a folder.
      add_locked_wheel(wheel, file, file.path.empty() ? folder : join_path(folder, registry),
                       entry);
    } else if (source.find("git") == nullptr) {
      if (file.url.empty()) file.path = source.text_at("path");
      add_locked_wheel(wheel, file, folder, entry);
    }
  }
  entry.package.has_source =
      entry.package.is_from_index ? table.find("sdist") != nullptr : entry.wheels.empty();
}

class UvLockReader {
 public:
  UvLockReader(const LockValue& document, const LockSurroundings& surroundings)
      : document_(document), surroundings_(surroundings), tables_(document.list_at("package")) {}

  ParsedLock read() && {
    lock_.python = read_python_range(document_.find("requires-python"));
    read_lock_environments(document_.find("supported-markers"), lock_);
    read_packages();
    for (size_t i = 0; i < tables_.size(); ++i) read_dependencies(tables_[i], lock_.entries[i]);
    read_roots();
    read_choices();
    read_default_groups();
    read_conflicts();
    return std::move(lock_);
  }

 private:
  void read_packages() {
    constexpr size_t kMostForks = 256;
    for (const LockValue& table : tables_) {
      LockEntry entry = read_lock_entry(table);
      read_uv_files(table, surroundings_.folder, entry);
      // Of a virtual package only the dependencies are installed.
      entry.is_own = table.at("source").find("virtual") != nullptr;
      std::vector<size_t>& forks = by_name_[entry.package.name];
      forks.push_back(lock_.entries.size());
      if (forks.size() > kMostForks)
        table.fail(formatted("{} is locked more than {} times", entry.package.name, kMostForks));
      source_ids_.push_back(uv_source_id(table.at("source")));
      lock_.entries.push_back(std::move(entry));
    }
  }

  [[nodiscard]] const std::vector<size_t>& entries_named(const LockValue& name) const {
    const auto found = by_name_.find(read_lock_name(name));
    if (found == by_name_.end())
      name.fail(formatted("{} is needed, but the lock has no such package", name.text));
    return found->second;
  }

  [[nodiscard]] LockEdge read_edge(const LockValue& table) const {
    const LockValue& name = table.at("name");
    const std::string_view version = table.text_at("version");
    const std::string source = uv_source_id(table.table_at("source"));
    std::vector<size_t> matches = entries_named(name);
    std::erase_if(matches, [&](size_t each) {
      return (!version.empty() && lock_.entries[each].package.version != version) ||
             (!source.empty() && source_ids_[each] != source);
    });
    if (matches.empty())
      table.fail(formatted("the lock has no {} of this version and source", name.text));
    if (matches.size() > 1)
      table.fail(
          formatted("the lock has {} more than once, and this does not say which", name.text));
    return {matches.front(), read_lock_names(table.list_at("extra")),
            read_lock_marker(table.find("marker"))};
  }

  void read_dependencies(const LockValue& table, LockEntry& entry) const {
    const auto read_named = [&](std::string_view key, NamedLockEdges& named) {
      for (const LockValue& list : table.table_at(key).as_table()) {
        std::vector<LockEdge>& edges = named[read_lock_key(list)];
        for (const LockValue& each : list.as_list()) edges.push_back(read_edge(each));
      }
    };
    for (const LockValue& each : table.list_at("dependencies"))
      entry.edges.push_back(read_edge(each));
    read_named("optional-dependencies", entry.extras);
    read_named("dev-dependencies", entry.groups);
    read_named("dependency-groups", entry.groups);
    // An empty extra or group is named only here.
    const LockValue& metadata = table.table_at("metadata");
    for (const std::string& extra : read_lock_names(metadata.list_at("provides-extras")))
      entry.extras.try_emplace(extra);
    for (const LockValue& group : metadata.table_at("requires-dev").as_table())
      entry.groups.try_emplace(read_lock_key(group));
  }

  /// One edge for each fork of each requirement.
  [[nodiscard]] std::vector<LockEdge> read_requirements(std::span<const LockValue> list) {
    constexpr size_t kMostText = 16U << 20U;
    std::vector<LockEdge> edges;
    for (const LockValue& table : list) {
      const std::string marker = read_lock_marker(table.find("marker"));
      // uv leaves out a package whose marker holds for none of the lock's machines.
      if (!marker.empty() && !by_name_.contains(read_lock_name(table.at("name")))) continue;
      for (const size_t entry : entries_named(table.at("name"))) {
        std::vector<std::string> forks;
        for (const LockValue& fork : tables_[entry].list_at("resolution-markers"))
          forks.push_back(read_lock_marker(&fork));
        std::string both = join(forks, " or ");
        if (!marker.empty())
          both = both.empty() ? marker : formatted("({}) and ({})", marker, both);
        const auto extras = table.list_at("extras");
        fork_text_ += both.size() + ((extras.size() + 1) * sizeof(LockEdge));
        if (fork_text_ > kMostText) table.fail("the manifest has too many requirements and forks");
        edges.push_back({entry, read_lock_names(extras), std::move(both)});
      }
    }
    return edges;
  }

  void read_roots() {
    const LockValue& manifest = document_.table_at("manifest");
    LockEntry outside{.is_own = true, .edges = read_requirements(manifest.list_at("requirements"))};
    for (const LockValue& group : manifest.table_at("dependency-groups").as_table())
      outside.groups[read_lock_key(group)] = read_requirements(group.as_list());
    lock_.roots = {lock_.entries.size()};
    lock_.entries.push_back(std::move(outside));

    std::set<size_t> members;
    for (const LockValue& name : manifest.list_at("members"))
      members.insert(entries_named(name).front());
    for (const size_t member : members) lock_.entries[member].is_own = true;
    const LockValue* root =
        find_first(tables_, [](const LockValue& table) { return is_uv_root(table.at("source")); });
    // A script may depend on the project that it lies in.
    if (root != nullptr && manifest.find("requirements") == nullptr) {
      const auto index = static_cast<size_t>(root - tables_.data());
      lock_.entries[index].is_own = true;
      lock_.project = lock_.entries[index].package.name;
      members = {index};
    } else if (manifest.items.empty() && !tables_.empty()) {
      document_.fail("the lock has no package for the project itself; it may have been cut short");
    }
    lock_.roots.insert(lock_.roots.end(), members.begin(), members.end());
  }

  void read_choices() {
    for (const size_t root : lock_.roots) {
      for (const auto& [name, edges] : lock_.entries[root].extras) lock_.extras.push_back(name);
      for (const auto& [name, edges] : lock_.entries[root].groups) lock_.groups.push_back(name);
    }
    drop_duplicates(lock_.extras);
    drop_duplicates(lock_.groups);
  }

  void read_default_groups() {
    lock_.default_groups = with_error_context("pyproject.toml", [&]() -> std::vector<std::string> {
      const LockValue settings = read_toml_document(surroundings_.pyproject);
      const LockValue* named = settings.table_at("tool").table_at("uv").find("default-groups");
      if (named == nullptr) return {"dev"};
      return named->text == "all" ? lock_.groups : read_lock_names(named->as_list());
    });
  }

  void read_conflicts() {
    for (const LockValue& set : document_.list_at("conflicts")) {
      std::vector<ConflictItem>& items = lock_.conflicts.emplace_back();
      for (const LockValue& item : set.as_list()) {
        const std::string package = read_lock_name(item.at("package"));
        const LockValue* part = item.find(item.find("extra") != nullptr ? "extra" : "group");
        if (part == nullptr) {
          items.push_back({conflict_code("project", package), "the package " + package});
          continue;
        }
        const std::string name = read_lock_name(*part);
        items.push_back({conflict_code(part->key, package, name),
                         formatted("the {} {}{}", part->key, name,
                                   package == lock_.project ? "" : " of " + package)});
      }
    }
  }

  const LockValue& document_;
  const LockSurroundings& surroundings_;
  std::span<const LockValue> tables_;
  ParsedLock lock_{LockFormat::Uv};
  std::map<std::string, std::vector<size_t>> by_name_;
  std::vector<std::string> source_ids_;
  size_t fork_text_ = 0;
};

}  // namespace

std::string conflict_code(std::string_view kind, std::string_view package, std::string_view name) {
  return formatted("{}-{}-{}{}{}", kind, package.size(), package, name.empty() ? "" : "-", name);
}

std::vector<std::string> uv_project_dependencies(std::string_view text) {
  // Parsing the megabyte of wheels around it would slow down the check of a project's environment.
  constexpr std::string_view kHeader = "\n[[package]]";
  for (size_t at = text.find(kHeader); at != std::string_view::npos;) {
    const size_t next = text.find(kHeader, at + 1);
    const std::string_view part =
        text.substr(at, next == std::string_view::npos ? next : next + 1 - at);
    at = next;
    if (part.find("\".\"") == std::string_view::npos) continue;
    const LockValue document = read_toml_document(part);
    for (const LockValue& table : document.list_at("package")) {
      if (!is_uv_root(table.at("source"))) continue;
      std::vector<std::string> names;
      for (const LockValue& each : table.list_at("dependencies"))
        names.push_back(read_lock_name(each.at("name")));
      return names;
    }
  }
  return {};
}

ParsedLock read_uv_lock(const LockValue& document, const LockSurroundings& surroundings) {
  check_lock_version(document.at("version"), "uv.lock");
  if (const LockValue* old = document.find("distribution"))
    old->fail("this is the layout from before uv 0.3; run `uv lock` to write it anew");
  return UvLockReader(document, surroundings).read();
}

}  // namespace willrun
