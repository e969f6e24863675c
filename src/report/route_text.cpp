#include <algorithm>

#include "base/text.h"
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

}  // namespace willrun
