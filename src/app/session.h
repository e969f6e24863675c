#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/check.h"

namespace willrun {

/// Machines that were found once, for a program that embeds willrun. It never changes, so threads
/// may share it.
class Session {
 public:
  /// `names` are as for --on; none is this machine. Throws Error if one cannot be read.
  explicit Session(std::vector<std::string> names);

  /// The same machine with its free memory read again. Any other than this one stays as it is.
  [[nodiscard]] Session with_fresh_memory() const;

  [[nodiscard]] const Catalog& catalog() const { return *catalog_; }
  [[nodiscard]] const DevicesReport& found() const { return found_; }
  /// Throws Error unless there is just one.
  [[nodiscard]] const Machine& machine() const;

  /// No path means the active Python environment. One that cannot be read throws Error.
  [[nodiscard]] CheckReport check(std::vector<std::string> paths, bool strict,
                                  std::vector<std::string> packages = {},
                                  std::vector<std::string> ignored = {},
                                  LockOptions locks = {}) const;
  [[nodiscard]] PickReport pick(std::vector<std::string> candidates, LockOptions locks = {}) const;
  [[nodiscard]] std::vector<RocmInstall> rocm(std::string chosen, std::string application) const;

 private:
  [[nodiscard]] CheckRequest request_for(std::vector<std::string> paths) const;
  void look_at_live_machine();

  std::shared_ptr<const Catalog> catalog_;
  std::vector<std::string> names_;
  std::optional<LiveMachine> live_;
  DevicesReport found_;
};

/// Throws the first of them as an Error.
void throw_if_any(const std::vector<PathError>& errors);

}  // namespace willrun
