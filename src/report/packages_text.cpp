#include "report/packages_text.h"

#include "base/collections.h"
#include "base/format.h"

namespace willrun {

const PackageVerdict* package_named(std::string_view name, const Result& result) {
  return find_first(result.packages, [&](const PackageVerdict& each) { return each.name == name; });
}

std::string title_of(const PackageVerdict& package) {
  return package.version.empty() ? package.name : package.name + " " + package.version;
}

std::string describe_python(const PythonInstall& install) {
  return formatted("Python{} ({})", install.version ? " " + install.version->text() : "",
                   install.is_planned ? "not installed" : environment_kind_id(install.kind));
}

std::string least_driver_note(const Result& result) {
  if (result.packages.empty()) return "";  // a build says so in a finding
  if (result.least_driver.empty() || !result.device || result.device->driver.level) return "";
  return formatted("the environment needs driver {} or newer", result.least_driver);
}

}  // namespace willrun
