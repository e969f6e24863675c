#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "model/node.h"
#include "report/findings_text.h"
#include "report/text.h"

namespace willrun {
namespace {

std::string what_was_checked(const CheckReport& check) {
  std::vector<std::string> names;
  names.reserve(check.machines.size() + 1);
  for (const Machine& machine : check.machines) {
    if (!is_node(machine)) names.push_back(machine.is_here() ? "this machine" : machine.name);
  }
  if (names.size() < check.machines.size()) names.emplace_back("the cluster's nodes");
  if (!check.results.empty()) names.push_back(check.results.front().path);
  return list_in_words(names, "or");
}

/// A package's findings say nothing of the environment by themselves.
std::vector<Finding> with_their_places(std::vector<Finding> findings, const CheckReport& check) {
  for (Finding& finding : findings) {
    const Result* result = find_first(check.results, [&](const Result& each) {
      return contains(each.packages, finding.package, &PackageVerdict::name);
    });
    if (result == nullptr) continue;
    finding.message =
        formatted("in {} of {}, {}", finding.package, result->path, message_with_path(finding));
    finding.file.clear();
  }
  return findings;
}

void write_causes(Page& page, const Recognition& error, const CheckReport& check,
                  std::vector<Fix>& written) {
  if (!error.causes.empty()) {
    std::vector<Finding> causes = with_their_places(error.causes, check);
    for (Finding& cause : causes) {
      // So that its fix is shown.
      if (&cause == &causes.front() || cause.severity == Severity::Note)
        cause.severity = Severity::Error;
    }
    write_findings(page, {"cause", Ink::Red}, causes, &written);
    if (!causes.front().fixes.empty()) return;
  } else if (error.checked && error.case_id.empty()) {
    page.labelled({"unknown", Ink::Yellow},
                  formatted("willrun found no cause of it in {}", what_was_checked(check)));
  }
  write_fix(page, "try", error.advice);
}

/// The errors of which the same is to be said. Those that only follow from others come last.
std::vector<std::vector<const Recognition*>> group_errors(const std::vector<Recognition>& errors) {
  std::vector<std::vector<const Recognition*>> groups;
  for (const Recognition& error : errors) {
    auto* group = find_first(groups, [&](const std::vector<const Recognition*>& each) {
      const Recognition& first = *each.front();
      return first.meaning == error.meaning && first.advice == error.advice &&
             first.causes == error.causes;
    });
    (group != nullptr ? *group : groups.emplace_back()).push_back(&error);
  }
  std::ranges::stable_partition(groups,
                                [](const auto& each) { return !each.front()->only_follows(); });
  return groups;
}

/// One fault often gives several errors, and its causes are told once.
void write_errors(Page& page, const WhyReport& report, bool is_public, std::vector<Fix>& written) {
  std::vector<Finding> told;
  const auto is_told = [&](const Finding& each) { return contains(told, each); };
  const auto groups = group_errors(report.recognised);
  for (const auto& group : groups) {
    page.gap();
    for (const Recognition* each : group) {
      page.line({{formatted("line {}", each->line), Ink::Dim},
                 {is_public ? each->quote : each->excerpt, Ink::Bold}});
    }
    const Recognition& error = *group.front();
    page.labelled({"means"}, error.meaning);
    if (error.only_follows() && !groups.front().front()->only_follows()) {
      page.labelled({"cause", Ink::Red}, "most likely the error above");
    } else if (!error.causes.empty() && std::ranges::all_of(error.causes, is_told)) {
      page.labelled({"cause", Ink::Red}, "the same as above");
    } else {
      write_causes(page, error, report.check, written);
    }
    append(told, error.causes);
  }
}

void write_other_failures(Page& page, const WhyReport& report, std::vector<Fix>& written) {
  page.gap();
  if (!report.recognised.empty()) {
    page.line(
        {{"willrun also found this, which may be behind the error or may come next:", Ink::Bold}});
  } else if (report.has_log) {
    page.line({{"But it found this, which may be the cause:", Ink::Bold}});
  }
  write_findings(page, {}, with_their_places(report.other_failures, report.check), &written);
}

}  // namespace

std::string to_text(const WhyReport& report, const TextStyle& style) {
  Page page(style);
  std::vector<Fix> written;
  write_errors(page, report, style.is_public, written);
  const bool shows_others = !report.has_process && !report.other_failures.empty();
  if (report.has_log && report.recognised.empty()) {
    page.line({{"willrun recognises no error in this log."}});
    if (!report.has_process && !shows_others && report.check.results.empty()) {
      page.line(
          {{contains(report.check.findings, Code::TakenFromText, &Finding::code)
                ? "Ask for the output of willrun --format markdown on that machine."
                : "Run willrun by itself to check this machine and the active environment."}});
    }
    if (!report.has_process && !shows_others && !report.check.results.empty())
      page.line({{formatted("It found no failure in {} either.", what_was_checked(report.check))}});
  }
  if (shows_others) write_other_failures(page, report, written);
  for (const Finding& each : report.check.findings) {
    if (style.with_machines ||
        (each.code != Code::TakenFromText && each.code != Code::SeveralMachines))
      continue;
    page.gap();
    write_findings(page, {}, {each});
  }
  std::string text = std::move(page).text();
  if (!report.has_process && !style.with_machines) return text;
  TextStyle whole = style;
  whole.with_machines = true;
  CheckReport check = report.check;
  if (!report.has_process) check.results.clear();
  std::erase_if(check.findings, [&](const Finding& each) {
    return shows_others && contains(report.other_failures, each);
  });
  return text + (text.empty() ? "" : "\n") + to_text(check, whole);
}

}  // namespace willrun
