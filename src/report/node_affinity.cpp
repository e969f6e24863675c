// Says in Kubernetes' terms on which nodes a path runs. An affinity outlives the list that it was
// made from, so it should rest on the labels that are the cause, and on the broadest of them.
//
// Labels are tried from the most general down. One is taken if it tells apart some pair of nodes,
// one admitted and one refused, that those before it did not. Then any that the later ones made
// needless is dropped again. Nodes that agree in all the chosen labels form a class, and a class of
// admitted nodes is a term. Only a class that holds both sorts needs names.

#include "report/node_affinity.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"
#include "model/node.h"
#include "report/places.h"

namespace willrun {
namespace {

struct JudgedNode {
  const Machine* machine;
  bool is_admitted;
};

/// Keys that mean something only together, as a minor version does with its major.
using LabelKeys = std::vector<std::string>;
using NodeClass = std::vector<JudgedNode>;

std::string own_label(std::string_view name) { return formatted("{}{}", kOwnLabelPrefix, name); }

std::vector<LabelKeys> gpu_label_keys() {
  return {{own_label("gpu.vendor")},
          {own_label("gpu.family")},
          {own_label("gpu.arch")},
          {"nvidia.com/gpu.family"},
          {"nvidia.com/gpu.compute.major"},
          {"nvidia.com/gpu.compute.major", "nvidia.com/gpu.compute.minor"},
          {"amd.com/gpu.device-id"},
          {"beta.amd.com/gpu.device-id"},
          {"amd.com/gpu.product-name"},
          {"gpu.intel.com/product"}};
}

std::vector<LabelKeys> driver_label_keys() {
  return {{own_label("cuda.runtime-version.full")},
          {own_label("rocm.runtime-version.full")},
          {"nvidia.com/cuda.driver-version.major"},
          {"nvidia.com/cuda.driver.major"}};
}

std::vector<LabelKeys> narrow_label_keys() {
  return {{"feature.node.kubernetes.io/cpu-cpuid.AVX2"},
          {"feature.node.kubernetes.io/cpu-cpuid.AVX512F"},
          {own_label("host.libc")},
          {own_label("gpu.product")},
          {"nvidia.com/gpu.product"},
          {"cloud.google.com/gke-accelerator"},
          {"karpenter.k8s.aws/instance-gpu-name"},
          {"eks.amazonaws.com/instance-gpu-name"},
          {own_label("cuda.driver-version.full")},
          {"nvidia.com/cuda.driver-version.full"},
          {"nvidia.com/cuda.driver.major", "nvidia.com/cuda.driver.minor"},
          {"node.kubernetes.io/instance-type"}};
}

/// Any other label, such as a pool's: those about hardware first, and then those with the fewest
/// values. Some merely name a node or a moment.
std::vector<LabelKeys> other_label_keys(const NodeClass& nodes) {
  constexpr size_t kMostKeys = 256;
  std::map<std::string_view, std::set<std::string_view>> values;
  for (const JudgedNode& node : nodes) {
    for (const auto& [key, value] : node.machine->labels) values[key].insert(value);
  }
  std::vector<std::tuple<bool, size_t, std::string_view>> ranked;
  for (const auto& [key, its_values] : values) {
    if (key == kNodeNameField || key.ends_with("/hostname") || key.ends_with("timestamp")) continue;
    const bool is_of_hardware = key.starts_with(kOwnLabelPrefix) || matches_pattern(key, "*gpu*") ||
                                matches_pattern(key, "*/pci-*") ||
                                matches_pattern(key, "*/cpu-cpuid.*");
    ranked.emplace_back(!is_of_hardware, its_values.size(), key);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kMostKeys));
  std::vector<LabelKeys> keys;
  keys.reserve(ranked.size());
  for (const auto& each : ranked) keys.push_back({std::string(std::get<2>(each))});
  return keys;
}

/// What the findings blame comes first, lest another label separate the nodes by chance.
std::vector<LabelKeys> candidate_keys(Results path, const NodeClass& nodes) {
  bool blames_driver = false;
  bool blames_platform = false;
  for (const Result& result : path) {
    for (const Finding& finding : result.findings) {
      if (finding.effect <= Effect::Jit) continue;
      blames_driver =
          blames_driver || finding.is(Trait::AboutDriver) || finding.code == Code::RefusedAtStart;
      blames_platform = blames_platform || finding.code == Code::WrongPlatform;
    }
  }
  const std::vector<LabelKeys> platform = {{"kubernetes.io/arch"}, {"kubernetes.io/os"}};
  std::vector<LabelKeys> keys;
  if (blames_platform) append(keys, platform);
  if (blames_driver) append(keys, driver_label_keys());
  append(keys, gpu_label_keys());
  if (!blames_driver) append(keys, driver_label_keys());
  if (!blames_platform) append(keys, platform);
  append(keys, narrow_label_keys());
  append(keys, other_label_keys(nodes));
  return keys;
}

NodeTerm term_of(const Machine& node, const LabelKeys& keys) {
  NodeTerm term;
  for (const std::string& key : keys) {
    const auto found = node.labels.find(key);
    term.push_back(found == node.labels.end() ? NodeRequirement{key, "DoesNotExist"}
                                              : NodeRequirement{key, "In", {found->second}});
  }
  return term;
}

std::map<NodeTerm, NodeClass> classes_of(const NodeClass& nodes, const LabelKeys& keys) {
  std::map<NodeTerm, NodeClass> classes;
  for (const JudgedNode& node : nodes) classes[term_of(*node.machine, keys)].push_back(node);
  return classes;
}

size_t count_admitted(const NodeClass& nodes) {
  return static_cast<size_t>(std::ranges::count(nodes, true, &JudgedNode::is_admitted));
}

/// The classes that still hold both sorts of node.
struct MixedClasses {
  std::vector<NodeClass> classes;
  uint64_t pairs = 0;  // of an admitted and a refused node in one class

