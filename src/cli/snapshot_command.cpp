#include "app/user_catalog.h"
#include "base/encoding.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace willrun::cli {

Exit run_snapshot(const MachineRequest& request, const std::string& destination,
                  const CommonOptions& options) {
  const Catalog catalog = load_user_catalog(options.catalog);
  if (destination.empty() || destination == "-") {
    // It is redacted already, and is read back with its fence.
    const std::string snapshot = make_snapshot(request, catalog);
    print(options.format == Format::Markdown ? "```json\n" + snapshot + "```\n" : snapshot);
  } else {
    const std::string path = save_snapshot(request, catalog, destination);
    print(options.format == Format::Json ? saved_file_json(path) : printable(path) + "\n");
  }
  return Exit::Fine;
}

}  // namespace willrun::cli
