#include "app/cache.h"
#include "app/user_catalog.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace willrun::cli {

Exit run_cache(bool clears, const CommonOptions& options) {
  return print_report(look_at_cache(clears, load_user_catalog(options.catalog)), options);
}

}  // namespace willrun::cli
