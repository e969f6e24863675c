#include "report/places.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {

std::vector<Results> by_path(Results results) {
  return runs_of(results,
                 [](const Result& first, const Result& other) { return first.path == other.path; });
}

std::vector<Results> by_machine(Results results) {
  return runs_of(results, [](const Result& a, const Result& b) {
    return a.path == b.path && a.machine == b.machine;
  });
}

bool same_answer(const Result& a, const Result& b) {
  return a.path == b.path && a.machine == b.machine && a.verdict() == b.verdict() &&
         are_alike(a.findings, b.findings) && a.device && b.device &&
         a.device->name == b.device->name && a.device->target == b.device->target;
}

std::string describe_devices(Results alike, bool is_a_group) {
  const Result& result = alike.front();
  if (!result.device && is_a_group) return "no GPU";
  if (!result.device) return result.machine == "here" ? "this machine" : result.machine;
  const Device& device = *result.device;
  std::string text = device.name.empty() ? device.target : device.name;
  const std::string detail = device.name.empty() ? device.generation : device.target;
  if (!detail.empty()) text += formatted(" ({})", detail);
  if (alike.size() > 1) text = formatted("{} x {}", alike.size(), text);
  const bool has_place = !device.pci.empty() && !is_a_group;
  if (has_place && alike.size() == 1) text += " at " + device.pci;
  if (has_place && result.machine != "here") text += " of " + result.machine;
  if (const std::string driver = describe_driver(device); !driver.empty())
    text += " with " + driver;
  return text;
}

bool is_beside_the_point(const Result& result, Results machine) {
  const auto is_for_other = [](const Result& each) {
    return each.verdict() == Verdict::Unused || has_finding(each, Code::WrongVendor) ||
           each.verdict() == Verdict::CpuOnly;
  };
  const auto is_card = [](const Result& each) {
    return each.device && each.device->integrated != true;
  };
  return is_for_other(result) && !is_card(result) && std::ranges::any_of(machine, is_card);
}

bool is_unremarkable(const Result& result) {
  const bool has_warning =
      !result.findings.empty() && result.findings.front().severity != Severity::Note;
  return (result.verdict() == Verdict::Runs || result.verdict() == Verdict::Unused) && !has_warning;
}

std::vector<ResultGroup> places_of(Results path, bool with_all) {
  std::vector<ResultGroup> places;
  for (const Results machine : by_machine(path)) {
    std::vector<Results> answers = runs_of(machine, same_answer);
    const auto is_noise = [&](Results alike) {
      return is_beside_the_point(alike.front(), machine);
    };
    const auto fails = [](Results alike) { return alike.front().verdict() >= Verdict::Fails; };
    const bool card_fails = std::ranges::any_of(
        answers, [&](Results alike) { return fails(alike) && !is_noise(alike); });
    std::erase_if(answers, [&](Results alike) {
      return !with_all && is_noise(alike) && (card_fails || !fails(alike));
    });
    for (const Results alike : answers) {
      const Result& result = alike.front();
      const bool needs_device = answers.size() > 1 && result.device;
      places.push_back({result.machine + (needs_device ? " " + result.device->id : ""), alike});
    }
  }
  return places;
}

std::string label_for(const PlaceSet& set, const std::vector<ResultGroup>& places) {
  std::vector<std::string> inside;
  std::vector<std::string> outside;
  for (size_t i = 0; i < places.size(); ++i)
    (contains(set, i) ? inside : outside).push_back(places[i].name);
  if (outside.empty()) return inside.size() == 1 ? inside.front() : "all";
  return 2 * outside.size() < inside.size() ? "all but " + join(outside, ",") : join(inside, ",");
}

}  // namespace willrun
