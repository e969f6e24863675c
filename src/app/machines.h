#pragma once

#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "host/observe.h"
#include "machine/assumptions.h"
#include "model/reports.h"

namespace willrun {

struct MachineRequest {
  std::vector<std::string> names;    // as given to --on; none means this machine
  bool recorded_visibility = false;  // for a folder of snapshots
  // Where a file of settings gives the names:
  std::string folder;  // relative paths start here
  std::string origin;  // its path and line, for an error
  host::ProbeOptions probes;
  HostFlags host;
  const DevicesReport* found = nullptr;           // what `names` gave before, to use again
  const host::RunningProcess* process = nullptr;  // whose view to take, and not the caller's
};

/// Throws Error for a machine that cannot be read. A bad snapshot in a folder is in the report.
DevicesReport find_machines(const MachineRequest& request, const Catalog& catalog);

/// This machine, kept so that its free memory can be read again cheaply.
class LiveMachine {
 public:
  LiveMachine(const Catalog& catalog, const host::ProbeOptions& probes);

  [[nodiscard]] Machine machine() const;
  /// Starts no runtime that is not needed for that figure, and does not look for new devices.
  void refresh_free_memory() { host::observe_free_memory(capture_, probes_); }

 private:
  const Catalog* catalog_;
  host::ProbeOptions probes_;
  host::Capture capture_;
};

/// The redacted snapshot of the one machine that `request` names.
std::string make_snapshot(const MachineRequest& request, const Catalog& catalog);

/// Saves it as `destination`, or inside it if that is a folder, named after the machine.
/// Returns the file's path.
std::string save_snapshot(const MachineRequest& request, const Catalog& catalog,
                          std::string destination);

}  // namespace willrun
