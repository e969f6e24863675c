// Each finding comes with the fixes that would suit it alone. These steps turn them into one plan:
//
// 1. No other torch is offered where a package that pins it would still fail.
// 2. A package that one fix replaces gets no other fix that installs or rebuilds, and no fix
//    brings it back.
// 3. Each install keeps to the pins of the packages that stay, or else says which is in the way.
// 4. What a release requires no longer counts once another fix changes that release.
// 5. What is merely lacking is installed in one step.

#include "advice/plan.h"

#include <algorithm>

#include "advice/installer.h"
#include "advice/package_fixes.h"
#include "advice/pins.h"
#include "advice/torch_builds.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "model/pep440.h"
#include "model/pep508.h"

namespace willrun {
namespace {

bool counts(const Finding& finding) { return finding.severity != Severity::Note; }

bool installs_something(const Fix& fix) {
  return fix.find<Install>() != nullptr || fix.find<InstallSystemPackages>() != nullptr;
}

bool needs_other_build(const Finding& finding) {
  return counts(finding) && finding.is(Trait::OtherBuildCures);
}

/// The packages that it removes for good, or takes from another index.
std::vector<std::string> replaced_by(const Fix& fix) {
  std::vector<std::string> names;
  const auto* install = fix.find<Install>();
  if (install == nullptr) return names;
  if (const auto* uninstall = fix.find<Uninstall>()) {
    for (const Removal& removal : uninstall->removals) append(names, removal.names);
  }
  for (const std::string& requirement : install->requirements) {
    const std::string name = name_in_requirement(requirement);
    std::erase(names, name);
    if (!install->options.index.empty()) names.push_back(name);
  }
  return names;
}

Fix joint_fix(const std::vector<std::string>& pinning, const PythonEnvironment& environment,
              const Device& device, const Catalog& catalog) {
  const Package& torch = *environment.find(kTorchPackage);
  std::vector<std::string> all = pinning;
  all.emplace_back(kTorchPackage);
  const int major = newest_major_for(device, catalog);
  const std::string wanted =
      major != 0 && major < environment.cuda_major_of(torch)
          ? formatted("builds of {} for CUDA {}", list_in_words(all), major)
          : formatted("{} builds of {}", stack_name(device.vendor), list_in_words(all));
  return {formatted("Use {} that cover {}. {} {} torch {}, so changing torch alone will not help",
                    wanted, device.arch, list_in_words(pinning),
                    pinning.size() == 1 ? "pins" : "pin", public_version(torch.version))};
}

void change_torch_with_its_users(std::vector<Finding>& findings,
                                 const PythonEnvironment& environment, const Device& device,
                                 const Catalog& catalog) {
  const auto fails = [&](std::string_view name) {
    return std::ranges::any_of(findings, [&](const Finding& each) {
      return each.package == name && needs_other_build(each) && each.effect == Effect::Fails;
    });
  };
  const auto is_torchs = [](const Finding& each) {
    return each.package == kTorchPackage && needs_other_build(each);
  };
  if (std::ranges::none_of(findings, is_torchs)) return;
  std::vector<std::string> pinning;
  for (const Pin& pin : pins_on(std::string(kTorchPackage), environment)) {
    const std::string& versions = pin.requirement->versions;
    if ((versions.starts_with("==") || versions.starts_with("~=")) && !pin.by->choice &&
        !is_torch_companion(pin.by->name) && fails(pin.by->name))
      add_unique(pinning, pin.by->name);
  }
  if (pinning.empty()) return;
  const Fix joint = joint_fix(pinning, environment, device, catalog);
  for (Finding& finding : findings) {
    const bool is_bound = finding.package == kTorchPackage || is_torch_companion(finding.package) ||
                          contains(pinning, finding.package);
    const bool is_cured = is_bound && needs_other_build(finding);
    const auto is_in_vain = [&](const Fix& fix) {
      return (is_cured && !fix.keeps_build) || contains(replaced_by(fix), kTorchPackage);
    };
    if (std::erase_if(finding.fixes, is_in_vain) > 0 || is_cured) finding.fixes.push_back(joint);
  }
}

/// Whether the fix has no point once the finding's package has been replaced.
bool is_for_present_build(const Fix& fix, const Finding& finding) {
  return !fix.keeps_build &&
         (fix.find<Install>() != nullptr || finding.is(Trait::OtherBuildCures) ||
          finding.code == Code::RequirementConflict || !finding.symbol.empty());
}

/// Whether `fix` brings back a package that `other` removes for good, or replaces only what `other`
/// replaces too.
bool gives_way_to(const Fix& fix, const Fix& other) {
  const auto* install = fix.find<Install>();
  const auto* others = other.find<Install>();
  if (install == nullptr || others == nullptr || fix == other) return false;
  const std::vector<std::string> its = replaced_by(fix);
  const std::vector<std::string> theirs = replaced_by(other);
  const auto is_brought_back = [&](const std::string& name) {
    return contains(install->requirements, name, name_in_requirement) &&
           !contains(others->requirements, name, name_in_requirement);
  };
  const auto is_theirs = [&](const std::string& name) { return contains(theirs, name); };
  return std::ranges::any_of(theirs, is_brought_back) ||
         (!its.empty() && std::ranges::all_of(its, is_theirs));
}

/// The replacements that the findings offer first, less those that give way to an earlier one.
std::vector<Fix> leading_replacements(const std::vector<Finding>& findings) {
  std::vector<Fix> offered;
  for (const Finding& finding : findings) {
    if (counts(finding) && !finding.fixes.empty() && !replaced_by(finding.fixes.front()).empty())
      add_unique(offered, finding.fixes.front());
  }
  // That of torch takes its companions along, and so goes before theirs. The choice between two
  // packages that overlap knows least about which of them works.
  std::ranges::stable_sort(offered, {}, [&](const Fix& fix) {
    const bool is_for_overlap = std::ranges::any_of(findings, [&](const Finding& each) {
      return each.code == Code::PackagesOverlap && contains(each.fixes, fix);
    });
    return std::pair(!contains(replaced_by(fix), kTorchPackage), is_for_overlap);
  });
  std::vector<Fix> leading;
  for (const Fix& fix : offered) {
    if (std::ranges::none_of(leading, [&](const Fix& other) { return gives_way_to(fix, other); }))
      leading.push_back(fix);
  }
  return leading;
}

void put_in_place_of_others(const Fix& replacement, Finding& finding) {
  if (contains(finding.fixes, replacement)) return;
  const auto is_moot = [&](const Fix& fix) { return is_for_present_build(fix, finding); };
  if (std::erase_if(finding.fixes, is_moot) > 0)
    finding.fixes.insert(finding.fixes.begin(), replacement);
}

void follow_replacements(std::vector<Finding>& findings) {
  const std::vector<Fix> leading = leading_replacements(findings);
  for (Finding& finding : findings) {
    for (const Fix& other : leading) {
      if (!finding.fixes.empty() && !contains(leading, finding.fixes.front()) &&
          gives_way_to(finding.fixes.front(), other))
        finding.fixes.front() = other;
    }
    const Fix* replacement = find_first(
        leading, [&](const Fix& fix) { return contains(replaced_by(fix), finding.package); });
    if (replacement != nullptr) put_in_place_of_others(*replacement, finding);
  }
}

/// What else is found in a package that has been overwritten is found in another's files.
void mend_overwritten_first(std::vector<Finding>& findings) {
  for (const Finding& overlap : findings) {
    if (overlap.code != Code::PackagesOverlap || overlap.effect != Effect::Fails ||
        overlap.fixes.empty())
      continue;
    const Fix fix = overlap.fixes.front();
    for (Finding& finding : findings) {
      if (finding.package == overlap.package && finding.code != Code::PackagesOverlap)
        put_in_place_of_others(fix, finding);
    }
  }
}

/// Adds the pins' ceilings to the requirement. Returns the pin that rules it out, if one does.
std::optional<Pin> keep_to_pins(std::string& requirement, const PythonEnvironment& environment,
                                const std::vector<std::string>& changing) {
  const auto wanted = Pep508Requirement::parse(requirement);
  if (!wanted) return std::nullopt;
  std::string specifiers = wanted->specifiers;
  const bool is_exact = specifiers.starts_with("==") && !specifiers.ends_with('*');
  for (const Pin& pin : pins_on(wanted->name, environment, changing)) {
    // PyTorch's index adds the label that a pin may ask for.
    if (pin.requirement->versions.starts_with(wanted->specifiers + "+")) continue;
    if (!can_meet_both(specifiers, pin.requirement->versions)) return pin;
    for (const std::string_view clause : split(pin.requirement->versions, ",")) {
      // The installer takes the newest release, and so needs no floor.
      if (is_exact || clause.starts_with('>') || contains(split(specifiers, ","), clause) ||
          !is_plain_requirement(clause))
        continue;
      const std::string more = formatted("{}{}", specifiers.empty() ? "" : ",", clause);
      specifiers += more;
      requirement += more;
    }
  }
  return std::nullopt;
}

void keep_to_pins(Fix& fix, const PythonEnvironment& environment) {
  const std::vector<std::string> changing = replaced_by(fix);
  std::optional<Pin> obstacle;
  const auto amend = [&](Install& install) {
    if (install.tool.kind == PackageTool::Kind::Conda) return;  // its solver sees to that
    for (std::string& requirement : install.requirements) {
      if (!obstacle) obstacle = keep_to_pins(requirement, environment, changing);
    }
  };
  for (Action& action : fix.actions) {
    if (auto* install = std::get_if<Install>(&action)) amend(*install);
    if (auto* uninstall = std::get_if<Uninstall>(&action)) amend(uninstall->replacement);
  }
  if (obstacle) fix = blocked_fix(fix.text, {*obstacle});
}

/// Whether it is about what this release asks for. A library with a command of its own keeps that.
bool is_about_requirement(const Finding& finding) {
  if (finding.code == Code::MissingLibrary)
    return finding.fixes.empty() || finding.fixes.front().actions.empty();
  return finding.code == Code::RequirementConflict || finding.code == Code::MissingRequirement;
}

/// The installed packages that the fix moves to another release.
std::vector<std::string> moved_by(const Fix& fix, const PythonEnvironment& environment) {
  std::vector<std::string> names;
  const auto* install = fix.find<Install>();
  if (install == nullptr) return names;
  for (const std::string& requirement : install->requirements) {
    const auto wanted = Pep508Requirement::parse(requirement);
    const Package* installed = wanted ? environment.find(wanted->name) : nullptr;
    if (wanted && installed != nullptr &&
        satisfies(installed->version, wanted->specifiers) == false)
      names.push_back(wanted->name);
  }
  return names;
}

/// The installer brings what the new release requires, which may rule out what the old one did.
void drop_outgoing_requirements(std::vector<Finding>& findings,
                                const PythonEnvironment& environment) {
  for (const Finding& leader : findings) {
    if (!counts(leader) || leader.fixes.empty()) continue;
    const Fix fix = leader.fixes.front();
    const auto* install = fix.find<Install>();
    if (install == nullptr || !install->options.with_dependencies) continue;
    const std::vector<std::string> moved = moved_by(fix, environment);
    for (Finding& finding : findings) {
      if (&finding != &leader && is_about_requirement(finding) && contains(moved, finding.package))
        finding.fixes = {fix};
    }
  }
}

/// `uv add --index` would put that index before PyPI for every package of the project.
void ask_for_explicit_index(Fix& fix) {
  const auto* install = fix.find<Install>();
  if (install == nullptr || install->tool.kind != PackageTool::Kind::UvProject ||
      install->options.index.empty())
    return;
  fix.text += formatted(
      ". First add {} to pyproject.toml as a [[tool.uv.index]] with explicit = true, and name it "
      "for {} in [tool.uv.sources]",
      install->options.index, install->requirements.size() == 1 ? "the package" : "these packages");
}

/// Whether it installs something, and does nothing that another such fix could undo.
bool only_adds(const Fix& fix) {
  const auto is_additive = [](const Action& action) {
    const auto* install = std::get_if<Install>(&action);
    return install != nullptr ? install->options == InstallOptions{}
                              : std::holds_alternative<InstallSystemPackages>(action) ||
                                    std::holds_alternative<PrependToVariable>(action);
  };
  return !fix.actions.empty() && std::ranges::all_of(fix.actions, is_additive);
}

bool agrees_with(const std::vector<Action>& actions, const Fix& fix) {
  const auto* install = fix.find<Install>();
  if (install == nullptr) return true;
  const auto clashes = [&](const std::string& planned) {
    const auto one = Pep508Requirement::parse(planned);
    return one && std::ranges::any_of(install->requirements, [&](const std::string& wanted) {
             const auto other = Pep508Requirement::parse(wanted);
             return other && other->name == one->name &&
                    !can_meet_both(one->specifiers, other->specifiers);
           });
  };
  return std::ranges::none_of(actions, [&](const Action& action) {
    const auto* planned = std::get_if<Install>(&action);
    return planned != nullptr && std::ranges::any_of(planned->requirements, clashes);
  });
}

void add_action(std::vector<Action>& actions, const Action& action) {
  const auto* install = std::get_if<Install>(&action);
  const auto* system = std::get_if<InstallSystemPackages>(&action);
  for (Action& each : actions) {
    if (auto* same = std::get_if<Install>(&each);
        same != nullptr && install != nullptr && same->tool == install->tool) {
      for (const std::string& name : install->requirements) add_unique(same->requirements, name);
      return;
    }
    if (auto* same = std::get_if<InstallSystemPackages>(&each);
        same != nullptr && system != nullptr) {
      for (const std::string& name : system->names) add_unique(same->names, name);
      return;
    }
  }
  add_unique(actions, action);
}

}  // namespace

void plan_fixes(std::vector<Finding>& findings, const PythonEnvironment& environment,
                const Device* device, const Catalog& catalog) {
  if (device != nullptr) change_torch_with_its_users(findings, environment, *device, catalog);
  follow_replacements(findings);
  mend_overwritten_first(findings);
  for (Finding& finding : findings) {
    for (Fix& fix : finding.fixes) {
      keep_to_pins(fix, environment);
      ask_for_explicit_index(fix);
    }
  }
  drop_outgoing_requirements(findings, environment);
  join_installs(findings);
}

void join_installs(std::vector<Finding>& findings) {
  Fix joined{"Install all that is missing or of the wrong release"};
  std::vector<Fix*> parts;
  for (Finding& finding : findings) {
    if (!counts(finding) || finding.fixes.empty() || !only_adds(finding.fixes.front())) continue;
    Fix& fix = finding.fixes.front();
    if (!agrees_with(joined.actions, fix)) {
      fix = {fix.text +
             ", in an environment of its own, since another package needs another release"};
      continue;
    }
    for (const Action& action : fix.actions) add_action(joined.actions, action);
    parts.push_back(&fix);
  }
  if (!installs_something(joined) ||
      std::ranges::all_of(parts, [&](const Fix* each) { return each->actions == joined.actions; }))
    return;
  std::ranges::stable_partition(joined.actions, [](const Action& action) {
    return !std::holds_alternative<PrependToVariable>(action);
  });
  if (joined.find<PrependToVariable>() != nullptr) joined.text += ", and let the loader find it";
  for (Fix* part : parts) *part = joined;
}

void point_to_image(std::vector<Finding>& findings, const HostInfo& host) {
  if (host.container != true || host.is_image) return;
  for (Finding& finding : findings) {
    for (Fix& fix : finding.fixes) {
      if (installs_something(fix))
        fix.text += ". This change belongs in the image, or it is lost with the container";
    }
  }
}

}  // namespace willrun
