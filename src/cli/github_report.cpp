#include "cli/github_report.h"

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "cli/console.h"
#include "host/files.h"
#include "host/process.h"

namespace willrun::cli {
namespace {

/// GitHub finds a file by its path from the checkout's root. Empty for what is no file of that.
std::string path_in_checkout(const std::string& file) {
  if (file.empty() || !host::exists(file)) return "";
  const std::string workspace = host::variable_text("GITHUB_WORKSPACE");
  const std::string root = host::real_path(workspace.empty() ? "." : workspace);
  const std::string path = host::real_path(file);
  return is_inside(path, root) ? relative_path(path, root) : "";
}

std::string_view outcome_in_words(Exit exit, const CheckReport& report) {
  if (exit == Exit::Fine) return report.is_only_a_survey() ? "only a survey" : "passed";
  if (exit == Exit::Undecided) return "undecided";
  return exit == Exit::Fails ? "failed" : "could not read everything";
}

}  // namespace

GitHubReport::GitHubReport(bool is_wanted, ExitRules rules)
    : is_active_(is_wanted && host::variable_text("GITHUB_ACTIONS") == "true" &&
                 host::variable_text("WILLRUN_NO_GITHUB").empty()),
      rules_(rules) {}

void GitHubReport::add(Results results, const CheckReport& report) {
  if (!is_active_) return;
  const auto weigh = [this](Verdict verdict) {
    const Exit exit = exit_for(verdict, rules_);
    if (exit == Exit::Fine) return Severity::Note;
    return exit == Exit::Undecided ? Severity::Warning : Severity::Error;
  };
  for (const Results path : by_path(results)) {
    summary_.add(path, report);
    if (!report.is_only_a_survey()) append(annotations_, annotate_results(path, report, weigh));
  }
}

void GitHubReport::finish(const CheckReport& report, Exit exit) {
  if (!is_active_) return;
  append(annotations_, annotate_rest(report, rules_.strict));
  for (Annotation& each : annotations_) each.file = path_in_checkout(each.file);
  // The runner takes commands from both streams, and stdout may be JSON.
  print_aside(workflow_commands(annotations_));

  const std::string path = host::variable_text("GITHUB_STEP_SUMMARY");
  if (path.empty()) return;
  // GitHub drops all of a step's summary once it reaches 1 MiB.
  constexpr uint64_t kLargestSummary = 1'000'000;
  const uint64_t used =
      std::min(host::find_status(path).value_or(FileStatus{}).size, kLargestSummary);
  try {
    host::append_to_file(
        path, summary_.text(report, outcome_in_words(exit, report), kLargestSummary - used));
  } catch (const Error& error) {
    print_error(formatted("GITHUB_STEP_SUMMARY names {}, and {}", path, error.what()));
  }
}

}  // namespace willrun::cli