  void add(NodeClass nodes) {
    const uint64_t admitted = count_admitted(nodes);
    if (admitted == 0 || admitted == nodes.size()) return;
    pairs += admitted * (nodes.size() - admitted);
    classes.push_back(std::move(nodes));
  }

  [[nodiscard]] MixedClasses split_by(const LabelKeys& keys) const {
    MixedClasses finer;
    for (const NodeClass& nodes : classes) {
      for (auto& [term, part] : classes_of(nodes, keys)) finer.add(std::move(part));
    }
    return finer;
  }
};

LabelKeys all_keys_of(const std::vector<LabelKeys>& chosen) {
  LabelKeys keys;
  for (const LabelKeys& each : chosen) append(keys, each);
  drop_duplicates(keys);
  return keys;
}

LabelKeys choose_keys(const NodeClass& nodes, const std::vector<LabelKeys>& candidates) {
  constexpr size_t kMostChosen = 24;
  MixedClasses whole;
  whole.add(nodes);
  MixedClasses left = whole;
  std::vector<LabelKeys> chosen;
  for (const LabelKeys& keys : candidates) {
    if (left.pairs == 0 || chosen.size() == kMostChosen) break;
    MixedClasses finer = left.split_by(keys);
    if (finer.pairs == left.pairs) continue;
    left = std::move(finer);
    chosen.push_back(keys);
  }
  for (size_t i = chosen.size(); i-- > 0;) {
    std::vector<LabelKeys> fewer = chosen;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    if (whole.split_by(all_keys_of(fewer)).pairs == left.pairs) chosen = std::move(fewer);
  }
  return all_keys_of(chosen);
}

/// That an AMD node lacks NVIDIA's labels need not be said, unless it keeps a refused class out.
NodeTerm without_needless_absences(const NodeTerm& term, const std::vector<NodeTerm>& refused) {
  std::vector<bool> is_needed(term.size());
  for (size_t i = 0; i < term.size(); ++i) is_needed[i] = !term[i].values.empty();
  for (const NodeTerm& other : refused) {
    size_t difference = term.size();
    bool is_kept_out = false;
    for (size_t i = term.size(); i-- > 0 && !is_kept_out;) {
      if (term[i].values == other[i].values) continue;
      difference = i;
      is_kept_out = is_needed[i];
    }
    if (difference < term.size()) is_needed[difference] = true;
  }
  NodeTerm needed;
  for (size_t i = 0; i < term.size(); ++i) {
    if (is_needed[i]) needed.push_back(term[i]);
  }
  return needed;
}

/// Joins terms that differ in one label's value alone, so no unseen combination is let in.
void join_terms(std::vector<NodeTerm>& terms, const std::string& key) {
  std::map<NodeTerm, std::set<std::string>> values;
  for (NodeTerm& term : terms) {
    std::vector<std::string> its_values;
    if (auto* found = find_first(term, [&](const auto& each) { return each.key == key; }))
      its_values = std::exchange(found->values, {});
    values[term].insert(its_values.begin(), its_values.end());
  }
  terms.clear();
  for (const auto& [term, its_values] : values) {
    for (NodeRequirement& each : terms.emplace_back(term)) {
      if (each.key == key) each.values.assign(its_values.begin(), its_values.end());
    }
  }
}

std::vector<NodeTerm> terms_for(const NodeClass& nodes, const LabelKeys& keys) {
  const std::map<NodeTerm, NodeClass> classes = classes_of(nodes, keys);
  std::vector<NodeTerm> refused;
  for (const auto& [term, members] : classes) {
    if (count_admitted(members) < members.size()) refused.push_back(term);
  }
  std::vector<NodeTerm> terms;
  std::vector<NodeTerm> by_name;
  for (const auto& [term, members] : classes) {
    const size_t admitted = count_admitted(members);
    const bool names_admitted = 2 * admitted <= members.size();
    if (!names_admitted) terms.push_back(without_needless_absences(term, refused));
    // Kubernetes allows a field's requirement only one value.
    for (const JudgedNode& node : members) {
      if (names_admitted && node.is_admitted)
        by_name.push_back({{kNodeNameField, "In", {node.machine->name}}});
      if (!names_admitted && !node.is_admitted)
        terms.back().push_back({kNodeNameField, "NotIn", {node.machine->name}});
    }
  }
  for (size_t i = keys.size(); i-- > 0;) join_terms(terms, keys[i]);
  append(terms, std::move(by_name));
  return terms;
}

/// Always in quotes, since YAML would take 9, true or 1e3 for something else.
std::string yaml_string(std::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    const Character character = first_character(text);
    const bool is_plain = character.code >= ' ' && character.code <= '~' && character.code != '"' &&
                          character.code != '\\';
    result += is_plain ? std::string(1, text.front()) : formatted("\\U{:08x}", character.code);
    text.remove_prefix(std::max<size_t>(character.length, 1));
  }
  return result + '"';
}

}  // namespace

