#include "app/inspect.h"

#include <set>

#include "app/image_check.h"
#include "base/error.h"
#include "base/without_login.h"
#include "fs/disk.h"
#include "pyenv/install.h"

namespace willrun {

InspectReport inspect(const std::vector<std::string>& paths, const Catalog& catalog,
                      const Progress& progress) {
  const Target here = this_machine();
  InspectReport report;
  std::set<std::string_view> seen;
  for (const std::string& path : paths) {
    if (!seen.insert(path).second) continue;
    try {
      if (const auto image = find_image({path, here, catalog, progress})) {
        report.artifacts.push_back(inspect_image(*image, path, catalog));
        continue;
      }
      // An interpreter stands for its environment's packages.
      const auto install =
          here.files->is_folder(path) ? std::nullopt : find_python_install(path, here);
      for (const std::string& each : install ? install->site_folders : std::vector{path})
        report.artifacts.push_back(
            read_artifact(*here.files, each, catalog, {DataSearch::Always, progress}));
    } catch (const Error& error) {
      report.errors.push_back({without_login(path), error.what()});
    }
  }
  return report;
}

}  // namespace willrun
