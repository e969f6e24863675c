// `willrun check`, and `willrun` by itself.
//
// There is a result for each path on each GPU, so 100 wheels on 3,000 machines have millions.
// `check` therefore renders one path's results and drops them before it judges the next path.

#include <algorithm>
#include <functional>

#include "app/user_catalog.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/github_report.h"

namespace willrun::cli {
namespace {

Exit exit_for_results(std::span<const Result> results, ExitRules rules) {
  Exit exit = Exit::Fine;
  for (const Result& result : results) exit = std::max(exit, exit_for(result.verdict(), rules));
  return exit;
}

/// Judges the paths one by one, and hands the results of each to `use`. Returns their status.
Exit judge_each_path(Checker& checker, const CheckRequest& request, ProgressLine& progress,
                     const std::function<void(std::span<const Result>)>& use) {
  const Progress callback = progress.callback();
  Exit exit = Exit::Fine;
  for (const std::string& path : request.paths) {
    checker.add_path(path, callback);
    const std::vector<Result> results = checker.take_results();
    if (results.empty()) continue;
    exit = std::max(exit, exit_for_results(results, {.strict = request.strict}));
    use(results);
  }
  progress.erase();
  if (request.strict && !checker.report().regressions.empty()) exit = Exit::Fails;
  return checker.report().is_only_a_survey() ? Exit::Fine : exit;
}

Exit finish_check(const CheckReport& report, Exit of_results, GitHubReport& github) {
  const Exit exit = std::max(of_results, print_errors(report.errors));
  github.finish(report, exit);
  return exit;
}

Exit check_as_json(Checker checker, const CheckRequest& request, GitHubReport& github) {
  constexpr size_t kMostPending = 1U << 20U;
  ProgressLine progress;
  std::string pending;
  CheckJsonWriter writer(checker.report(), [&](std::string_view piece) {
    pending += piece;
    if (pending.size() < kMostPending) return;
    // Only whole lines, since on a terminal the progress line would overwrite a part of one.
    const size_t whole = pending.rfind('\n') + 1;
    progress.erase();
    print(std::string_view(pending).substr(0, whole));
    pending.erase(0, whole);
  });
  const Exit exit = judge_each_path(checker, request, progress, [&](std::span<const Result> path) {
    writer.add(path, checker.report());
    github.add(path, checker.report());
  });
  const CheckReport report = std::move(checker).finish();
  writer.finish(report);
  print(pending);
  return finish_check(report, exit, github);
}

/// The text starts with the machines' warnings that no result repeats. Those are known only at the
/// end, so the sections wait until then.
Exit check_fleet_as_text(Checker checker, const CheckRequest& request, const CommonOptions& options,
                         GitHubReport& github) {
  const TextStyle style = text_style(options);
  ProgressLine progress;
  std::vector<std::string> parts(1);  // the first is for the opening
  const Exit exit = judge_each_path(checker, request, progress, [&](std::span<const Result> path) {
    if (parts.size() > 1) parts.emplace_back("\n");
    parts.emplace_back(fleet_section(path, checker.report(), style)).shrink_to_fit();
    github.add(path, checker.report());
  });
  const CheckReport report = std::move(checker).finish();
  std::string& opening = parts.front();
  opening = to_text(report, style);
  if (parts.size() > 1 && !opening.empty() && !opening.ends_with("\n\n")) opening += '\n';
  print_parts(std::move(parts), options);
  return finish_check(report, exit, github);
}

/// For text in which a table compares the paths, and so needs all their results at once.
CheckReport check_whole(Checker checker, const CheckRequest& request) {
  ProgressLine progress;
  const Progress callback = progress.callback();
  for (const std::string& path : request.paths) checker.add_path(path, callback);
  return std::move(checker).finish();
}

}  // namespace

Exit exit_for(Verdict verdict, ExitRules rules) {
  switch (verdict) {
    case Verdict::Runs:
    case Verdict::Unused: return Exit::Fine;
    case Verdict::Jit: return rules.strict ? Exit::Fails : Exit::Fine;
    case Verdict::Partial:
    case Verdict::Unknown: return rules.strict ? Exit::Fails : Exit::Undecided;
    case Verdict::CpuOnly: return rules.cpu_only_is_fine ? Exit::Fine : Exit::Fails;
    default: return Exit::Fails;
  }
}

Exit exit_for(const CheckReport& report, ExitRules rules) {
  if (!report.errors.empty()) return Exit::BadInput;
  if (rules.strict && !report.regressions.empty()) return Exit::Fails;
  return report.is_only_a_survey() ? Exit::Fine : exit_for_results(report.results, rules);
}

Exit run_check(CheckRequest request, const GateOptions& gate, const CommonOptions& options) {
  if (!request.locks.since.empty() && request.paths.size() != 1)
    throw Error("--since compares one lock with an older one, so name one PATH");
  if (request.paths.empty()) request.paths = {require_active_environment(request.target)};
  const Catalog catalog = load_user_catalog(options.catalog);
  apply_project_settings(gate.settings, catalog, request);
  Checker checker(request, catalog, true);
  GitHubReport github(!gate.skips_github, {.strict = request.strict});
  if (options.format == Format::Json) return check_as_json(std::move(checker), request, github);
  if (request.locks.since.empty() && std::ranges::any_of(checker.machines(), &Machine::is_in_fleet))
    return check_fleet_as_text(std::move(checker), request, options, github);
  const CheckReport report = check_whole(std::move(checker), request);
  print_report(report, options);
  const Exit exit = exit_for(report, {.strict = request.strict});
  github.add(report.results, report);
  github.finish(report, exit);
  return exit;
}

Exit run_diagnosis(CheckRequest request, CommonOptions options) {
  if (const auto active = active_environment(request.target)) request.paths = {*active};
  request.with_compile = true;
  options.with_machines = true;
  const Catalog catalog = load_user_catalog(options.catalog);
  const CheckReport report = check_whole(Checker(request, catalog, true), request);
  print_report(report, options);
  if (request.paths.empty())
    print_error("no Python environment is active; name one with willrun check PATH");
  return exit_for(report, {.strict = request.strict, .cpu_only_is_fine = true});
}

}  // namespace willrun::cli
