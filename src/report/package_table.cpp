#include "report/package_table.h"

#include <algorithm>
#include <optional>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"
#include "report/findings_text.h"
#include "report/packages_text.h"

namespace willrun {
namespace {

struct PackageRow {
  const PackageVerdict* package;
  std::vector<std::optional<Verdict>> verdicts;  // empty where the package is not judged

  [[nodiscard]] bool runs_everywhere() const {
    return std::ranges::all_of(verdicts, [](const auto& each) { return each == Verdict::Runs; });
  }
};

std::vector<PackageRow> package_rows(const std::vector<ResultGroup>& places) {
  std::vector<PackageRow> rows;
  for (size_t place = 0; place < places.size(); ++place) {
    for (const PackageVerdict& package : places[place].result().packages) {
      PackageRow* row = find_first(
          rows, [&](const PackageRow& each) { return each.package->name == package.name; });
      if (row == nullptr) row = &rows.emplace_back(PackageRow{&package});
      row->verdicts.resize(places.size());
      row->verdicts[place] = package.verdict;
    }
  }
  std::ranges::stable_sort(rows, std::greater{}, [](const PackageRow& row) {
    return std::pair(row.package->is_requested, std::ranges::max(row.verdicts));
  });
  return rows;
}

/// Beyond the first few, those that run everywhere share a row.
void add_package_rows(CellGrid& grid, const std::vector<PackageRow>& rows, bool with_all) {
  constexpr size_t kAlwaysNamed = 6;
  const auto is_foldable = [&](const PackageRow& row) {
    return static_cast<size_t>(&row - rows.data()) >= kAlwaysNamed && row.runs_everywhere();
  };
  const auto others = std::ranges::count_if(rows, is_foldable);
  const bool folds = !with_all && others > 1;
  for (const PackageRow& row : rows) {
    if (folds && is_foldable(row)) continue;
    auto& cells = grid.emplace_back(1, Cell{title_of(*row.package)});
    for (const std::optional<Verdict>& verdict : row.verdicts)
      cells.push_back(verdict ? verdict_cell(*verdict) : Cell{"-", Ink::Dim});
  }
  if (!folds) return;
  std::vector<Cell> cells(grid.front().size(), verdict_cell(Verdict::Runs));
  cells.front() = {formatted("{} others", others)};
  grid.push_back(std::move(cells));
}

/// Columns that do not fit go into a further table below, with the same rows.
void write_in_bands(Page& page, const CellGrid& grid) {
  constexpr size_t kIndent = 2;
  constexpr size_t kWidthOfPipe = 160;
  const auto room_for = [&](size_t column) {
    size_t longest = 0;
    for (const auto& row : grid)
      longest = std::max(longest, character_count(printable(row[column].text)));
    return longest + 2;
  };
  for (size_t next = 1; next < grid.front().size();) {
    if (next > 1) page.gap();
    CellGrid band;
    for (const auto& row : grid) band.push_back({row.front()});
    for (size_t used = room_for(0); next < grid.front().size(); ++next) {
      used += room_for(next);
      if (used > page.width().value_or(kWidthOfPipe) && band.front().size() > 1) break;
      for (size_t i = 0; i < grid.size(); ++i) band[i].push_back(grid[i][next]);
    }
    page.table(band, kIndent);
  }
}

}  // namespace

CellGrid verdict_grid(const std::string& title, const std::vector<ResultGroup>& places,
                      bool with_all) {
  CellGrid grid = {{Cell{}}, {Cell{title, Ink::Bold}}};
  for (const ResultGroup& place : places) {
    grid[0].push_back({place.name, Ink::Bold});
    grid[1].push_back(verdict_cell(place.result().verdict()));
  }
  add_package_rows(grid, package_rows(places), with_all);
  return grid;
}

void write_package_table(Page& page, const PythonInstall& install,
                         const std::vector<ResultGroup>& places) {
  const std::vector<PackageRow> rows = package_rows(places);
  std::string about = describe_python(install);
  // A lock whose wheels were not read may have any number.
  if (!install.is_planned || !rows.empty())
    about += formatted(", {} for GPUs", counted(rows.size(), "package"));
  page.line({{install.path, Ink::Bold}, {about, Ink::Dim}});
  write_in_bands(page, verdict_grid("overall", places, page.verbose()));
}

}  // namespace willrun
