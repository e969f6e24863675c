#pragma once

#include <string>
#include <vector>

#include "model/environment.h"
#include "model/finding.h"
#include "model/platform.h"
#include "model/variables.h"

namespace willrun {

/// What starts an image, and so decides what it is given of the host.
enum class Engine : uint8_t {
  Oci,        // Docker, Podman or containerd
  Apptainer,  // for a SIF
  Unknown,    // a bare root file system has no configuration
};

/// What an image says of itself.
struct ContainerImage {
  std::string path;  // as the user wrote it
  Engine engine = Engine::Oci;
  Platform platform;
  std::string digest;  // of its manifest or, without one, its configuration; may be empty
  std::string os_name;
  Variables variables;
  std::string working_folder = "/";
  std::vector<std::string> command;  // the entry point, and then its arguments
  std::vector<ImageLayer> layers;
  std::vector<std::string> judged;  // the environments and programs in it that decide
};

/// The parts of an image that decide its verdict.
struct ImageContents {
  std::vector<PythonEnvironment> environments;
  std::vector<Artifact> builds;          // each is a folder, and its files are relative to that
  std::vector<std::string> passed_over;  // the other environments that have packages
  bool is_only_toolkit = false;          // `builds` are a vendor's libraries, for want of any other
  bool may_change_library_path = false;
};

}  // namespace willrun
