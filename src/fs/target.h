#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fs/file_tree.h"
#include "model/cpu.h"
#include "model/host.h"
#include "model/platform.h"
#include "model/variables.h"

namespace willrun {

/// The system on which a build is loaded. The loader's configuration is among its files.
struct Target {
  std::shared_ptr<const FileTree> files;
  Platform platform;
  Variables variables;
  std::string folder = ".";         // the current one
  std::vector<std::string> mapped;  // what a running process has loaded already
  std::string rocm;                 // the install that the user names
  bool lacks_system = false;        // its files are only an environment's
  bool assumes_toolkit = false;     // and that system has the CUDA or ROCm that is asked of it
  CpuFeatures cpu_lacks;            // on any of the machines that are asked about
  /// Whether one of those machines does not meet this need of a file. It may be empty.
  std::function<bool(const HostNeed&)> is_unmet;

  [[nodiscard]] bool is_windows() const { return platform.os == "windows"; }
  /// What stands between the folders of PATH and its like.
  [[nodiscard]] const char* list_separator() const { return is_windows() ? ";" : ":"; }
};

/// Another machine's files, which were copied into a folder of the target.
struct CopiedRoot {
  std::string folder;  // its real path
  std::shared_ptr<const FileTree> files;
};

}  // namespace willrun
