#pragma once

#include <string>
#include <vector>

#include "model/reports.h"
#include "report/page.h"
#include "report/places.h"

namespace willrun {

/// A check as GitHub's Markdown: tables of verdicts, and then the causes and fixes. It takes one
/// path at a time, since a fleet's results are not kept.
class JobSummary {
 public:
  void add(Results path, const CheckReport& report);
  /// At most `room` bytes, of whole tables and blocks. `outcome` is for the heading.
  [[nodiscard]] std::string text(const CheckReport& report, std::string_view outcome,
                                 size_t room) const;

 private:
  std::vector<CellGrid> tables_;
  std::vector<std::string> causes_;
  std::vector<Result> compared_;  // with --since
};

}  // namespace willrun
