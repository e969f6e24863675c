#include "cli/commands.h"
#include "cli/console.h"

namespace willrun::cli {

Exit run_ops(const OperatorRequest& request, const CommonOptions& options) {
  return print_report(list_operators(request), options);
}

}  // namespace willrun::cli
