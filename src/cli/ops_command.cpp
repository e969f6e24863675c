#include "cli/commands.h"
#include "cli/console.h"

namespace willrun::cli {

Exit run_ops(const OperatorRequest& request, const CommonOptions& options) {
  const OperatorReport report = list_operators(request);
  print_report(report, options);
  return report.errors.empty() ? Exit::Fine : Exit::BadInput;
}

}  // namespace willrun::cli
