// The JSON of route, bisect and ops.

#include "base/format.h"
#include "base/text.h"
#include "report/json.h"
#include "report/json_values.h"

namespace willrun {
namespace {

std::string inline_json(const Json& value) { return value.dump(-1, ' ', true); }

/// Written by hand, since Python's integers have no bound.
std::string settings_json(const Settings& settings) {
  using Type = SettingValue::Type;
  std::vector<std::string> members;
  for (const auto& [key, value] : settings) {
    std::string literal = value.type == Type::None ? "null" : lower(value.text);
    if (value.type == Type::Text) literal = inline_json(text(value.text));
    members.push_back(formatted("{}: {}", inline_json(text(key)), literal));
  }
  return members.empty() ? "null" : "{" + join(members, ", ") + "}";
}

std::string routes_json(const std::vector<RoutedIds>& routes, bool are_ranges) {
  std::vector<std::string> rows;
  for (const auto& [ids, route] : routes) {
    const std::string last = ids.last == kLastGraphId ? "null" : std::to_string(ids.last);
    rows.push_back(formatted(R"(    {{{}, "backend": {}, "inductor": {}, "dynamo": {}}})",
                             are_ranges ? formatted(R"("first": {}, "last": {})", ids.first, last)
                                        : formatted(R"("id": {})", ids.first),
                             inline_json(text_or_null(join(route.backends, "|"))),
                             settings_json(route.inductor), settings_json(route.dynamo)));
  }
  return rows.empty() ? "[]" : "[\n" + join(rows, ",\n") + "\n  ]";
}

Json warning_json(const RuleWarning& warning) {
  return {{"code", warning.code},
          {"source", warning.source},
          {"part", text_or_null(warning.part)},
          {"column", warning.column == 0 ? Json() : Json(warning.column)},
          {"message", text(warning.message)}};
}

Json graph_json(const TracedGraph& graph) {
  const SourceFunction function =
      graph.functions.empty() ? SourceFunction{} : graph.functions.front();
  return {{"id", graph.id},
          {"function", text_or_null(written_name(function.name))},
          {"file", text_or_null(function.file)},
          {"line", function.line == 0 ? Json() : Json(function.line)}};
}

Json culprit_json(const Culprit& culprit) {
  constexpr std::array kStages = {"", "aot_eager", "inductor", "backend"};
  Json object = graph_json(culprit.graph);
  object["stage"] = text_or_null(kStages.at(static_cast<size_t>(culprit.stage)));
  object["group"] = culprit.group;
  return object;
}

Json operator_json(const OperatorVerdict& verdict) {
  return Object()
      .add("name", verdict.name)
      .add("kind", verdict.is_view ? "view" : "out")
      .add("supported", !verdict.refusal)
      .add("reason",
           verdict.refusal ? text(kRefusalIds.at(static_cast<size_t>(*verdict.refusal))) : Json())
      .add("detail", text_or_null(verdict.detail))
      .add("functional", text_or_null(verdict.functional))
      .add("inplace", text_or_null(verdict.inplace))
      .add("cpu_kernel", verdict.has_cpu_kernel)
      .add("schema", text(verdict.schema))
      .done();
}

}  // namespace

std::string to_json(const OperatorReport& report) {
  return dump(Object()
                  .add("format", kJsonFormat)
                  .add("yaml", text(report.yaml))
                  .add("policy", kPolicyIds.at(static_cast<size_t>(report.policy)))
                  .add("operators", array_of(report.operators, operator_json))
                  .add("generated", text_or_null(report.generated))
                  .add("errors", array_of(report.errors, error_json))
                  .done());
}

std::string to_json(const RouteReport& report) {
  const auto rule_json = [](const ConditionalRule& rule) {
    return Json{{"kind", names_of(rule.kind).option}, {"rule", text(rule.text)}};
  };
  const std::string rest = dump({{"conditional", array_of(report.conditional, rule_json)},
                                 {"warnings", array_of(report.warnings, warning_json)}});
  return formatted("{{\n  \"format\": {},\n  \"graphs\": {},\n  \"ranges\": {},{}", kJsonFormat,
                   routes_json(report.graphs, false), routes_json(report.ranges, true),
                   rest.substr(1));
}

std::string to_json(const BisectReport& report) {
  constexpr std::array kOutcomes = {"found", "undecided", "never-fails", "always-fails",
                                    "nothing-compiled"};
  return dump({{"format", kJsonFormat},
               {"outcome", kOutcomes.at(static_cast<size_t>(report.outcome))},
               {"message", text_or_null(report.explanation)},
               {"runs", report.runs},
               {"stage_runs", report.stage_runs},
               {"repeat_runs", report.repeat_runs},
               {"resumed_runs", report.resumed_runs},
               {"graphs", report.graphs},
               {"culprits", array_of(report.culprits, culprit_json)},
               {"suspects", array_of(report.suspects, graph_json)},
               {"rule", text_or_null(report.rule)},
               {"rule_verified", report.is_rule_verified},
               {"stable_rule", text_or_null(report.stable_rule)},
               {"logs", text(report.logs)}});
}

}  // namespace willrun
