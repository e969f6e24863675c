#pragma once

#include <string>
#include <vector>

#include "fs/target.h"

namespace willrun {

/// What an image's command may start.
struct EntryPoints {
  std::vector<std::string> pythons;      // interpreters, and the folders of environments
  std::vector<std::string> conda_names;  // of environments that it activates
  std::vector<std::string> programs;     // by their real paths
  bool may_change_library_path = false;  // in a script, which only a run would show
};

EntryPoints follow_command(const std::vector<std::string>& command, const Target& image);

}  // namespace willrun
