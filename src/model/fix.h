#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "base/shell.h"

// A fix says what to do as actions. Only report/commands.cpp turns them into text.

namespace willrun {

struct SetVariable {
  std::string name;
  std::string value;

  bool operator==(const SetVariable&) const = default;
};

/// Puts an entry first in a variable that holds a list of paths.
struct PrependToVariable {
  std::string name;
  std::string entry;
  bool is_empty = false;  // so far; an empty entry left behind would mean the current folder

  bool operator==(const PrependToVariable&) const = default;
};

struct UnsetVariable {
  std::string name;

  bool operator==(const UnsetVariable&) const = default;
};

/// Tells a build from source which GPUs to compile for.
struct SetBuildTargets {
  enum class Through : uint8_t { Environment, CMake };

  Through through = Through::Environment;
  std::string name;
  std::vector<std::string> targets;

  bool operator==(const SetBuildTargets&) const = default;
};

/// The tool that changes one Python environment.
struct PackageTool {
  enum class Kind : uint8_t { Pip, Uv, UvProject, Conda };

  Kind kind = Kind::Pip;
  std::string program;  // the environment's Python, or the conda or mamba that made it
  std::string prefix;   // conda's, which is empty for the active one, or the uv project's folder
  bool is_managed = false;         // by the system, so that pip must be told to go ahead
  bool ignores_user_site = false;  // as the program that this Python is shipped for does

  bool operator==(const PackageTool&) const = default;
};

struct InstallOptions {
  enum class Mode : uint8_t {
    Usual,
    Upgrade,
    Reinstall,
    Overwrite,  // without removing it first, which pip cannot do once its record is lost
    FromSource,
  };

  Mode mode = Mode::Usual;
  bool with_dependencies = true;
  bool allows_prerelease = false;
  std::string index;  // a URL; empty for the user's own

  bool operator==(const InstallOptions&) const = default;
};

struct Install {
  PackageTool tool;
  std::vector<std::string> requirements;
  InstallOptions options;

  bool operator==(const Install&) const = default;
};

struct Removal {
  PackageTool tool;
  std::vector<std::string> names;

  bool operator==(const Removal&) const = default;
};

/// Makes room for `replacement`, but only once a trial has shown that it can be installed.
struct Uninstall {
  Install replacement;
  std::vector<Removal> removals;

  bool operator==(const Uninstall&) const = default;
};

struct InstallSystemPackages {
  enum class Manager : uint8_t { Apt, Dnf, Zypper };

  Manager manager = Manager::Apt;
  std::vector<std::string> names;
  bool is_in_container = false;  // which usually has neither sudo nor lists of packages

  bool operator==(const InstallSystemPackages&) const = default;
};

struct RunProgram {
  std::vector<std::string> words;

  bool operator==(const RunProgram&) const = default;
};

/// A line that needs a POSIX shell, such as a pipeline. It is printed as it is, so it must never
/// hold text from a file that is being checked.
struct RunScript {
  std::string line;

  bool operator==(const RunScript&) const = default;
};

/// For a lock file, in the place of installing: a change to the file that the lock is made from.
struct EditRequirements {
  enum class File : uint8_t { Pyproject, Requirements };

  File file = File::Requirements;
  std::vector<std::string> requirements;  // each takes the place of any with the same name
  std::vector<std::string> constraints;   // on packages that others bring in
  std::vector<std::string> removed;       // names that the file itself asks for
  std::vector<std::string> excluded;      // names that others bring in
  std::string index;                      // a URL, for the requirements; empty for the user's own
  bool allows_prerelease = false;

  bool operator==(const EditRequirements&) const = default;
};

using Action =
    std::variant<SetVariable, PrependToVariable, UnsetVariable, SetBuildTargets, Install, Uninstall,
                 InstallSystemPackages, RunProgram, RunScript, EditRequirements>;

struct Fix {
  std::string text;
  std::vector<Action> actions;
  bool keeps_build = false;        // it changes the machine or a setting instead
  Shell shell = Shell::Posix;      // that its commands will be pasted into
  bool is_for_dockerfile = false;  // so that they are ENV and RUN lines instead

  /// The first action of that kind, or null.
  template <typename Kind>
  [[nodiscard]] const Kind* find() const {
    for (const Action& action : actions) {
      if (const Kind* found = std::get_if<Kind>(&action)) return found;
    }
    return nullptr;
  }

  bool operator==(const Fix&) const = default;
};

}  // namespace willrun
