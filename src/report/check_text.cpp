#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "model/node.h"
#include "report/build_text.h"
#include "report/environment_text.h"
#include "report/findings_text.h"
#include "report/fleet_text.h"
#include "report/lock_text.h"
#include "report/package_table.h"
#include "report/places.h"
#include "report/shared_findings_text.h"
#include "report/text.h"

namespace willrun {
namespace {

const PythonInstall* environment_of(const Result& result, const CheckReport& report) {
  return find_first(report.environments,
                    [&](const PythonInstall& each) { return each.path == result.path; });
}

void write_result(Page& page, Results alike, const CheckReport& report) {
  const Result& result = alike.front();
  const bool is_a_group = std::ranges::any_of(report.machines, &Machine::is_in_fleet);
  page.gap();
  page.line({{formatted("{} on {}", result.path, describe_devices(alike, is_a_group)), Ink::Bold}});
  const PythonInstall* install = environment_of(result, report);
  if (install != nullptr && !(install->is_planned && result.packages.empty())) {
    write_environment(page, *install, result);
  } else {
    write_build(page, result);
  }
}

/// Paths down the side, unless the machines are too many to go across.
void write_matrix(Page& page, const std::vector<Results>& paths) {
  constexpr size_t kMostAcross = 16;
  std::vector<std::vector<Cell>> rows(1, {Cell{}});
  for (const Results machine : by_machine(paths.front()))
    rows[0].push_back({machine.front().machine, Ink::Bold});
  for (const Results path : paths) {
    auto& row = rows.emplace_back(1, Cell{path.front().path, Ink::Bold});
    for (const Results machine : by_machine(path))
      row.push_back(verdict_cell(worst_verdict(machine)));
  }
  if (rows[0].size() > std::max(kMostAcross + 1, rows.size())) {
    std::vector<std::vector<Cell>> turned(rows[0].size());
    for (const auto& row : rows) {
      for (size_t i = 0; i < row.size(); ++i) turned.at(i).push_back(row[i]);
    }
    rows = std::move(turned);
  }
  page.table(rows);
}

void write_survey_rows(std::vector<std::vector<Cell>>& rows, Results vendor) {
  const auto device = [](const Result& result) { return result.device.value_or(Device{}); };
  Cell name{std::string(vendor_name(device(vendor.front()).vendor)), Ink::Bold};
  const auto has_same_reason = [&](const Result& result) {
    return result.verdict() == vendor.front().verdict() &&
           are_alike(result.findings, vendor.front().findings);
  };
  if (!vendor.front().findings.empty() && std::ranges::all_of(vendor, has_same_reason)) {
    rows.push_back({name,
                    {"all"},
                    verdict_cell(vendor.front().verdict()),
                    {vendor.front().findings.front().message}});
    return;
  }

  std::vector<std::string> generations;
  for (const Result& result : vendor) add_unique(generations, device(result).generation);
  for (const std::string& generation : generations) {
    Cell label{generation};
    for (const Verdict verdict :
         {Verdict::Runs, Verdict::Jit, Verdict::Partial, Verdict::Unknown, Verdict::Fails}) {
      std::vector<std::string> targets;
      for (const Result& result : vendor) {
        if (device(result).generation == generation && result.verdict() == verdict)
          targets.push_back(result.machine);
      }
      if (targets.empty()) continue;
      rows.push_back({std::exchange(name, {}),
                      std::exchange(label, {}),
                      verdict_cell(verdict),
                      {join(targets, " ")}});
    }
  }
}

void write_survey(Page& page, Results results) {
  page.gap();
  page.line({{results.front().path, Ink::Bold}});
  std::vector<std::vector<Cell>> rows;
  const auto same_vendor = [](const Result& a, const Result& b) {
    return a.device && b.device && a.device->vendor == b.device->vendor;
  };
  for (const Results vendor : runs_of(results, same_vendor)) write_survey_rows(rows, vendor);
  page.table(rows, 2);

  // What stops it from loading does so on any GPU that it is for. The fix is the newest GPU's.
  std::vector<Finding> faults;
  for (size_t i = results.size(); i-- > 0;) {
    std::ranges::copy_if(
        results[i].findings, std::back_inserter(faults), [](const Finding& finding) {
          return finding.severity != Severity::Note && finding.is(Trait::AboutLoading);
        });
  }
  drop_repeats(faults);
  sort_by_severity(faults);
  write_findings(page, {}, faults);
}

void write_rocm(Page& page, const std::vector<RocmInstall>& installs) {
  for (const RocmInstall& install : installs) {
    const std::string state = install.lacks.empty()
                                  ? "has kernels for " + list_in_words(install.targets)
                                  : "is not usable: it lacks " + install.lacks;
    page.line({{"ROCm", Ink::Bold},
               {formatted("{} ({}{}) {}", install.folder,
                          install.version.empty() ? "" : install.version + ", ", install.found_by,
                          state)}});
  }
}

void write_settings(Page& page, const UsedSettings& settings) {
  if (settings.keys.empty()) return;
  std::vector<std::string> words;
  for (const auto& [name, values] : settings.keys) {
    words.push_back("--" + name);
    if (!values.empty()) words.push_back(join(values, ","));
  }
  page.line(
      {{"config", Ink::Bold},
       {formatted("{} adds {}; --no-config leaves it out", settings.file, join(words, " "))}});
}

void write_images(Page& page, const std::vector<ContainerImage>& images) {
  constexpr size_t kMostNamed = 4;
  for (const ContainerImage& image : images) {
    std::vector<std::string> traits = {image.os_name, image.platform.cpu};
    if (!image.layers.empty()) traits.push_back(counted(image.layers.size(), "layer"));
    std::erase(traits, "");
    std::vector<std::string> judged = image.judged;
    if (judged.size() > kMostNamed && !page.verbose()) {
      judged.resize(kMostNamed - 1);
      judged.push_back(formatted("{} more", image.judged.size() - judged.size()));
    }
    page.line(
        {{"image", Ink::Bold},
         {formatted("{}{}{}", image.path, traits.empty() ? "" : " (" + join(traits, ", ") + ")",
                    judged.empty() ? "" : " is judged by " + list_in_words(judged))}});
  }
}

/// One line for each different set of assumptions, with its machines unless it holds for all.
void write_assumptions(Page& page, const CheckReport& report) {
  std::map<std::vector<std::string>, std::vector<std::string>> machines;
  for (const MachineGroup& group : report.groups) {
    const Machine& machine = report.machines[group.front()];
    machines[machine.host.assumed].push_back(machine.name +
                                             (group.size() > 1 ? " and those like it" : ""));
  }
  for (const auto& [assumed, names] : machines) {
    if (assumed.empty()) continue;
    page.line(
        {{"assumed", Ink::Bold},
         {join(assumed, "; ") + (machines.size() > 1 ? ", for " + list_in_words(names) : "")}});
  }
}

/// `is_summed_up`: a table has given the verdicts, so only what needs explaining follows.
void write_results(Page& page, Results machine, const CheckReport& report, bool is_summed_up) {
  for (const Results alike : runs_of(machine, same_answer)) {
    const Result& result = alike.front();
    const bool is_noise =
        (is_summed_up && is_unremarkable(result)) ||
        (environment_of(result, report) != nullptr && is_beside_the_point(result, machine));
    if (page.verbose() || !is_noise) write_result(page, alike, report);
  }
}

/// A line for each group of machines, the worst first; then the reasons, with the members.
void write_fleet(Page& page, Results path, const CheckReport& report) {
  std::map<std::string_view, const MachineGroup*> groups;
  for (const MachineGroup& group : report.groups)
    groups[report.machines[group.front()].name] = &group;
  std::vector<Results> answers = by_machine(path);
  std::ranges::stable_sort(answers, std::greater{}, worst_verdict);
  const std::string_view noun = std::ranges::all_of(report.machines, is_node) ? "node" : "machine";
  size_t judged = 0;
  std::vector<std::vector<Cell>> rows;
  for (const Results answer : answers) {
    const MachineGroup& group = *groups.at(answer.front().machine);
    judged += group.size();
    rows.push_back({verdict_cell(worst_verdict(answer)),
                    {counted(group.size(), noun)},
                    {describe_kind(report.machines[group.front()])}});
  }
  page.gap();
  page.line({{formatted("{} on {} in {}", path.front().path, counted(judged, noun),
                        counted(answers.size(), "group")),
              Ink::Bold}});
  page.table(rows, 2);
  for (const Results answer : answers) {
    if (!page.verbose() && std::ranges::all_of(answer, is_unremarkable)) continue;
    write_results(page, answer, report, true);
    page.labelled({"on", Ink::Bold}, describe_members(*groups.at(answer.front().machine),
                                                      report.machines, page.verbose()));
  }
  write_cluster(page, path, report);
}

void write_several_machines(Page& page, const std::vector<Results>& paths,
                            const CheckReport& report) {
  // An environment's own table starts with its verdicts.
  if (paths.size() > 1 || environment_of(paths.front().front(), report) == nullptr)
    write_matrix(page, paths);
  for (const Results path : paths) {
    if (const PythonInstall* install = environment_of(path.front(), report)) {
      const std::vector<ResultGroup> places = places_of(path, page.verbose());
      page.gap();
      write_package_table(page, *install, places);
      write_shared_findings(page, places);
    } else {
      write_build_by_places(page, path);
    }
  }
}

void write_verdicts(Page& page, const CheckReport& report) {
  const std::vector<Results> paths = by_path(report.results);
  page.gap();
  if (report.survey) {
    page.line({{"This machine has no GPU, so here is the verdict for each generation."}});
    for (const Results path : paths) write_survey(page, path);
    page.gap();
    page.line(
        {{"For the reason and the fix, name a GPU: --on \"RTX 4090\", --on sm_61, --on gfx1100"}});
    return;
  }

  if (std::ranges::any_of(report.machines, &Machine::is_in_fleet)) {
    for (const Results path : paths) write_fleet(page, path, report);
    return;
  }
  if (by_machine(paths.front()).size() > 1) {
    write_several_machines(page, paths, report);
    return;
  }
  for (const Results machine : by_machine(report.results))
    write_results(page, machine, report, false);
}

}  // namespace

void write_opening(Page& page, const CheckReport& report, Results results) {
  write_settings(page, report.settings);
  write_images(page, report.images);
  write_locks(page, report);
  write_assumptions(page, report);
  if (!report.findings.empty()) page.gap();
  for (const Finding& finding : report.findings) write_findings(page, {}, {finding});
  write_regressions(page, report, results);
}

std::string fleet_section(Results path, const CheckReport& report, const TextStyle& style) {
  Page page(style);
  write_fleet(page, path, report);
  return std::move(page).text();
}

std::string to_text(const CheckReport& report, const TextStyle& style) {
  Page page(style);
  if (style.with_machines) {
    for (const MachineGroup& group : report.groups)
      write_machine_briefly(page, report.machines[group.front()]);
  }
  if (style.with_machines || style.verbose) write_rocm(page, report.rocm);
  write_opening(page, report, report.results);
  // A survey's table of only what got worse would say the same again.
  const bool is_told = report.survey && !report.regressions.empty();
  if (!report.results.empty() && !is_told) write_verdicts(page, report);
  // What Inductor needs can wait until the environment runs at all.
  if (style.verbose || worst_verdict(report.results) != Verdict::Fails)
    write_compile_readiness(page, report.compile);
  return std::move(page).text();
}

}  // namespace willrun
