#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/lock.h"

namespace willrun {

/// Which kind of lock a file is, by its name or else by the `front` of its text. A copy with
/// another name, or a pipe, is recognised too.
std::optional<LockFormat> lock_format_of(std::string_view path, std::string_view front);

struct ParsedLock;

/// What the project of a uv.lock names itself, on any machine and without its extras and groups.
/// Only its own table is parsed. Throws Error if that is malformed.
std::vector<std::string> uv_project_dependencies(std::string_view text);

/// What lies beside a lock. Each text may be empty.
struct LockSurroundings {
  std::string folder;     // that its relative paths start from
  std::string pyproject;  // the text of pyproject.toml, which names uv's default groups
};

/// uv's indexes, each as "NAME=URL" or as its URL. None for a text that is no TOML.
std::vector<std::string> indexes_in_pyproject(std::string_view text);

/// A pylock.toml, a uv.lock or pip's installation report.
class LockFile {
 public:
  /// `text` is UTF-8. Throws Error, which names the line, for a malformed lock or a newer format.
  LockFile(LockFormat format, std::string_view text, const LockSurroundings& surroundings);

  [[nodiscard]] LockFormat format() const;

  /// Where `host` leaves its system, CPU or Python open, this takes the one on which most of the
  /// lock installs from wheels. Among those that are as good it prefers Linux, x86-64 and
  /// `likely_python`, and then the oldest Python. Neither a few packages that would have to be
  /// built, nor a wrong Python, is a reason for another platform. An open release of the C library
  /// or of macOS suits every wheel, and stays open. A plan with a refusal has no packages. Throws
  /// Error for an extra or a group that the lock lacks, or for those that it declares to conflict.
  [[nodiscard]] InstallPlan plan_for(const HostInfo& host, const LockChoice& choice,
                                     std::optional<PythonAbi> likely_python = {}) const;

 private:
  std::shared_ptr<const ParsedLock> lock_;
};

}  // namespace willrun
