#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lock/document.h"
#include "lock/lock_file.h"
#include "model/lock.h"
#include "model/wheel_tags.h"

// What a lock of any format holds, for all machines.

namespace willrun {

struct OfferedWheel {
  WheelFile file;
  WheelTags tags;
};

/// Specifiers such as ">=3.10". Empty ones take any Python.
struct PythonRange {
  std::string specifiers;
  size_t line = 0;
};

/// A dependency in a uv.lock.
struct LockEdge {
  size_t entry = 0;
  std::vector<std::string> extras;
  std::string marker;
};

using NamedLockEdges = std::map<std::string, std::vector<LockEdge>>;

struct LockEntry {
  LockedPackage package;  // without what depends on the machine
  std::vector<OfferedWheel> wheels;
  bool is_own = false;  // the project, or a member of its workspace
  std::string marker;
  PythonRange python;

  std::vector<LockEdge> edges;
  NamedLockEdges extras;
  NamedLockEdges groups;
};

/// An extra, a group or a whole project, which uv may not install together with another.
struct ConflictItem {
  std::string code;  // by which markers know it
  std::string text;
};

struct ParsedLock {
  LockFormat format = LockFormat::Pylock;
  std::string project;
  std::vector<LockEntry> entries;

  PythonRange python;
  std::vector<std::string> environments;  // markers, of which one must hold if there are any
  size_t environments_line = 0;
  HostInfo made_on;  // as far as it says

  std::vector<std::string> extras;
  std::vector<std::string> groups;
  std::vector<std::string> default_groups;

  /// Where the walk through a uv.lock starts. The first stands for what belongs to no package: a
  /// script's requirements, and the groups of a workspace that is no project.
  std::vector<size_t> roots;
  std::vector<std::vector<ConflictItem>> conflicts;
};

ParsedLock read_pylock(const LockValue& document, const LockSurroundings& surroundings);
ParsedLock read_uv_lock(const LockValue& document, const LockSurroundings& surroundings);
ParsedLock read_pip_report(const LockValue& document, const LockSurroundings& surroundings);

/// "extra-3-app-cpu" for the `kind` "extra", and likewise for a "group" or a "project".
std::string conflict_code(std::string_view kind, std::string_view package,
                          std::string_view name = {});

}  // namespace willrun
