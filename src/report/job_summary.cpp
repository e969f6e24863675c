// Whatever comes from a file or a user stands in a code span or a code block. Escapes would not do,
// since GitHub also makes links of @names, #numbers and addresses.

#include "report/job_summary.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "report/findings_text.h"
#include "report/gate_places.h"
#include "report/markdown.h"
#include "report/package_table.h"
#include "report/shared_findings_text.h"
#include "report/text.h"

namespace willrun {
namespace {

std::string summary_name(const Cell& cell) {
  std::string span;
  for (const char c : code_span(cell.text)) span.append(c == '|' ? "\\" : "").push_back(c);
  return cell.ink == Ink::Bold ? "**" + span + "**" : span;
}

std::string summary_verdict(const Cell& cell) {
  if (cell.ink == Ink::Green) return ":white_check_mark: " + cell.text;
  if (cell.ink == Ink::Yellow) return ":warning: " + cell.text;
  return cell.ink == Ink::Red ? formatted(":x: **{}**", cell.text) : cell.text;
}

/// Columns that would not fit a page go into further tables.
void add_markdown_tables(const CellGrid& grid, std::vector<std::string>& blocks) {
  constexpr size_t kMostColumns = 10;
  const size_t width = grid.front().size();
  for (size_t first = 1; first < width; first += kMostColumns) {
    const size_t end = std::min(width, first + kMostColumns);
    std::string table = "| |";
    std::string rule = "|---|";
    for (size_t column = first; column < end; ++column) {
      table += formatted(" {} |", summary_name({grid.front()[column].text}));
      rule += "---|";
    }
    table += formatted("\n{}\n", rule);
    for (const std::vector<Cell>& row : std::span(grid).subspan(1)) {
      table += formatted("| {} |", summary_name(row.front()));
      for (size_t column = first; column < end; ++column)
        table += formatted(" {} |", summary_verdict(row[column]));
      table += '\n';
    }
    blocks.push_back(std::move(table));
  }
}

std::string summary_opening(const CheckReport& report, Results compared) {
  Page page(kGateStyle);
  write_opening(page, report, compared);
  for (const PathError& error : report.errors)
    page.labelled(severity_cell(Severity::Error), error.path + ": " + error.cause);
  return std::move(page).text();
}

}  // namespace

void JobSummary::add(Results path, const CheckReport& report) {
  if (!report.since.empty()) compared_.insert(compared_.end(), path.begin(), path.end());
  const std::vector<ResultGroup> places = gate_places(path, report);
  const std::string& name = path.front().path;
  CellGrid grid = verdict_grid(name, places, false);
  if (!tables_.empty() &&
      std::ranges::equal(tables_.back().front(), grid.front(), {}, &Cell::text, &Cell::text)) {
    tables_.back().insert(tables_.back().end(), grid.begin() + 1, grid.end());
  } else {
    tables_.push_back(std::move(grid));
  }
  const bool is_environment = contains(report.environments, name, &PythonInstall::path);
  if (report.is_only_a_survey() || (!is_environment && std::ranges::all_of(path, is_unremarkable)))
    return;
  Page page(kGateStyle);
  write_shared_findings(page, places);
  if (const std::string causes = std::move(page).text(); !causes.empty())
    causes_.push_back(formatted("#### {}\n\n{}", code_span(name), code_block(causes)));
}

std::string JobSummary::text(const CheckReport& report, std::string_view outcome,
                             size_t room) const {
  constexpr std::string_view kCut =
      "Some of this report did not fit here. The log has all of it.\n\n";
  std::vector<std::string> blocks = {formatted("### willrun check: {}\n", outcome)};
  if (report.is_only_a_survey()) blocks.push_back(formatted("{}\n", kSurveyIsNoGate));
  for (const CellGrid& grid : tables_) add_markdown_tables(grid, blocks);
  if (const std::string opening = summary_opening(report, compared_); !opening.empty())
    blocks.push_back(code_block(opening));
  blocks.insert(blocks.end(), causes_.begin(), causes_.end());

  std::string text = "\n";  // what was there before may end in a table
  bool is_cut = false;
  for (const std::string& block : blocks) {
    const bool fits = text.size() + block.size() + kCut.size() < room;
    if (fits) text.append(block).append("\n");
    is_cut = is_cut || !fits;
  }
  if (is_cut) text += kCut;
  return text.size() <= room ? text : "";
}

}  // namespace willrun
