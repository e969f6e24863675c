#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/check.h"
#include "lock/lock_file.h"
#include "wheels/wheel_store.h"

namespace willrun {

/// Where the request lets wheels be taken from.
WheelAccess wheel_access(const CheckRequest& request, const Progress& progress);

/// A lock file, a requirements file or a `pypi:` requirement.
class LockSource {
 public:
  /// Nothing where `path` is none of them. It borrows the request.
  static std::optional<LockSource> find(const std::string& path, const CheckRequest& request);
  /// An earlier state of this one, as `git show` gives it under any name or through a pipe.
  [[nodiscard]] LockSource earlier(const std::string& path) const;

  struct Planned {
    InstallPlan plan;
    bool is_resolved = true;  // or else that would take the network
    bool is_pips = false;     // pip would install it, and not uv
    std::vector<std::string> index_urls;
    std::vector<std::string> left_out;  // packages whose requirements only a build would tell
  };
  [[nodiscard]] Planned plan_for(const Machine& machine) const;

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The one that its packages' lines are in; empty for a requirement.
  [[nodiscard]] std::string file() const { return names_network() ? "" : path_; }
  [[nodiscard]] bool names_network() const { return !requirement_.empty(); }
  [[nodiscard]] EditRequirements::File edited() const;

 private:
  LockSource(const std::string& path, const CheckRequest& request);

  [[nodiscard]] std::optional<PythonAbi> likely_python(bool takes_active) const;
  [[nodiscard]] Planned resolve_for(HostInfo host) const;

  const CheckRequest* request_;
  std::string path_;
  LockSurroundings surroundings_;
  std::optional<LockFile> lock_;  // a requirements file has neither this nor the next
  std::string requirement_;
};

}  // namespace willrun
