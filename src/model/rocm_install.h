#pragma once

#include <string>
#include <vector>

namespace willrun {

struct RocmInstall {
  std::string folder;    // of its libraries
  std::string found_by;  // "--rocm", "HIP_PATH", "application", "standard"
  std::string version;
  std::string lacks;                 // why it cannot be used; empty where it can
  std::vector<std::string> targets;  // that rocBLAS has kernels for
};

}  // namespace willrun
