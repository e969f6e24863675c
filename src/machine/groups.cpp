#include "machine/groups.h"

#include <algorithm>
#include <unordered_map>

#include "base/format.h"
#include "base/text.h"
#include "model/node.h"

namespace willrun {
namespace {

template <typename Value>
int64_t or_unknown(const std::optional<Value>& value) {
  return value ? static_cast<int64_t>(*value) : -1;
}

/// The group prints a finding once, so its words must agree as well as its facts.
std::string likeness(const std::optional<Finding>& finding) {
  if (!finding) return "";
  return formatted("{}\t{}\t{}\t{}", code_id(finding->code), effect_id(finding->effect),
                   finding->subject, finding->message);
}

/// What its fixes depend on.
std::string likeness(const Driver& driver) {
  const IdleCompat idle = driver.idle_compat.value_or(IdleCompat{});
  std::string key = formatted("{}\t{}\t{}\t{}", driver.own_level.has_value(), idle.folder,
                              idle.level.text(), static_cast<int>(driver.home));
  for (const auto& [part, version] : driver.firmware) key += formatted("\t{}={}", part, version);
  return key;
}

/// All that a verdict or a fix can rest on, and all that is printed once for the whole group.
std::string likeness(const Machine& machine) {
  const HostInfo& host = machine.host;
  std::string key = formatted("{}\t{}\t{}\t{}\n", host.platform.os, host.platform.cpu,
                              or_unknown(host.wsl), machine.blind_spot);
  key += formatted("{}\t{}\t{}\t{}\n", host.libc ? host.libc->text() : "",
                   host.glibcxx.value_or(Version{}).text(), host.has_executable_stacks,
                   join(host.assumed, "\t"));
  for (const CpuFeature feature : host.cpu_lacks.list()) key.append(cpu_feature_id(feature)) += ' ';
  for (const Device& device : machine.devices) {
    const Driver& driver = device.driver;
    const Visibility& seen = device.visibility;
    key += formatted("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t", device.id, device.name, device.target,
                     or_unknown(device.integrated), driver.version,
                     driver.level.value_or(Version{}).text(), driver.level_is_floor,
                     likeness(device.doubt));
    key += formatted("{}\t{}\t", device.data_center, or_unknown(device.brand));
    key += formatted("{}\t{}\t{}\t{}\t", likeness(device.fault), device.jit.forced_by,
                     device.jit.disabled_by, likeness(driver));
    key += formatted("{}\t{}\t{}\t{}\t{}\t{}\t{}\n", static_cast<int>(seen.state), seen.arch,
                     seen.overridden_by, or_unknown(seen.index), or_unknown(seen.hip_position),
                     or_unknown(seen.override_node), likeness(seen.cause));
  }
  for (const Finding& finding : machine.findings) {
    if (finding.severity != Severity::Note) key += likeness(finding) + '\n';
  }
  return key;
}

}  // namespace

std::vector<MachineGroup> group_machines(const std::vector<Machine>& machines) {
  std::vector<MachineGroup> groups;
  std::unordered_map<std::string, size_t> by_likeness;
  // A control plane is no reason to fail, unless there is nothing else to judge.
  const bool has_others = !std::ranges::all_of(machines, is_node_without_gpu);
  for (size_t i = 0; i < machines.size(); ++i) {
    if (has_others && is_node_without_gpu(machines[i])) continue;
    const size_t group =
        machines[i].is_in_fleet
            ? by_likeness.try_emplace(likeness(machines[i]), groups.size()).first->second
            : groups.size();
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(i);
  }
  return groups;
}

}  // namespace willrun
