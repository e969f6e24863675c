#include "report/findings_text.h"
#include "report/text.h"

namespace willrun {

std::string to_text(const PickReport& report, const TextStyle& style) {
  Page page(style);
  std::vector<std::vector<Cell>> rows;
  for (const Candidate& candidate : report.candidates) {
    const bool is_chosen = report.has_choice && rows.empty();
    rows.push_back({is_chosen ? Cell{"chosen", Ink::Green} : Cell{"lost", Ink::Dim},
                    {candidate.path},
                    verdict_cell(candidate.verdict),
                    {candidate.reason}});
  }
  page.table(rows);
  if (!report.has_choice && !rows.empty())
    page.line({{"no candidate serves this machine", Ink::Red}});
  return std::move(page).text();
}

}  // namespace willrun
