#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fs/target.h"
#include "model/container.h"

namespace willrun {

struct StartedCommand {
  std::optional<CommandFault> fault;
  std::string program;            // the binary that it comes to; empty where that is not known
  bool is_sure = true;            // no script runs before it
  bool runs_python_file = false;  // the command itself gives Python a script or a module
};

StartedCommand start_command(std::vector<std::string> command, const Target& image);

/// What keeps a virtual environment that was copied into the image from starting.
std::optional<CommandFault> fault_of_environment(const PythonInstall& install, const Target& image);

/// Empty where no folder of the list `folders` has such a program.
std::string program_on_path(std::string_view name, const std::string& folders, const Target& image);

}  // namespace willrun
