// What is installed into a locked environment is gone at its next sync. So a fix changes the file
// that the lock is made from. A package that only came along gets a constraint, which lapses if it
// is no longer needed.

#include "advice/lock_fixes.h"

#include <algorithm>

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
    steps.push_back(formatted("keep {} out, as uv's --excludes does", list_in_words(edit.excluded)));
  if (!edit.requirements.empty() || !edit.constraints.empty() ||
      (is_project && !edit.excluded.empty()))
    steps.emplace_back("merge in these lines");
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

}  // namespace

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
