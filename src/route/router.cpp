#include "route/router.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

/// A rule's say on one key, or on the backend, over one range.
struct Claim {
  IdRange ids;
  const RuleList* list;
  const Rule* rule;
  const Setting* setting;  // null for the backend

  [[nodiscard]] bool agrees_with(const Claim& other) const {
    return setting == nullptr ? rule->backends == other.rule->backends
                              : setting->value.identity == other.setting->value.identity;
  }
};

using Conflict = std::pair<Claim, Claim>;

/// Until the first conflict all open claims agree, so the one that reaches furthest speaks for
/// them.
std::optional<Conflict> first_conflict(std::vector<Claim>& claims) {
  std::ranges::stable_sort(claims, {}, [](const Claim& claim) { return claim.ids.first; });
  const Claim* furthest = nullptr;
  for (const Claim& claim : claims) {
    if (furthest != nullptr && claim.ids.first <= furthest->ids.last &&
        !claim.agrees_with(*furthest))
      return Conflict{*furthest, claim};
    if (furthest == nullptr || claim.ids.last > furthest->ids.last) furthest = &claim;
  }
  return std::nullopt;
}

std::string describe(const Conflict& conflict) {
  const auto& [one, other] = conflict;
  const std::string difference =
      one.setting == nullptr ? "they name different backends"
                             : formatted("they set {} to {} and to {}", one.setting->key,
                                         one.setting->value.shown(), other.setting->value.shown());
  return formatted(R"({}: "{}" and {}"{}" conflict for graph {}: {})", one.list->source,
                   one.rule->text, one.list == other.list ? "" : other.list->source + "'s ",
                   other.rule->text, other.ids.first, difference);
}

std::string hint_for(const std::string& name, RuleKind kind,
                     const std::vector<std::string>& known) {
  if (kind == RuleKind::Backends && name.find(':') != std::string::npos)
    return "; quote a condition's value if it holds a colon, and give a mode to torch.compile";
  return did_you_mean(name, known);
}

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

bool meets_a_clause(const Rule& rule, const GraphFacts& graph, const Catalog& catalog) {
  return std::ranges::any_of(rule.clauses, [&](const Clause& clause) {
    return (!clause.ids || (graph.id && clause.ids->contains(*graph.id))) &&
           std::ranges::all_of(clause.conditions, [&](const Condition& condition) {
             return holds(condition, graph, catalog);
           });
  });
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

void refuse_conflicts(const std::vector<const RuleList*>& lists) {
  std::map<std::string_view, std::vector<Claim>> by_key;
  for (const RuleList* list : lists) {
    for (const Rule& rule : list->rules) {
      for (const IdRange& ids : rule.ids.ranges()) {
        if (!rule.backends.empty()) by_key[""].push_back({ids, list, &rule, nullptr});
        for (const Setting& setting : rule.settings)
          by_key[setting.key].push_back({ids, list, &rule, &setting});
      }
    }
  }
  std::optional<Conflict> first;
  for (auto& [key, claims] : by_key) {
    const auto conflict = first_conflict(claims);
    if (conflict && (!first || conflict->second.ids.first < first->second.ids.first))
      first = conflict;
  }
  if (first) throw Error(describe(*first));
}

void refuse_too_many_settings(const std::vector<RuleList>& lists) {
  constexpr size_t kMost = 1'000'000;
  size_t ranges = 0;
  std::set<std::string_view> keys;
  for (const RuleList& list : lists) {
    for (const Rule& rule : list.rules) {
      ranges += rule.ids.ranges().size();
      for (const Setting& setting : rule.settings) keys.insert(setting.key);
    }
  }
  if (ranges * keys.size() > kMost)
    throw Error(formatted("the rules' {} ranges times their {} keys pass the limit of {}", ranges,
                          keys.size(), kMost));
}

std::vector<RuleWarning> unknown_names(const RuleList& list,
                                       const std::vector<std::string>& known) {
  constexpr std::array kNouns = {"backend", "Inductor setting", "Dynamo setting"};
  std::set<std::string_view> seen(known.begin(), known.end());
  std::vector<RuleWarning> warnings;
  const auto check = [&](const std::string& name, const Rule& rule) {
    if (!seen.insert(name).second) return;
    warnings.push_back(
        {Code::UnknownName, list.source, rule.text, rule.column,
         formatted("\"{}\" is no known {}{}", name, kNouns.at(static_cast<size_t>(list.kind)),
                   hint_for(name, list.kind, known))});
  };
  for (const Rule& rule : list.rules) {
    for (const std::string& name : rule.backends) check(name, rule);
    for (const Setting& setting : rule.settings) check(setting.key, rule);
  }
  return warnings;
}

std::vector<std::string> usual_backends() {
  return {"eager",
          "aot_eager",
          "inductor",
          "willrun",
          "willrun_static",
          "cudagraphs",
          "aot_eager_decomp_partition",
          "aot_eager_decomp_partition_crossref",
          "aot_eager_decomp_partition_with_mode",
          "aot_eager_default_partitioner",
          "aot_ts",
          "eager_debug",
          "eager_noexcept",
          "invoke_subgraph",
          "openxla",
          "openxla_eval",
          "pre_dispatch_eager",
          "ts",
          "tvm"};
}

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
  std::vector<Match> matches;
  for (const RuleList& list : lists_) {
    for (const Rule& rule : list.rules) {
      if (meets_a_clause(rule, graph, *catalog_)) matches.push_back({&list, &rule, true});
    }
    if (graph.id) add_id_matches(list, *graph.id, matches);
  }
  return combine(matches);
}

bool Router::selects(const Rule& rule, const GraphFacts& graph) const {
  return (graph.id && rule.ids.contains(*graph.id)) || meets_a_clause(rule, graph, *catalog_);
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
