#pragma once

#include <optional>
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

/// Why an image's command does not start, or does not reach what the image was built to run.
struct CommandFault {
  enum class Kind : uint8_t {
    NotOnPath,  // `other` is a program that may have been meant
    Absent,
    DanglingLink,  // to `other`
    NotExecutable,
    CarriageReturn,   // after the #! line
    LostInterpreter,  // the script names `other`
    LostLoader,       // the program names `other`
    OtherPython,      // a virtual environment's interpreter is really `other`
    UnseenPackages,   // this interpreter does not import those in `other`
  };

  Kind kind = Kind::Absent;
  std::string file;
  std::string other;
  bool is_sure = true;  // no script runs before it, which might mend it
};

/// The parts of an image that decide its verdict.
struct ImageContents {
  std::vector<PythonEnvironment> environments;
  std::vector<Artifact> builds;          // each is a folder, and its files are relative to that
  std::vector<std::string> passed_over;  // the other environments that have packages
  bool is_only_toolkit = false;          // `builds` are a vendor's libraries, for want of any other
  bool may_change_library_path = false;
  bool has_uv = false;
  std::optional<CommandFault> fault;
  std::optional<Artifact> starter;  // the command's program, if it shows no use of a GPU itself
};

}  // namespace willrun
