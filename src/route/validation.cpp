#include "route/validation.h"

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
        {"unknown-name", list.source, rule.text, rule.column,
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

}  // namespace willrun
