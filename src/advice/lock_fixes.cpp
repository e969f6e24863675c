// What is installed into a locked environment is gone at its next sync. So a fix changes the file
// that the lock is made from. A package that only came along gets a constraint, which lapses if it
// is no longer needed.

#include "advice/lock_fixes.h"

#include <algorithm>

#include "advice/installer.h"
#include "advice/pins.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "model/pep440.h"
#include "model/pep508.h"

namespace willrun {
namespace {

const LockedPackage* locked_package(const InstallPlan& plan, const std::string& name) {
  return find_first(plan.packages, [&](const LockedPackage& each) { return each.name == name; });
}

void add_requirement(EditRequirements& edit, std::string requirement, const InstallOptions& options,
                     const InstallPlan& plan) {
  const auto wanted = Pep508Requirement::parse(requirement);
  const LockedPackage* locked = wanted ? locked_package(plan, wanted->name) : nullptr;
  if (!wanted || locked == nullptr) {
    edit.requirements.push_back(std::move(requirement));
    return;
  }
  // A resolver keeps a locked release for as long as that is allowed.
  if (options.mode == InstallOptions::Mode::Upgrade && wanted->specifiers.empty() &&
      PackageVersion::parse(locked->version))
    requirement += formatted(">{}", public_version(locked->version));
  // uv heeds an index only for what the project itself asks for, and a constraint has no extras.
  const bool is_asked = locked->is_direct || !options.index.empty() || !wanted->extras.empty();
  (is_asked ? edit.requirements : edit.constraints).push_back(std::move(requirement));
}

void add_removals(EditRequirements& edit, const Uninstall& uninstall, const InstallPlan& plan,
                  bool excludes_others) {
  for (const Removal& removal : uninstall.removals) {
    for (const std::string& name : removal.names) {
      const LockedPackage* locked = locked_package(plan, name);
      if (locked == nullptr ||
          contains(uninstall.replacement.requirements, name, name_in_requirement))
        continue;
      if (locked->is_direct) edit.removed.push_back(name);
      if (!locked->is_direct && excludes_others) edit.excluded.push_back(name);
    }
  }
}

std::string instruction_for(const EditRequirements& edit) {
  const bool is_project = edit.file == EditRequirements::File::Pyproject;
  const std::string_view file = is_project ? "pyproject.toml" : "the requirements";
  std::vector<std::string> steps;
  if (!edit.removed.empty()) steps.push_back("remove " + list_in_words(edit.removed));
  if (!is_project && !edit.excluded.empty())
    steps.push_back(
        formatted("keep {} out, as uv's --excludes does", list_in_words(edit.excluded)));
  if (!edit.requirements.empty() || !edit.constraints.empty() ||
      (is_project && !edit.excluded.empty()))
    steps.emplace_back("add these entries, keeping those for other packages");
  return formatted(". In {}, {}", file, join(steps, ", and "));
}

void write_as_edit(Fix& fix, const InstallPlan& plan, EditRequirements::File file,
                   bool excludes_others) {
  EditRequirements edit{.file = file};
  for (const Action& action : fix.actions) {
    const auto* install = std::get_if<Install>(&action);
    if (install == nullptr || install->options.mode > InstallOptions::Mode::Upgrade) continue;
    for (const std::string& each : install->requirements)
      add_requirement(edit, each, install->options, plan);
    edit.index = install->options.index;
    edit.allows_prerelease = install->options.allows_prerelease;
  }
  if (const auto* uninstall = fix.find<Uninstall>())
    add_removals(edit, *uninstall, plan, excludes_others);
  std::erase_if(fix.actions, [](const Action& action) {
    return std::holds_alternative<Install>(action) || std::holds_alternative<Uninstall>(action);
  });
  if (edit == EditRequirements{.file = file}) return;
  fix.text += instruction_for(edit);
  fix.actions.insert(fix.actions.begin(), std::move(edit));
}

/// "<" where an earlier release may cure the finding, ">" where a later one may, and else nothing.
std::string_view curing_direction(const Finding& finding, const Result& result,
                                  const Catalog& catalog) {
  if (finding.effect != Effect::Fails) return "";
  if (finding.code == Code::DriverTooOld || finding.code == Code::SystemTooOld) return "<";
  const NvidiaTarget* row = result.device ? catalog.nvidia_target(*result.device) : nullptr;
  if (!finding.is(Trait::LacksCode) || row == nullptr || !result.toolkit) return "";
  if (row->last_cuda && row->last_cuda->major < result.toolkit->major) return "<";
  return result.toolkit < row->first_cuda ? ">" : "";
}

/// Whether it can move only together with another package.
bool is_held(const std::string& name, const PythonEnvironment* environment) {
  return environment != nullptr &&
         std::ranges::any_of(pins_on(name, *environment), [](const Pin& pin) {
           return pin.requirement->versions.starts_with("==");
         });
}

/// Another release of that one will bring its own.
bool comes_with_another(const Finding& finding, const std::vector<Finding*>& others) {
  return finding.origin && std::ranges::any_of(others, [&](const Finding* other) {
           return other->package != finding.package &&
                  contains(finding.origin->chain, other->package);
         });
}

bool installs_another(const Finding& finding) {
  return std::ranges::any_of(finding.fixes,
                             [](const Fix& fix) { return fix.find<Install>() != nullptr; });
}

}  // namespace

void offer_other_releases(Result& result, const InstallPlan& plan,
                          const PythonEnvironment* environment, const Catalog& catalog) {
  for (const std::string_view direction : {"<", ">"}) {
    std::vector<Finding*> cured;
    for (Finding& finding : result.findings) {
      if (finding.origin && !finding.package.empty() && !installs_another(finding) &&
          curing_direction(finding, result, catalog) == direction)
        cured.push_back(&finding);
    }
    Install install;
    for (const Finding* finding : cured) {
      const LockedPackage* package = locked_package(plan, finding->package);
      if (package == nullptr || comes_with_another(*finding, cured)) continue;
      const std::string bound =
          formatted("{}{}{}", package->name, direction, public_version(package->version));
      if (package->is_from_index && PackageVersion::parse(package->version) &&
          is_plain_requirement(bound) && !is_held(package->name, environment))
        add_unique(install.requirements, bound);
    }
    if (install.requirements.empty()) continue;
    const Fix fix{formatted("Or try {} release, and check the new lock",
                            direction == "<" ? "an earlier" : "a later"),
                  {install}};
    for (Finding* finding : cured) finding->fixes.push_back(fix);
  }
}

void offer_old_releases(Result& result, const std::vector<Regression::Bump>& bumps,
                        const InstallPlan& plan, EditRequirements::File file) {
  Install install;
  for (const Regression::Bump& bump : bumps) {
    const std::string pin = formatted("{}=={}", bump.name, public_version(bump.was));
    // A label shows that it came from an index which the lock may no longer name.
    if (!bump.was.empty() && !bump.now.empty() && is_plain_requirement(pin) &&
        local_label(bump.was) == local_label(bump.now))
      install.requirements.push_back(pin);
  }
  if (install.requirements.empty()) return;
  Fix fix{"Stay with what the old lock had", {install}};
  write_as_edit(fix, plan, file, false);
  for (Finding& finding : result.findings) {
    if (finding.effect == Effect::None ||
        !contains(install.requirements, finding.package, name_in_requirement))
      continue;
    finding.fixes.insert(finding.fixes.begin(), fix);
  }
}

void write_as_edits(std::vector<Finding>& findings, const InstallPlan& plan,
                    EditRequirements::File file) {
  // What only made room goes with the release that required it, but an overlap's loser stays.
  std::vector<Fix> for_overlaps;
  for (const Finding& finding : findings) {
    if (finding.code == Code::PackagesOverlap) append(for_overlaps, finding.fixes);
  }
  for (Finding& finding : findings) {
    for (Fix& fix : finding.fixes) write_as_edit(fix, plan, file, contains(for_overlaps, fix));
  }
}

}  // namespace willrun
