#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/host.h"

// What a lock file would install on one machine.

namespace willrun {

enum class LockFormat : uint8_t { Pylock, Uv, PipReport };

/// Where a wheel is to be had. It has a URL, a path, or both.
struct WheelFile {
  std::string name;    // of the file, which holds its tags
  std::string url;     // it may hold a login, so it is never shown or saved
  std::string path;    // on this machine
  std::string sha256;  // in lower-case hex; empty where the lock has none
  std::optional<uint64_t> size;

  bool operator==(const WheelFile&) const = default;
};

struct LockedPackage {
  std::string name;  // in lower case, with hyphens
  std::string version;
  size_t line = 0;                 // of its name in the lock, counted from 1
  std::optional<WheelFile> wheel;  // the one that an installer would take
  /// It could be built, from an archive, a repository or a folder. With neither this nor a wheel,
  /// the install fails.
  bool has_source = false;
  std::vector<std::string> other_wheels;  // their names; only where none of them suits
  bool is_from_index = true;              // and not from a folder, file or URL of its own
  bool is_direct = false;                 // the project or the user asks for it by name
  std::vector<std::string> dependencies;  // those that apply, where the lock lists them

  bool operator==(const LockedPackage&) const = default;
};

struct InstallPlan {
  /// The machine's, with the operating system, the CPU and the Python filled in where it leaves
  /// them open.
  HostInfo host;
  std::string project;  // the name of the one that the lock is for, if it says
  /// By name. The project itself and the members of its workspace are not among them.
  std::vector<LockedPackage> packages;

  /// Why an installer would refuse the whole lock for this host.
  struct Refusal {
    enum class Kind : uint8_t { Python, Platform };

    Kind kind = Kind::Python;
    std::string wanted;  // as the lock spells it: ">=3.12", or the markers of its environments
    size_t line = 0;

    bool operator==(const Refusal&) const = default;
  };
  std::optional<Refusal> refusal;
};

/// Which of a lock's optional parts are installed.
struct LockChoice {
  std::vector<std::string> extras;
  std::vector<std::string> groups;  // beside the default ones
  bool has_all_extras = false;
  bool has_default_groups = true;
};

}  // namespace willrun
