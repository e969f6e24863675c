#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/lock.h"
#include "model/variables.h"

// willrun has no resolver. It asks the user's own uv or pip, which then use their own settings.

namespace willrun {

struct ResolveRequest {
  std::string file;                       // a requirements file, or else:
  std::vector<std::string> requirements;  // such as "vllm==0.36.0"
  HostInfo host;                          // its system, CPU and Python are all filled in
  std::vector<std::string> wheel_folders;
  bool may_use_network = false;
  Variables variables;
};

struct ResolvedRequirements {
  LockFormat format = LockFormat::Pylock;
  /// Of the lock that the tool wrote. It may hold logins, and paths from the current folder.
  std::string text;
  /// Packages that would have to be built to learn what they require, and so were left out of it.
  std::vector<std::string> source_only;
  /// The indexes that the requirements file or the tool's settings name, with their logins, which
  /// the lock's URLs lack. They are never shown or saved.
  std::vector<std::string> index_urls;

  /// A package that the user's own lines name.
  struct Asked {
    std::string name;
    size_t line = 0;                  // 0 for a requirement by itself
    std::vector<std::string> sha256;  // that its file may have, if the line lists any
  };
  std::vector<Asked> asked;
};

/// Nothing is built or installed. Empty where it would take the network, which may not be used.
/// Throws Error, with the tool's reason and no secret, where the requirements cannot be met.
std::optional<ResolvedRequirements> resolve_requirements(const ResolveRequest& request);

}  // namespace willrun
