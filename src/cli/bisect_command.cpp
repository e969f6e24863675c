#include "app/user_catalog.h"
#include "base/encoding.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace willrun::cli {

Exit run_bisect(BisectRequest request, const CommonOptions& options) {
  if (request.command.empty())
    throw Error("bisect needs a command, as in: willrun bisect -- python train.py");
  request.tell = [](const std::string& line) { print_aside(printable(line) + "\n"); };
  try {
    const BisectReport report = bisect(request, load_user_catalog(options.catalog));
    print_report(report, options);
    if (report.outcome == BisectOutcome::Undecided) return Exit::Undecided;
    return report.outcome == BisectOutcome::Found ? Exit::Fine : Exit::Fails;
  } catch (const Interrupted& stop) {
    print_error(stop.what());
    return Exit::Interrupted;
  }
}

}  // namespace willrun::cli
