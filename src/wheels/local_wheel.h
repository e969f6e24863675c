#pragma once

#include <string>
#include <vector>

#include "model/lock.h"

namespace willrun {

/// A file on this machine that should be a wheel.
struct LocalWheel {
  std::string path;
  uint64_t size = 0;
  bool is_named_by_lock = false;  // and did not merely turn up in a folder
};

/// Where the lock says that the wheel lies on this machine; empty if it does not.
std::string path_in_lock(const WheelFile& wheel);

bool is_on_server(const WheelFile& wheel);

/// Those that exist, in the order in which they are tried.
std::vector<LocalWheel> find_local_wheels(const WheelFile& wheel,
                                          const std::vector<std::string>& folders);

}  // namespace willrun
