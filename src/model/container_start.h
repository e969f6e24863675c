#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/version.h"
#include "model/container.h"

// What in an image decides how it meets the host's driver. docs/container-start.md has the rules.

namespace willrun {

/// What a recent libcuda says of the older drivers that it can serve. An empty list is unknown.
struct CompatNote {
  std::string level;              // the CUDA release that it gives
  std::vector<uint64_t> drivers;  // by branch
  std::vector<uint64_t> brands;   // as NVML numbers them
};

/// A libcuda in the image, and the ways in which it can come before the host's.
struct LibcudaCopy {
  std::string path;     // through no link
  std::string version;  // of the driver that it is from; empty where its name does not say
  bool is_stub = false;
  std::optional<CompatNote> note;
  std::vector<std::string> names;  // the paths in searched folders that lead to it, and its own
  std::string folder;              // one in which it is called libcuda.so.1, if there is any

  /// The entries of LD_LIBRARY_PATH that lead to it, if it is the first copy there.
  std::vector<std::string> library_path_entries;
  /// The file of ld.so.conf that lists its folder, if it is the first copy before the driver's.
  std::string listed_in;
  bool is_listed_alone = false;   // that file lists nothing else
  bool is_toolkits = false;       // it is where NVIDIA's toolkit looks for cuda-compat
  bool is_scripts = false;        // a script of NVIDIA's images turns it on where it works
  bool is_beside_driver = false;  // it is in the folder where the host's is mounted
  bool holds_soname = false;      // there, as a plain libcuda.so.1, which ldconfig cannot relink
};

/// A condition on the driver and the GPU, in the language of NVIDIA_REQUIRE_CUDA.
struct StartRequirement {
  std::string variable;
  std::string expression;
};

struct StartFacts {
  Engine engine = Engine::Oci;
  Variables variables;
  std::vector<StartRequirement> requirements;  // none where the image turns them off
  std::vector<std::string> capabilities;       // none where it leaves them to the default

  std::vector<LibcudaCopy> libcudas;
  /// LD_LIBRARY_PATH leads to the host's libcuda, so that the loader's cache has no say.
  bool path_leads_to_driver = false;

  bool has_hip = false;
  std::optional<Version> hip_version;
  bool has_hsa_runtime = false;
  bool has_level_zero_loader = false;
  bool has_level_zero_driver = false;  // for Intel's GPUs
  bool has_intel_opencl = false;
};

}  // namespace willrun
