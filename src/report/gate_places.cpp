#include "report/gate_places.h"

#include <map>

#include "report/fleet_text.h"

namespace willrun {

std::vector<ResultGroup> gate_places(Results path, const CheckReport& report) {
  std::map<std::string_view, const MachineGroup*> groups;
  for (const MachineGroup& group : report.groups) {
    const Machine& first = report.machines[group.front()];
    if (first.is_in_fleet) groups[first.name] = &group;
  }
  std::vector<ResultGroup> places = places_of(path, false);
  for (ResultGroup& place : places) {
    const std::string& machine = place.result().machine;
    if (const auto group = groups.find(machine); group != groups.end())
      place.name.replace(0, machine.size(),
                         describe_members(*group->second, report.machines, false));
  }
  return places;
}

}  // namespace willrun
