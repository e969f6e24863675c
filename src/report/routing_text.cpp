// The text of route and bisect, and of torch.compile's prerequisites.

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "report/findings_text.h"
#include "report/text.h"

namespace willrun {
namespace {

Cell or_dash(std::string text) {
  return text.empty() ? Cell{"-", Ink::Dim} : Cell{std::move(text)};
}

Cell settings_cell(const Settings& settings) {
  std::vector<std::string> parts;
  parts.reserve(settings.size());
  for (const Setting& setting : settings)
    parts.push_back(setting.key + "=" + setting.value.shown());
  return or_dash(join(parts, ", "));
}

void write_routes(Page& page, const std::vector<RoutedIds>& routes) {
  const auto any_has = [&](Settings Route::* settings) {
    return std::ranges::any_of(
        routes, [&](const RoutedIds& each) { return !(each.route.*settings).empty(); });
  };
  const bool with_inductor = any_has(&Route::inductor);
  const bool with_dynamo = any_has(&Route::dynamo);
  std::vector<std::vector<Cell>> rows = {{{"graph", Ink::Bold}, {"backend", Ink::Bold}}};
  if (with_inductor) rows.back().push_back({"inductor", Ink::Bold});
  if (with_dynamo) rows.back().push_back({"dynamo", Ink::Bold});
  for (const auto& [ids, route] : routes) {
    rows.push_back(
        {{ids.text()},
         route.backends.empty() ? Cell{"(no rule)", Ink::Dim} : Cell{join(route.backends, "|")}});
    if (with_inductor) rows.back().push_back(settings_cell(route.inductor));
    if (with_dynamo) rows.back().push_back(settings_cell(route.dynamo));
  }
  page.table(rows);
}

std::string describe(const TracedGraph& graph) {
  std::vector<std::string> places;
  for (const SourceFunction& function : graph.functions) {
    const std::string name = written_name(function.name);
    places.push_back(formatted("{}{} at {}:{}", name,
                               name == function.name ? "" : ", after a graph break", function.file,
                               function.line));
  }
  return formatted("graph {}: {}", graph.id, join(places, "; also "));
}

std::string_view describe(Stage stage) {
  switch (stage) {
    case Stage::AotEager:
      return "the fault appears under aot_eager too, so before Inductor: in AOTAutograd or an "
             "operator's definition";
    case Stage::Inductor: return "the fault appears only in Inductor; aot_eager passes";
    case Stage::OwnBackend: return "the fault appears only with its own backend; aot_eager passes";
    default: return "its stage is unknown, since runs were skipped";
  }
}

void write_culprit(Page& page, const Culprit& culprit, const BisectReport& report) {
  page.labelled({"culprit", Ink::Red}, describe(culprit.graph));
  std::vector<std::string> partners;
  for (const Culprit& other : report.culprits) {
    if (other.group == culprit.group && &other != &culprit)
      partners.push_back(std::to_string(other.graph.id));
  }
  if (!partners.empty())
    page.labelled({}, formatted("it fails only together with graph{} {}",
                                partners.size() > 1 ? "s" : "", list_in_words(partners)));
  page.labelled({}, describe(culprit.stage));
}

}  // namespace

std::string to_text(const RouteReport& report, const TextStyle& style) {
  Page page(style);
  if (!report.has_rules && report.graphs.empty()) {
    page.line(
        {{"There are no rules. Give some with --backends, --inductor or --dynamo, or set "
          "WILLRUN_BACKENDS."}});
    return std::move(page).text();
  }
  if (!report.conditional.empty()) {
    page.line({{"First, in this order, for a graph that meets the conditions:"}});
    std::vector<std::vector<Cell>> rows;
    rows.reserve(report.conditional.size());
    for (const ConditionalRule& rule : report.conditional)
      rows.push_back({{std::string(names_of(rule.kind).option), Ink::Dim}, {rule.text}});
    page.table(rows, 2);
    page.gap();
  }
  write_routes(page, report.graphs.empty() ? report.ranges : report.graphs);
  return std::move(page).text();
}

std::string to_text(const BisectReport& report, const TextStyle& style) {
  Page page(style);
  for (const Culprit& culprit : report.culprits) write_culprit(page, culprit, report);
  for (const TracedGraph& graph : report.suspects)
    page.labelled({"suspect", Ink::Yellow}, describe(graph));
  if (!report.explanation.empty())
    page.labelled(report.outcome == BisectOutcome::Found ? Cell{"note", Ink::Dim}
                                                         : Cell{"no answer", Ink::Yellow},
                  report.explanation);
  if (!report.rule.empty()) {
    write_fix(page, "fix",
              {formatted("Keep the rest compiled with the rule {}, {}", report.rule,
                         report.is_rule_verified ? "under which the command passed"
                                                 : "though the command did not pass under it"),
               {report.command}});
  }
  if (!report.stable_rule.empty())
    page.labelled({}, formatted("With the willrun backend, {} holds even when the ids change; it "
                                "also takes any graph that inlines the code.",
                                report.stable_rule));
  std::vector<std::string> extras;
  if (report.stage_runs > 0) extras.push_back(formatted("{} for the stage", report.stage_runs));
  if (report.repeat_runs > 0) extras.push_back(counted(report.repeat_runs, "repeat"));
  page.labelled(
      {"runs", Ink::Dim},
      formatted("{} among {}{}{}; the logs are in {}", report.runs, counted(report.graphs, "graph"),
                extras.empty() ? "" : ", besides ", list_in_words(extras), report.logs));
  return std::move(page).text();
}

void write_compile_readiness(Page& page, const std::vector<CompileReadiness>& devices) {
  if (devices.empty()) return;
  std::vector<std::string> ready;
  std::vector<std::string> blocked;
  std::vector<Finding> obstacles;
  for (const CompileReadiness& each : devices) {
    (each.obstacles.empty() ? ready : blocked).push_back(each.device);
    append(obstacles, each.obstacles);
  }
  std::vector<std::string> states;
  if (!ready.empty()) states.push_back("has what it needs for " + list_in_words(ready));
  if (!blocked.empty()) states.push_back("cannot use Inductor for " + list_in_words(blocked, "or"));
  page.gap();
  page.line({{"torch.compile", Ink::Bold}, {join(states, "; ")}});
  drop_repeats(obstacles);
  for (const Finding& obstacle : obstacles) write_findings(page, {}, {obstacle});
}

}  // namespace willrun
