#include <algorithm>

#include "app/inspect.h"
#include "app/user_catalog.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace willrun::cli {

Exit run_inspect(const std::vector<std::string>& paths, const CommonOptions& options) {
  const InspectReport report = [&] {
    ProgressLine progress;
    return inspect(paths, load_user_catalog(options.catalog), progress.callback());
  }();
  if (print_report(report, options) == Exit::BadInput) return Exit::BadInput;
  const bool incomplete = std::ranges::any_of(report.artifacts, [](const Artifact& artifact) {
    return std::ranges::any_of(artifact.problems, &ReadProblem::damaged);
  });
  return incomplete ? Exit::Undecided : Exit::Fine;
}

}  // namespace willrun::cli
