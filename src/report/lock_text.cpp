#include "report/lock_text.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "report/fleet_text.h"

namespace willrun {
namespace {

/// A long list of a fleet's machines ends in their number.
std::string list_briefly(std::vector<std::string> names, const Page& page) {
  constexpr size_t kMostListed = 8;
  if (const size_t count = names.size(); count > kMostListed && !page.verbose()) {
    names.resize(kMostListed - 1);
    names.push_back(formatted("{} more", count - names.size()));
  }
  return list_in_words(names);
}

std::string name_of_place(const Regression& regression, const CheckReport& report) {
  const MachineGroup* group = find_first(report.groups, [&](const MachineGroup& each) {
    return report.machines[each.front()].name == regression.machine;
  });
  if (group == nullptr || !regression.device) return regression.machine;
  const Machine& machine = report.machines[group->front()];
  const Device& device = *regression.device;
  std::string gpu = device.name.empty() ? device.arch : device.name;
  if (machine.is_here()) return gpu;
  if (!machine.is_in_fleet) return machine.name;
  return formatted("{} ({})", gpu, describe_members(*group, report.machines, false));
}

std::string describe_loss(Verdict was, Verdict now) {
  if (was == Verdict::Fails) return "fails for a further reason on";
  if (now == Verdict::Fails) return was <= Verdict::Partial ? "no longer runs on" : "now fails on";
  if (now == Verdict::Jit) return "must now be compiled by the driver on";
  if (now == Verdict::Partial) return "now runs only in part on";
  return now == Verdict::Unknown ? "is no longer known to run on" : "no longer uses the GPU on";
}

std::string describe_bump(const Regression::Bump& bump) {
  if (bump.was.empty()) return formatted("{} {} is new", bump.name, bump.now);
  if (bump.now.empty()) return formatted("{} {} is gone", bump.name, bump.was);
  return formatted("{} went from {} to {}", bump.name, bump.was, bump.now);
}

/// Statements, each with the places that it holds for.
using Statements = std::vector<std::pair<std::string, std::vector<std::string>>>;

void add_place(Statements& statements, const std::string& statement, const std::string& place) {
  auto* same = find_first(statements, [&](const auto& each) { return each.first == statement; });
  add_unique((same != nullptr ? *same : statements.emplace_back(statement, 0)).second, place);
}

void write_regressions_of(Page& page, const std::string& path, const CheckReport& report,
                          std::span<const Result> results) {
  Statements losses;
  Statements drivers;
  std::vector<std::string> bumps;
  for (const Regression& each : report.regressions) {
    if (each.path != path) continue;
    const std::string place = name_of_place(each, report);
    if (each.is_worse) add_place(losses, describe_loss(each.was, each.now), place);
    if (!each.least_driver.empty()) {
      add_place(drivers,
                formatted("needs driver {}, was {}", each.least_driver, each.least_driver_was),
                place);
    }
    for (const Regression::Bump& bump : each.packages) add_unique(bumps, describe_bump(bump));
  }
  const bool is_unchanged = losses.empty() && drivers.empty();
  if (is_unchanged && contains(results, path, &Result::path)) return;
  page.gap();
  page.line({{formatted("{} since {}", path, report.since), Ink::Bold}});
  if (is_unchanged) page.labelled({"fine", Ink::Green}, "nothing is worse");
  for (const auto& [loss, places] : losses)
    page.labelled({"worse", Ink::Red}, formatted("{} {}", loss, list_briefly(places, page)));
  for (const auto& [floor, places] : drivers)
    page.labelled({"worse", Ink::Yellow},
                  formatted("{}, on {}", floor, list_briefly(places, page)));
  if (!bumps.empty()) page.labelled({"change", Ink::Dim}, list_briefly(bumps, page));
}

}  // namespace

void write_locks(Page& page, const CheckReport& report) {
  for (const PlannedInstall& planned : report.locks) {
    const HostInfo& host = planned.plan.host;
    const size_t count = planned.plan.packages.size();
    const bool is_alone =
        std::ranges::count(report.locks, planned.path, &PlannedInstall::path) == 1;
    std::string text =
        formatted("{}{} is judged for {} and Python {}", planned.path,
                  count > 0 ? formatted(" ({})", counted(count, "package")) : "",
                  describe_platform(host.platform), host.python.value_or(PythonAbi{}).text());
    if (!is_alone) text += ", on " + list_briefly(planned.machines, page);
    if (!planned.open_flags.empty())
      text += formatted("; {} can change that", list_in_words(planned.open_flags));
    page.line({{"lock", Ink::Bold}, {text}});
  }
}

void write_regressions(Page& page, const CheckReport& report, std::span<const Result> results) {
  if (report.since.empty()) return;
  std::vector<std::string> paths;
  for (const PlannedInstall& planned : report.locks) add_unique(paths, planned.path);
  for (const std::string& path : paths) write_regressions_of(page, path, report, results);
}

}  // namespace willrun
