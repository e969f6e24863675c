#include "host/piped_child.h"

#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/process.h"

namespace willrun::host {

std::optional<std::string> find_program(const std::string& name, const Variables& variables) {
  const std::vector<std::string> endings =
      kIsWindows ? std::vector<std::string>{".exe", ".cmd", ".bat"} : std::vector<std::string>{""};
  const std::string folders =
      variables.contains("PATH") || kIsWindows ? value_in(variables, "PATH") : "/bin:/usr/bin";
  for (const std::string_view folder : split(folders, kIsWindows ? ";\"" : ":")) {
    if (!is_absolute_path(folder)) continue;
    for (const std::string& ending : endings) {
      std::string path = join_path(folder, name + ending);
      if (is_program(path)) return path;
    }
  }
  return std::nullopt;
}

}  // namespace willrun::host
