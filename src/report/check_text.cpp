#include <algorithm>
#include <map>
#include <span>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "report/environment_text.h"
#include "report/findings_text.h"
#include "report/fleet_text.h"
#include "report/text.h"

namespace willrun {
namespace {

using Results = std::span<const Result>;

/// The runs of neighbours that `alike` joins.
template <typename Alike>
std::vector<Results> runs_of(Results results, Alike alike) {
  std::vector<Results> runs;
  while (!results.empty()) {
    size_t length = 1;
    while (length < results.size() && alike(results.front(), results[length])) ++length;
    runs.push_back(results.first(length));
    results = results.subspan(length);
  }
  return runs;
}

std::vector<Results> by_path(Results results) {
  return runs_of(results,
                 [](const Result& first, const Result& other) { return first.path == other.path; });
}

std::vector<Results> by_machine(Results results) {
  return runs_of(results, [](const Result& a, const Result& b) {
    return a.path == b.path && a.machine == b.machine;
  });
}

/// Devices of one machine that are alike and get the same answer are shown once.
bool same_answer(const Result& a, const Result& b) {
  return a.path == b.path && a.machine == b.machine && a.verdict == b.verdict &&
         a.findings == b.findings && a.device && b.device && a.device->name == b.device->name &&
         a.device->target == b.device->target;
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

const PythonInstall* environment_of(const Result& result, const CheckReport& report) {
  return find_first(report.environments,
                    [&](const PythonInstall& each) { return each.path == result.path; });
}

void write_result(Page& page, Results alike, const CheckReport& report) {
  const Result& result = alike.front();
  const bool is_a_group = std::ranges::any_of(report.machines, &Machine::is_in_fleet);
  page.gap();
  if (const PythonInstall* install = environment_of(result, report)) {
    page.line(
        {{formatted("{} on {}", result.path, describe_devices(alike, is_a_group)), Ink::Bold}});
    page.line({{describe_environment(*install, result), Ink::Dim}}, 2);
    write_packages(page, result);
    return;
  }
  page.line({{formatted("{} on {}", result.path, describe_devices(alike, is_a_group)), Ink::Bold}});
  const bool native =
      result.verdict == Verdict::Runs &&
      (result.findings.empty() || result.findings.front().severity == Severity::Note);
  if (native) page.labelled(verdict_cell(result.verdict), "it has native code for this GPU");
  std::vector<Finding> findings = result.findings;
  // The headline of a JIT verdict is the note that explains it.
  std::ranges::stable_partition(findings, [](const Finding& finding) {
    return finding.severity != Severity::Note || finding.code == "compiled-at-run-time";
  });
  write_findings(page, native ? Cell{} : verdict_cell(result.verdict), findings);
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
    return result.verdict == vendor.front().verdict && result.findings == vendor.front().findings;
  };
  if (!vendor.front().findings.empty() && std::ranges::all_of(vendor, has_same_reason)) {
    rows.push_back({name,
                    {"all"},
                    verdict_cell(vendor.front().verdict),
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
        if (device(result).generation == generation && result.verdict == verdict)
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

  // What stops it from loading does so on any GPU that it is for.
  std::vector<Finding> faults;
  for (const Result& result : results) {
    std::ranges::copy_if(result.findings, std::back_inserter(faults), [](const Finding& finding) {
      return finding.severity != Severity::Note && is_about_loading(finding);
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

/// The other vendor's iGPU fails too when the card does, which would only bury the reason.
bool is_beside_the_point(const Result& result, Results machine) {
  const auto is_for_other = [](const Result& each) {
    return each.verdict == Verdict::Unused || has_finding(each, "wrong-vendor") ||
           each.verdict == Verdict::CpuOnly;
  };
  const auto is_card = [](const Result& each) {
    return each.device && each.device->integrated != true;
  };
  return is_for_other(result) && !is_card(result) && std::ranges::any_of(machine, is_card);
}

bool is_unremarkable(const Result& result) {
  const bool has_warning =
      !result.findings.empty() && result.findings.front().severity != Severity::Note;
  return (result.verdict == Verdict::Runs || result.verdict == Verdict::Unused) && !has_warning;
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
  std::vector<std::vector<Cell>> rows;
  for (const Results answer : answers) {
    const MachineGroup& group = *groups.at(answer.front().machine);
    rows.push_back({verdict_cell(worst_verdict(answer)),
                    {counted(group.size(), "machine")},
                    {describe_kind(report.machines[group.front()])}});
  }
  page.gap();
  page.line(
      {{formatted("{} on {} in {}", path.front().path, counted(report.machines.size(), "machine"),
                  counted(answers.size(), "group")),
        Ink::Bold}});
  page.table(rows, 2);
  for (const Results answer : answers) {
    if (!page.verbose() && std::ranges::all_of(answer, is_unremarkable)) continue;
    write_results(page, answer, report, true);
    page.labelled({"on", Ink::Bold},
                  describe_members(*groups.at(answer.front().machine), report.machines));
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
  const bool matrix = by_machine(paths.front()).size() > 1;
  if (matrix) write_matrix(page, paths);
  for (const Results machine : by_machine(report.results))
    write_results(page, machine, report, matrix);
}

}  // namespace

std::string to_text(const CheckReport& report, const TextStyle& style) {
  Page page(style);
  if (style.with_machines) {
    for (const MachineGroup& group : report.groups)
      write_machine_briefly(page, report.machines[group.front()]);
  }
  if (style.with_machines || style.verbose) write_rocm(page, report.rocm);
  if (!report.findings.empty()) page.gap();
  for (const Finding& finding : report.findings) write_findings(page, {}, {finding});
  if (!report.results.empty()) write_verdicts(page, report);
  // What Inductor needs can wait until the environment runs at all.
  if (style.verbose || worst_verdict(report.results) != Verdict::Fails)
    write_compile_readiness(page, report.compile);
  return std::move(page).text();
}

}  // namespace willrun
