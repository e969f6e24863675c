#include "advice/installer.h"

#include <algorithm>

#include "advice/torch_builds.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "model/pep440.h"
#include "model/pep508.h"

namespace willrun {
namespace {

std::string name_in_conda(const Package& package) {
  if (is_plain_requirement(package.conda_name)) return package.conda_name;
  return package.is_torch() ? std::string(kTorchInConda) : package.name;
}

}  // namespace

Installer::Installer(const PythonEnvironment& environment, const Package& package)
    : environment_(&environment),
      pip_{.program = environment.install.interpreter,
           .is_managed = environment.install.is_managed,
           .ignores_user_site = environment.install.is_portable},
      conda_{PackageTool::Kind::Conda, environment.install.conda, environment.install.prefix} {
  // A path into an archive is of no use to a command, which then acts on the active environment.
  if (environment.install.is_packed) conda_.prefix.clear();
  // One that was made for another machine may lack its Python here, but must not borrow ours.
  if (pip_.program.empty() && environment.install.is_virtual()) {
    pip_.program = environment.install.prefix +
                   (environment.install.windows ? "/Scripts/python.exe" : "/bin/python");
  }
  if (environment.install.is_packed || pip_.program.empty()) pip_.program = "python";
  if (package.installer == InstalledBy::Uv ||
      (environment.install.kind == EnvironmentKind::Uv && environment.find("pip") == nullptr))
    pip_.kind = PackageTool::Kind::Uv;
  if (environment.install.uv_project && !environment.install.is_packed)
    project_ = {PackageTool::Kind::UvProject, "uv", environment.install.uv_project->folder};
}

bool Installer::is_required_as(const std::string& requirement) const {
  return std::ranges::any_of(environment_->packages, [&](const Package& package) {
    return std::ranges::any_of(package.requirements, [&](const PackageRequirement& each) {
      return each.need == Need::Sure && each.name + each.versions == requirement;
    });
  });
}

Install Installer::install(std::vector<std::string> requirements, InstallOptions options) const {
  // `uv sync` undoes what is not in the project's lock, which has all that its packages require.
  const bool is_locked = options.index.empty() && options.mode == InstallOptions::Mode::Usual &&
                         std::ranges::all_of(requirements, [&](const std::string& each) {
                           return is_required_as(each);
                         });
  return {is_locked ? pip_ : project_.value_or(pip_), std::move(requirements), std::move(options)};
}

std::vector<Action> Installer::replace(const std::vector<std::string>& old,
                                       std::vector<std::string> requirements,
                                       InstallOptions options) const {
  const Install replacement = install(std::move(requirements), std::move(options));
  const std::vector<std::string> in_project =
      environment_->install.uv_project.value_or(UvProject{}).dependencies;
  Removal from_project{replacement.tool};
  Removal from_conda{conda_};
  Removal others{pip_};
  for (const std::string& name : old) {
    const Package* package = environment_->find(name);
    if (package == nullptr) continue;
    if (package->installer == InstalledBy::Conda) {
      from_conda.names.push_back(name_in_conda(*package));
    } else {
      others.names.push_back(name);
    }
    if (replacement.tool == project_ && contains(in_project, name) &&
        !contains(replacement.requirements, name, name_in_requirement))
      from_project.names.push_back(name);
  }
  Uninstall uninstall{replacement, {from_project, from_conda, others}};
  std::erase_if(uninstall.removals, [](const Removal& each) { return each.names.empty(); });
  if (uninstall.removals.empty()) return {replacement};
  return {std::move(uninstall), replacement};
}

std::vector<Action> Installer::change(const Package& package, const std::string& versions) const {
  if (package.installer == InstalledBy::Conda)
    return {Install{conda_, {name_in_conda(package) + versions}}};
  if (!package.is_from_index || !is_plain_requirement(package.name + versions)) return {};
  return {install({package.name + versions})};
}

std::vector<Action> Installer::reinstall(const Package& package, InstallOptions::Mode mode) const {
  if (package.installer == InstalledBy::Conda)
    return {Install{conda_, {name_in_conda(package)}, {mode}}};
  const std::string requirement =
      formatted("{}=={}", package.name, public_version(package.version));
  const std::string label(local_label(package.version));
  // PyPI takes no version with a label, so such a one came from another index.
  const std::string index = torch_index_of(package, label);
  if (!package.is_from_index || !is_plain_requirement(requirement) ||
      (!label.empty() && index.empty()))
    return {};
  return {Install{pip_, {requirement}, {.mode = mode, .with_dependencies = false, .index = index}}};
}

bool is_plain_requirement(std::string_view text) {
  return !text.empty() && !text.starts_with('-') && std::ranges::all_of(text, [](char c) {
    return is_letter(c) || is_digit(c) ||
           std::string_view("-_.,*<>=!~[]").find(c) != std::string_view::npos;
  });
}

}  // namespace willrun
