#include "pyenv/uv_project.h"

#include "base/encoding.h"
#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "lock/lock_file.h"

namespace willrun {

std::optional<UvProject> find_uv_project(const FileTree& files, const std::string& prefix) {
  constexpr size_t kLargestLock = 64U << 20U;
  UvProject project{parent_path(prefix)};
  const std::string path = join_path(project.folder, "uv.lock");
  if (base_name(prefix) != ".venv" || !files.exists(path)) return std::nullopt;
  const std::string lock = decode_text(files.read_text(path, kLargestLock));
  try {
    project.dependencies = uv_project_dependencies(lock);
  } catch (const Error&) {
    // The environment is what is being judged, and it is the project's all the same.
    return project;
  }
  return project;
}

}  // namespace willrun
