#include "report/fleet_text.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "model/node.h"
#include "report/node_affinity.h"

namespace willrun {
namespace {

std::string ranges_of(std::vector<std::string> numbers) {
  std::ranges::sort(numbers, {},
                    [](const std::string& number) { return std::pair(number.size(), number); });
  const auto follows = [](const std::string& number, const std::string& before) {
    return number == formatted("{:0{}}", parse_number(before).value_or(0) + 1, before.size());
  };
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && follows(numbers[last + 1], numbers[last])) ++last;
    ranges.push_back(first == last ? numbers[first]
                                   : formatted("{}-{}", numbers[first], numbers[last]));
  }
  return join(ranges, ",");
}

}  // namespace

std::string describe_kind(const Machine& machine) {
  std::vector<std::pair<std::string, size_t>> kinds;
  std::vector<std::string> drivers;
  for (const Device& device : machine.devices) {
    std::string kind = device.name.empty() || device.arch.empty()
                           ? device.name + device.arch
                           : formatted("{} ({})", device.name, device.arch);
    if (device.is_hidden()) kind += ", unusable";
    auto* same = find_first(kinds, [&](const auto& each) { return each.first == kind; });
    ++(same != nullptr ? *same : kinds.emplace_back(kind, 0)).second;
    add_unique(drivers, describe_driver(device));
  }
  std::vector<std::string> parts;
  parts.reserve(kinds.size());
  for (const auto& [kind, count] : kinds)
    parts.push_back(count > 1 ? formatted("{} x {}", count, kind) : kind);
  append(parts, drivers);
  std::erase(parts, "");
  const std::string& cpu = machine.host.platform.cpu;
  if (is_node(machine) && !parts.empty() && !cpu.empty() && cpu != "x86_64") parts.push_back(cpu);
  return parts.empty() ? "no GPU" : join(parts, ", ");
}

std::string describe_members(const MachineGroup& group, const std::vector<Machine>& machines,
                             bool is_whole) {
  constexpr size_t kMostParts = 12;
  constexpr size_t kLongestNumber = 18;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> by_stem;
  std::vector<std::string> parts;
  for (const size_t index : group) {
    std::string_view name = machines[index].name;
    if (machines[index].is_in_fleet && !is_node(machines[index]))
      name = base_name(name.substr(0, name.rfind('.')));
    const size_t end = name.find_last_of("0123456789") + 1;
    const size_t start = name.substr(0, end).find_last_not_of("0123456789") + 1;
    if (end == 0 || end - start > kLongestNumber) {
      parts.emplace_back(name);
    } else {
      by_stem[{std::string(name.substr(0, start)), std::string(name.substr(end))}].emplace_back(
          name.substr(start, end - start));
    }
  }
  for (const auto& [stem, numbers] : by_stem) {
    parts.push_back(
        stem.first +
        (numbers.size() == 1 ? numbers.front() : formatted("[{}]", ranges_of(numbers))) +
        stem.second);
  }
  if (!is_whole && parts.size() > kMostParts && is_node(machines[group.front()])) {
    parts.resize(kMostParts);
    parts.push_back(formatted("and more, {} in all, which -v lists", group.size()));
  }
  return join(parts, " ");
}

void write_cluster(Page& page, std::span<const Result> path, const CheckReport& report) {
  if (const std::vector<std::string> names = nodes_left_out(report); !names.empty()) {
    page.gap();
    page.line({{formatted("{} without a GPU {} left out{}", counted(names.size(), "node"),
                          names.size() == 1 ? "was" : "were",
                          page.verbose() ? ": " + join(names, " ") : ".")}});
  }
  const auto affinity = node_affinity(path, report);
  if (!affinity || !report.since.empty()) return;
  page.gap();
  page.line({{formatted("To keep it on the {} where it runs, add this to the pod's spec:",
                        counted(affinity->admitted, "node")),
              Ink::Bold}});
  // Only a line's last cell is wrapped, which YAML must not be.
  for (const std::string& line : affinity_yaml(*affinity)) page.line({{line}, {}});
}

}  // namespace willrun
