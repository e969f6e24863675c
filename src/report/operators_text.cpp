#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "report/text.h"

namespace willrun {
namespace {

std::string refusal_id(Refusal refusal) {
  return std::string(kRefusalIds.at(static_cast<size_t>(refusal)));
}

void write_operators(Page& page, const OperatorReport& report) {
  std::vector<std::vector<Cell>> rows;
  for (const OperatorVerdict& each : report.operators) {
    if (each.refusal) {
      rows.push_back({{each.name},
                      {"no", Ink::Red},
                      {formatted("{}: {}", refusal_id(*each.refusal), each.detail)}});
    } else {
      rows.push_back({{each.name},
                      {"yes", Ink::Green},
                      {each.is_view ? "a view" : "the out variant of " + each.functional}});
    }
    if (page.verbose() && !report.is_whole) rows.push_back({{}, {}, {each.schema, Ink::Dim}});
  }
  page.table(rows);
}

void write_summary(Page& page, const OperatorReport& report) {
  const auto row = [&](Cell label, const auto& predicate) {
    std::vector<Cell> cells = {std::move(label)};
    for (const bool views : {false, true}) {
      cells.push_back(
          {std::to_string(std::ranges::count_if(report.operators, [&](const OperatorVerdict& each) {
            return each.is_view == views && predicate(each);
          }))});
    }
    return cells;
  };
  std::vector<std::vector<Cell>> rows = {{{}, {"out variants", Ink::Bold}, {"views", Ink::Bold}}};
  rows.push_back(
      row({"supported", Ink::Green}, [](const OperatorVerdict& each) { return !each.refusal; }));
  for (size_t i = 0; i < kRefusalIds.size(); ++i) {
    const auto refusal = static_cast<Refusal>(i);
    rows.push_back(row({refusal_id(refusal)},
                       [&](const OperatorVerdict& each) { return each.refusal == refusal; }));
  }
  page.gap();
  page.line({{report.yaml, Ink::Bold},
             {formatted("by {}'s policy", kPolicyIds.at(static_cast<size_t>(report.policy)))}});
  page.table(rows, 2);
  if (!page.verbose()) page.line({{"Name an operator for its reason; -v lists them all."}});
}

}  // namespace

std::string to_text(const OperatorReport& report, const TextStyle& style) {
  Page page(style);
  if (!report.is_whole || style.verbose) write_operators(page, report);
  if (report.is_whole) write_summary(page, report);
  if (!report.generated.empty()) {
    const auto count = std::ranges::count_if(
        report.operators, [](const OperatorVerdict& each) { return !each.refusal; });
    page.line({{formatted("Wrote {} to {}", counted(static_cast<uint64_t>(count), "wrapper"),
                          report.generated)}});
  }
  return std::move(page).text();
}

}  // namespace willrun
