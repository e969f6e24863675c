#include "app/user_catalog.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace willrun::cli {

Exit run_route(const GivenRules& rules, const std::vector<uint64_t>& graphs,
               const CommonOptions& options) {
  const RouteReport report = explain_routes(rules, graphs, load_user_catalog(options.catalog));
  for (const RuleWarning& warning : report.warnings) print_error("warning: " + warning.text());
  print_report(report, options);
  return Exit::Fine;
}

}  // namespace willrun::cli
