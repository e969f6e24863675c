#include "route/router.h"

#include <algorithm>
#include <map>
#include <set>

#include "route/validation.h"

namespace willrun {
namespace {

struct Match {
  const RuleList* list;
  const Rule* rule;
  bool by_condition = false;
};

/// The matches are in the order of their lists, and within each the conditional ones come first.
Route combine(const std::vector<Match>& matches) {
  struct Place {
    size_t index;
    bool is_settled;
  };
  Route route;
  const RuleList* chooser = nullptr;
  std::map<std::pair<RuleKind, std::string_view>, Place> places;
  for (const auto& [list, rule, by_condition] : matches) {
    const RuleKind kind = list->kind;
    const bool is_handed_on =
        list != chooser && route.backends == std::vector<std::string>{"willrun"};
    if (!rule->backends.empty() && (chooser == nullptr || is_handed_on)) {
      route.backends = rule->backends;
      route.rule = rule->text;
      chooser = list;
    }
    Settings& merged = kind == RuleKind::Inductor ? route.inductor : route.dynamo;
    for (const Setting& setting : rule->settings) {
      const auto [place, is_new] =
          places.try_emplace({list->kind, setting.key}, Place{merged.size(), by_condition});
      if (is_new) merged.push_back(setting);
      // Among equal values such as 1 and True, PyTorch keeps the last.
      if (!place->second.is_settled) merged[place->second.index] = setting;
    }
  }
  return route;
}

void add_id_matches(const RuleList& list, uint64_t id, std::vector<Match>& matches) {
  for (const Rule& rule : list.rules) {
    if (rule.ids.contains(id)) matches.push_back({&list, &rule});
  }
}

bool is_alike(const Route& one, const Route& other) {
  const auto same = [](const Setting& a, const Setting& b) {
    return a.key == b.key && a.value.type == b.value.type && a.value.text == b.value.text;
  };
  return one.backends == other.backends && std::ranges::equal(one.inductor, other.inductor, same) &&
         std::ranges::equal(one.dynamo, other.dynamo, same);
}

}  // namespace

Router::Router(const std::vector<RuleText>& texts, const Catalog& catalog) : catalog_(&catalog) {
  lists_.reserve(texts.size());
  for (const RuleText& text : texts) lists_.push_back(parse_rules(text, catalog));
  refuse_too_many_settings(lists_);
  // Settings from two sources merge, while a backend from the first displaces the second's.
  std::map<RuleKind, std::vector<const RuleList*>> settings;
  for (const RuleList& list : lists_) {
    if (list.kind == RuleKind::Backends) {
      refuse_conflicts({&list});
    } else {
      settings[list.kind].push_back(&list);
    }
  }
  for (const auto& [kind, lists] : settings) refuse_conflicts(lists);
}

Route Router::route(const GraphFacts& graph) const {
  const auto is_met = [&](const Clause& clause) {
    return (!clause.ids || (graph.id && clause.ids->contains(*graph.id))) &&
           std::ranges::all_of(clause.conditions, [&](const Condition& condition) {
             return holds(condition, graph, *catalog_);
           });
  };
  std::vector<Match> matches;
  for (const RuleList& list : lists_) {
    for (const Rule& rule : list.rules) {
      if (std::ranges::any_of(rule.clauses, is_met)) matches.push_back({&list, &rule, true});
    }
    if (graph.id) add_id_matches(list, *graph.id, matches);
  }
  return combine(matches);
}

Route Router::route(uint64_t id) const {
  std::vector<Match> matches;
  for (const RuleList& list : lists_) add_id_matches(list, id, matches);
  return combine(matches);
}

std::vector<RoutedIds> Router::ranges() const {
  std::vector<Match> all;
  std::map<uint64_t, std::vector<size_t>> changes = {
      {0, {}}};  // the rules that start or stop there
  for (const RuleList& list : lists_) {
    for (const Rule& rule : list.rules) {
      for (const IdRange& range : rule.ids.ranges()) {
        changes[range.first].push_back(all.size());
        if (range.last < kLastGraphId) changes[range.last + 1].push_back(all.size());
      }
      all.push_back({&list, &rule});
    }
  }
  std::vector<RoutedIds> ranges;
  std::set<size_t> open;
  for (const auto& [id, changed] : changes) {
    for (const size_t index : changed) {
      if (!open.insert(index).second) open.erase(index);
    }
    std::vector<Match> matches;
    matches.reserve(open.size());
    for (const size_t index : open) matches.push_back(all[index]);
    Route route = combine(matches);
    if (!ranges.empty() && is_alike(ranges.back().route, route)) continue;
    if (!ranges.empty()) ranges.back().ids.last = id - 1;
    ranges.push_back({{id, kLastGraphId}, std::move(route)});
  }
  return ranges;
}

}  // namespace willrun
