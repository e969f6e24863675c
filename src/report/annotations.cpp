#include "report/annotations.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"
#include "report/gate_places.h"
#include "report/packages_text.h"
#include "report/shared_findings_text.h"

namespace willrun {
namespace {

/// The findings that keep a result from passing. A CPU build has none with an effect.
std::vector<Finding> reasons_of(const Result& result, const GateWeight& weigh) {
  std::vector<Finding> reasons;
  if (weigh(result.verdict()) == Severity::Note) return reasons;
  std::ranges::copy_if(result.findings, std::back_inserter(reasons), [&](const Finding& finding) {
    return weigh(fold(std::span(&finding, 1))) != Severity::Note;
  });
  if (reasons.empty() && !result.findings.empty()) reasons = {result.findings.front()};
  return reasons;
}

/// `own` has a result for each place, with only the reasons that are this package's.
Annotation annotate_package(const std::string& package, const std::vector<Result>& own,
                            std::vector<ResultGroup> places, const GateWeight& weigh) {
  Annotation annotation;
  std::string subject = package.empty() ? own.front().path : package;
  std::map<Verdict, std::vector<std::string>> names;
  for (size_t i = 0; i < places.size(); ++i) {
    if (const PackageVerdict* listed = package_named(package, places[i].result()))
      subject = title_of(*listed);
    places[i].alike = Results(&own[i], 1);
    if (own[i].findings.empty()) continue;
    names[own[i].verdict()].push_back(places[i].name);
    if (const auto& origin = own[i].findings.front().origin; origin && annotation.line == 0) {
      annotation.file = origin->file;
      annotation.line = origin->line;
    }
  }
  const auto& [worst, where] = *names.rbegin();
  annotation.severity = std::min(weigh(worst), Severity::Warning);
  annotation.title = formatted("{}: {} on {}", subject, verdict_id(worst), list_in_words(where));
  Page page(kGateStyle);
  write_shared_findings(page, places);
  annotation.text = std::move(page).text();
  return annotation;
}

size_t line_of_bump(const Regression& regression, const CheckReport& report) {
  for (const Regression::Bump& bump : regression.packages) {
    for (const PlannedInstall& planned : report.locks) {
      const LockedPackage* package = find_first(
          planned.plan.packages,
          [&](const LockedPackage& each) { return each.name == bump.name && each.line != 0; });
      if (package != nullptr && contains(planned.machines, regression.machine))
        return package->line;
    }
  }
  return 0;
}

/// As the runner reads a command: `special` are the characters that would end this part of it.
std::string escaped_for_runner(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (contains(special, c)) {
      escaped += formatted("%{:02X}", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string workflow_command(const Annotation& annotation) {
  const auto property = [](std::string_view text) {
    return escaped_for_runner(printable(text), "%:,");
  };
  std::string place;
  if (!annotation.file.empty()) place = formatted("file={},", property(annotation.file));
  if (!place.empty() && annotation.line != 0) place += formatted("line={},", annotation.line);
  std::string_view text = annotation.text;
  consume_suffix(text, "\n");
  return formatted("::{} {}title={}::{}\n", severity_id(annotation.severity), place,
                   property(annotation.title), escaped_for_runner(text, "%\r\n"));
}

}  // namespace

std::vector<Annotation> annotate_results(Results path, const CheckReport& report,
                                         const GateWeight& weigh) {
  const std::vector<ResultGroup> places = gate_places(path, report);
  const std::string& name = path.front().path;
  std::vector<std::string> packages;
  std::map<std::string, std::vector<Result>> by_package;
  for (size_t i = 0; i < places.size(); ++i) {
    const Result& result = places[i].result();
    for (Finding& reason : reasons_of(result, weigh)) {
      add_unique(packages, reason.package);
      std::vector<Result>& own = by_package[reason.package];
      own.resize(places.size(), {.path = name});
      own[i].device = result.device;
      own[i].role = result.role;
      own[i].findings.push_back(std::move(reason));
    }
  }
  std::vector<Annotation> annotations;
  for (const std::string& package : packages) {
    Annotation& added =
        annotations.emplace_back(annotate_package(package, by_package[package], places, weigh));
    if (added.file.empty() && contains(report.locks, name, &PlannedInstall::path))
      added.file = name;
  }
  return annotations;
}

std::vector<Annotation> annotate_rest(const CheckReport& report, bool is_strict) {
  std::vector<Annotation> annotations;
  annotations.reserve(report.errors.size());
  for (const PathError& error : report.errors)
    annotations.push_back(
        {.title = error.path + " cannot be checked", .text = printable(error.cause)});
  if (report.is_only_a_survey()) {
    annotations.push_back({.severity = Severity::Warning,
                           .title = "No machine was named",
                           .text = std::string(kSurveyIsNoGate)});
  }
  std::vector<std::string> told;
  for (const Regression& each : report.regressions) {
    if (each.is_worse || each.least_driver.empty() || contains(told, each.least_driver)) continue;
    told.push_back(each.least_driver);
    annotations.push_back(
        {is_strict ? Severity::Error : Severity::Warning, each.path, line_of_bump(each, report),
         each.path + " needs a newer driver",
         printable(formatted("It needs driver {}, and {} was enough for {}", each.least_driver,
                             each.least_driver_was, report.since))});
  }
  return annotations;
}

std::string workflow_commands(const std::vector<Annotation>& annotations) {
  constexpr size_t kMostOfOneKind = 10;  // in one step
  std::map<Severity, size_t> counts;
  std::string commands;
  size_t left_out = 0;
  for (const Annotation& annotation : annotations) {
    if (++counts[annotation.severity] <= kMostOfOneKind) {
      commands += workflow_command(annotation);
    } else {
      ++left_out;
    }
  }
  if (left_out > 0)
    commands +=
        formatted("::notice title=willrun::The log has {}\n", counted(left_out, "more problem"));
  return commands;
}

}  // namespace willrun
