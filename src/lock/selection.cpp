// Extras that conflict, such as one for each build of torch, are forks of a uv.lock's graph too.
// The markers of its edges then ask whether an extra is active anywhere, as in `extra ==
// 'extra-3-app-cpu'`. Since a dependency can activate one, a first walk only finds out which are.

#include "lock/selection.h"

#include <algorithm>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

std::string find_chosen_part(const std::string& given, const std::vector<std::string>& known,
                             std::string_view kind) {
  std::string name = parse_project_name(given).value_or("");
  if (contains(known, name)) return name;
  throw Error(formatted(
      "it has no {} \"{}\"; {}", kind, printable(given),
      known.empty() ? formatted("it has no {}s at all", kind) : "it has " + list_in_words(known)));
}

std::string as_marker_set(const std::set<std::string>& names) {
  return join({names.begin(), names.end()}, ",");
}

LockSelection select_from_list(const ParsedLock& lock, const ChosenParts& parts,
                               MarkerValues values) {
  values["extras"] = as_marker_set(parts.extras);
  values["dependency_groups"] = as_marker_set(parts.groups);
  LockSelection selection;
  std::set<std::string_view> names;
  for (size_t i = 0; i < lock.entries.size(); ++i) {
    if (evaluate_marker(lock.entries[i].marker, values) != true) continue;
    selection.entries.try_emplace(i);
    names.insert(lock.entries[i].package.name);
  }
  for (auto& [index, dependencies] : selection.entries) {
    for (const std::string& name : lock.entries[index].package.dependencies) {
      if (names.contains(name)) dependencies.insert(name);
    }
  }
  return selection;
}

class UvGraphWalk {
 public:
  UvGraphWalk(const ParsedLock& lock, const ChosenParts& parts, MarkerValues values)
      : lock_(lock), parts_(parts), values_(std::move(values)) {
    for (const auto& set : lock.conflicts) {
      for (const ConflictItem& item : set) contested_.insert(item.code);
    }
  }

  LockSelection run() && {
    if (!contested_.empty()) {
      activate_roots();
      walk(Pass::Activate);
    }
    values_["extra"] = as_marker_set(active_);
    walk(Pass::Select);
    selection_.conflict = find_conflict();
    return std::move(selection_);
  }

 private:
  enum class Pass : uint8_t { Activate, Select };

  void activate(std::string code, std::set<std::string>& active) const {
    if (contested_.contains(code)) active.insert(std::move(code));
  }

  void activate_roots() {
    for (const size_t root : lock_.roots) {
      const LockEntry& entry = lock_.entries[root];
      activate(conflict_code("project", entry.package.name), active_);
      for (const auto& [name, edges] : entry.extras) {
        if (parts_.extras.contains(name))
          activate(conflict_code("extra", entry.package.name, name), active_);
      }
      for (const auto& [name, edges] : entry.groups) {
        if (parts_.groups.contains(name))
          activate(conflict_code("group", entry.package.name, name), active_);
      }
    }
    values_["extra"] = as_marker_set(active_);
  }

  /// An edge's marker may ask for the very extra that the edge activates.
  bool holds_and_activates(const LockEdge& edge) {
    std::set<std::string> added;
    for (const std::string& extra : edge.extras)
      activate(conflict_code("extra", lock_.entries[edge.entry].package.name, extra), added);
    std::erase_if(added, [&](const std::string& code) { return active_.contains(code); });
    std::string& active = values_["extra"];
    const size_t size = active.size();
    if (!added.empty()) active += ',' + as_marker_set(added);
    if (evaluate_marker(edge.marker, values_) != true) {
      active.resize(size);
      return false;
    }
    active_.merge(added);
    return true;
  }

  void enqueue(size_t entry, const std::vector<LockEdge>& edges) {
    selection_.entries.try_emplace(entry);
    if (seen_.insert(&edges).second) pending_.emplace_back(entry, &edges);
  }

  void enqueue_chosen(size_t entry, const NamedLockEdges& named,
                      const std::set<std::string>& chosen) {
    for (const auto& [name, edges] : named) {
      if (chosen.contains(name)) enqueue(entry, edges);
    }
  }

  void follow(size_t from, const LockEdge& edge) {
    const LockEntry& target = lock_.entries[edge.entry];
    if (edge.entry != from) selection_.entries[from].insert(target.package.name);
    enqueue(edge.entry, target.edges);
    for (const std::string& extra : edge.extras) {
      if (const auto found = target.extras.find(extra); found != target.extras.end())
        enqueue(edge.entry, found->second);
    }
  }

  void walk(Pass pass) {
    selection_ = {};
    seen_.clear();
    // Groups come first, as in uv: the extras that they activate count for the rest.
    for (const size_t root : lock_.roots)
      enqueue_chosen(root, lock_.entries[root].groups, parts_.groups);
    for (const size_t root : lock_.roots) {
      enqueue(root, lock_.entries[root].edges);
      enqueue_chosen(root, lock_.entries[root].extras, parts_.extras);
    }
    for (; !pending_.empty(); pending_.pop_front()) {
      const auto [from, edges] = pending_.front();
      for (const LockEdge& edge : *edges) {
        if (pass == Pass::Activate ? holds_and_activates(edge)
                                   : evaluate_marker(edge.marker, values_) == true)
          follow(from, edge);
      }
    }
  }

  [[nodiscard]] std::string find_conflict() const {
    for (const auto& set : lock_.conflicts) {
      std::vector<std::string> chosen;
      for (const ConflictItem& item : set) {
        if (active_.contains(item.code)) chosen.push_back(item.text);
      }
      if (chosen.size() > 1)
        return formatted("it declares that {} cannot be installed together", list_in_words(chosen));
    }
    return {};
  }

  const ParsedLock& lock_;
  const ChosenParts& parts_;
  MarkerValues values_;
  std::set<std::string> contested_;
  std::set<std::string> active_;
  std::set<const std::vector<LockEdge>*> seen_;
  std::deque<std::pair<size_t, const std::vector<LockEdge>*>> pending_;
  LockSelection selection_;
};

}  // namespace

ChosenParts ChosenParts::of(const ParsedLock& lock, const LockChoice& choice) {
  ChosenParts parts;
  for (const std::string& extra : choice.extras)
    parts.extras.insert(find_chosen_part(extra, lock.extras, "extra"));
  for (const std::string& group : choice.groups)
    parts.groups.insert(find_chosen_part(group, lock.groups, "group"));
  if (choice.has_all_extras) parts.extras.insert(lock.extras.begin(), lock.extras.end());
  if (choice.has_default_groups)
    parts.groups.insert(lock.default_groups.begin(), lock.default_groups.end());
  return parts;
}

LockSelection select_entries(const ParsedLock& lock, const ChosenParts& parts,
                             MarkerValues values) {
  if (lock.format == LockFormat::Uv) return UvGraphWalk(lock, parts, std::move(values)).run();
  return select_from_list(lock, parts, std::move(values));
}

}  // namespace willrun