std::optional<NodeAffinity> node_affinity(Results path, const CheckReport& report) {
  std::map<std::string_view, Verdict> verdicts;
  for (const Results machine : by_machine(path))
    verdicts[machine.front().machine] = worst_verdict(machine);
  NodeClass nodes;
  for (const MachineGroup& group : report.groups) {
    const auto found = verdicts.find(report.machines[group.front()].name);
    for (const size_t index : group) {
      if (is_node(report.machines[index]))
        nodes.push_back(
            {&report.machines[index], found != verdicts.end() && found->second <= Verdict::Jit});
    }
  }
  const size_t admitted = count_admitted(nodes);
  if (admitted == 0 || admitted == nodes.size()) return std::nullopt;
  for (const Machine& machine : report.machines) {
    if (is_node_without_gpu(machine)) nodes.push_back({&machine, false});
  }
  return NodeAffinity{path.front().path, admitted,
                      terms_for(nodes, choose_keys(nodes, candidate_keys(path, nodes)))};
}

std::vector<std::string> affinity_yaml(const NodeAffinity& affinity) {
  std::vector<std::string> lines = {
      "affinity:", "  nodeAffinity:", "    requiredDuringSchedulingIgnoredDuringExecution:",
      "      nodeSelectorTerms:"};
  for (const NodeTerm& term : affinity.terms) {
    std::string_view open_list;
    for (const NodeRequirement& each : term) {
      const std::string_view list = each.key == kNodeNameField ? "matchFields" : "matchExpressions";
      if (list != open_list)
        lines.push_back(formatted("      {} {}:", open_list.empty() ? '-' : ' ', list));
      open_list = list;
      lines.push_back("        - key: " + yaml_string(each.key));
      lines.push_back("          operator: " + each.operation);
      std::vector<std::string> values = each.values;
      std::ranges::transform(values, values.begin(), yaml_string);
      if (!values.empty()) lines.push_back(formatted("          values: [{}]", join(values, ", ")));
    }
  }
  return lines;
}

}  // namespace willrun
