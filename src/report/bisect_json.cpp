#include <array>

#include "report/json.h"
#include "report/json_values.h"

namespace willrun {
namespace {

Json graph_json(const TracedGraph& graph) {
  const TracedFunction function =
      graph.functions.empty() ? TracedFunction{} : graph.functions.front();
  return {{"id", graph.id},
          {"name", text_or_null(function.names().front())},
          {"function", text_or_null(written_name(function.name))},
          {"file", text_or_null(function.file)},
          {"line", function.line == 0 ? Json() : Json(function.line)}};
}

Json culprit_json(const Culprit& culprit) {
  constexpr std::array kStages = {"", "aot_eager", "inductor", "backend"};
  Json object = graph_json(culprit.graph);
  object["stage"] = text_or_null(kStages.at(static_cast<size_t>(culprit.stage)));
  object["group"] = culprit.group;
  if (const auto& found = culprit.narrowing) {
    object["narrowed"] = {{"part", text_or_null(found->part)},
                          {"step", found->step ? Json(*found->step) : Json()},
                          {"name", text_or_null(found->name)},
                          {"script", text(found->script)},
                          {"standalone_script", text_or_null(found->standalone.script)},
                          {"standalone_obstacle", text_or_null(found->standalone.obstacle)}};
  }
  return object;
}

}  // namespace

std::string to_json(const BisectReport& report) {
  constexpr std::array kOutcomes = {"found", "undecided", "never-fails", "always-fails",
                                    "nothing-compiled"};
  return dump({{"format", kJsonFormat},
               {"outcome", kOutcomes.at(static_cast<size_t>(report.outcome))},
               {"message", text_or_null(report.explanation)},
               {"runs", report.runs},
               {"stage_runs", report.stage_runs},
               {"narrowing_runs", report.narrowing_runs},
               {"standalone_runs", report.standalone_runs},
               {"repeat_runs", report.repeat_runs},
               {"resumed_runs", report.resumed_runs},
               {"graph_count", report.graphs},
               {"culprits", array_of(report.culprits, culprit_json)},
               {"suspects", array_of(report.suspects, graph_json)},
               {"rule", text_or_null(report.rule)},
               {"rule_verified", report.is_rule_verified},
               {"stable_rule", text_or_null(report.stable_rule)},
               {"logs", text(report.logs)}});
}

}  // namespace willrun
