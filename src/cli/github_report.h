#pragma once

#include <vector>

#include "cli/commands.h"
#include "report/annotations.h"
#include "report/job_summary.h"

namespace willrun::cli {

/// What `check` adds in GitHub Actions. Anywhere else it does nothing.
class GitHubReport {
 public:
  GitHubReport(bool is_wanted, ExitRules rules);

  /// The results of whole paths.
  void add(Results results, const CheckReport& report);
  /// Prints the annotations, and appends to the step's summary. Neither can change the status.
  void finish(const CheckReport& report, Exit exit);

 private:
  bool is_active_;
  ExitRules rules_;
  JobSummary summary_;
  std::vector<Annotation> annotations_;
};

}  // namespace willrun::cli
