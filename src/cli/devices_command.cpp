#include <thread>

#include "app/user_catalog.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/console.h"

namespace willrun::cli {
namespace {

void watch_free_memory(const MachineRequest& request, const Watch& watch, const Catalog& catalog,
                       const CommonOptions& options) {
  if (!request.names.empty() && request.names != std::vector<std::string>{"here"})
    throw Error("--watch works only on this machine");
  LiveMachine live(catalog, request.probes);
  print_report(DevicesReport{{live.machine()}}, options);
  for (uint64_t shown = 1; shown != watch.count; ++shown) {
    std::this_thread::sleep_for(watch.interval);
    live.refresh_free_memory();
    print(options.format == Format::Json ? to_json(DevicesReport{{live.machine()}})
                                         : free_memory_text(live.machine()));
  }
}

}  // namespace

Exit run_devices(const MachineRequest& request, const Watch& watch, const CommonOptions& options) {
  const Catalog catalog = load_user_catalog(options.catalog);
  if (watch.interval.count() > 0) {
    watch_free_memory(request, watch, catalog, options);
    return Exit::Fine;
  }
  return print_report(find_machines(request, catalog), options);
}

}  // namespace willrun::cli
