#include "base/format.h"
#include "base/text.h"
#include "report/findings_text.h"
#include "report/text.h"

namespace willrun {
namespace {

std::string describe(const TracedGraph& graph) {
  std::vector<std::string> places;
  for (const TracedFunction& function : graph.functions) {
    const std::string name = written_name(function.name);
    places.push_back(formatted("{}{} at {}:{}", list_in_words(function.names()),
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

std::string describe(const Narrowing& found) {
  if (found.part.empty()) return "PyTorch's compiler bisector found no pass or operator at fault";
  if (!found.step)
    return formatted("it passes without the {}, but no one step is at fault", found.part);
  return formatted("it first fails with step {} of the {}{}{}", *found.step, found.part,
                   found.name.empty() ? "" : ": ", found.name);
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
  if (!culprit.narrowing) return;
  if (culprit.stage == Stage::Inductor) page.labelled({}, describe(*culprit.narrowing));
  const Standalone& alone = culprit.narrowing->standalone;
  page.labelled({},
                alone.script.empty()
                    ? formatted("there is no standalone script: {}", alone.obstacle)
                    : formatted("this script shows the fault with only PyTorch: {}", alone.script));
  page.labelled({},
                formatted("this script shows it with your command: {}", culprit.narrowing->script));
}

}  // namespace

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
               report.workaround.actions, false, report.workaround.shell});
  }
  if (!report.stable_rule.empty())
    page.labelled({}, formatted("With the willrun backend, {} holds even when the ids change; it "
                                "also takes any graph that inlines the code.",
                                report.stable_rule));
  std::vector<std::string> extras;
  if (report.stage_runs > 0) extras.push_back(formatted("{} for the stage", report.stage_runs));
  if (report.narrowing_runs > 0)
    extras.push_back(formatted("{} within graphs", report.narrowing_runs));
  if (report.standalone_runs > 0)
    extras.push_back(formatted("{} for standalone scripts", report.standalone_runs));
  if (report.repeat_runs > 0) extras.push_back(counted(report.repeat_runs, "repeat"));
  page.labelled(
      {"runs", Ink::Dim},
      formatted("{} among {}{}{}; the logs are in {}", report.runs, counted(report.graphs, "graph"),
                extras.empty() ? "" : ", besides ", list_in_words(extras), report.logs));
  return std::move(page).text();
}

}  // namespace willrun
