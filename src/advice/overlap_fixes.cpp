#include "advice/overlap_fixes.h"

#include <algorithm>

#include "advice/installer.h"
#include "base/collections.h"
#include "base/format.h"

namespace willrun {
namespace {

/// The same overlap, as seen by a package that wants the other side.
const Overlap* opposite_of(const Overlap& overlap, const PythonEnvironment& environment) {
  for (const Package& package : environment.packages) {
    const Overlap* found = find_first(package.overlaps, [&](const Overlap& each) {
      return each.wanted == overlap.other && each.other == overlap.wanted;
    });
    if (found != nullptr && package.standing != Standing::Out) return found;
  }
  return nullptr;
}

/// Higher is better.
auto claim_to_stay(const Overlap& overlap, const PackageContext& context, const Device* device) {
  const PythonEnvironment& environment = *context.environment;
  const Package& package = *environment.find(overlap.wanted);
  const Package* torch = environment.find(kTorchPackage);
  const int major = environment.cuda_major_of(package);
  return std::tuple(device != nullptr && major_serves(major, *device, *context.catalog),
                    torch != nullptr && major == environment.cuda_major_of(*torch),
                    environment.user_of(package) != nullptr, overlap.overwritten == false,
                    package.name);
}

}  // namespace

Fix overlap_fix(const PackageContext& context, const Overlap& overlap, const Device* device) {
  const PythonEnvironment& environment = *context.environment;
  const Overlap* chosen = opposite_of(overlap, environment);
  if (chosen == nullptr ||
      claim_to_stay(overlap, context, device) > claim_to_stay(*chosen, context, device))
    chosen = &overlap;
  const Package& kept = *environment.find(chosen->wanted);
  const Installer installer(environment, kept);
  if (environment.install.is_planned)
    return {formatted("Install only {}", kept.name), installer.replace({chosen->other}, {})};
  if (const Package* user = environment.user_of(*environment.find(chosen->other))) {
    if (chosen->overwritten == false) {
      return {
          formatted("Keep both, since {} requires {}, and install {} again whenever that changes",
                    user->name, chosen->other, kept.name)};
    }
    return {formatted("Install {} again over {}, which stays because {} requires it", kept.name,
                      chosen->other, user->name),
            installer.reinstall(kept)};
  }
  // Removing one of them takes the other's files along.
  Fix fix{formatted("Uninstall both, then install only {}", kept.name)};
  const std::string requirement = formatted("{}=={}", kept.name, kept.version);
  if (kept.is_from_index && is_plain_requirement(requirement))
    fix.actions = installer.replace({chosen->other, kept.name}, {requirement});
  return fix;
}

}  // namespace willrun
