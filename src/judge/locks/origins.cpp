#include "judge/locks/origins.h"

#include <algorithm>
#include <utility>

namespace willrun {

Origins::Origins(const InstallPlan& plan, const PythonEnvironment* environment, std::string file)
    : project_(plan.project), file_(std::move(file)) {
  for (const LockedPackage& package : plan.packages) steps_[package.name].package = &package;
  for (auto& entry : steps_) {
    Step& step = entry.second;
    const auto add = [&](const std::string& name) {
      const auto other = steps_.find(name);
      if (other == steps_.end() || &other->second == &step) return;
      step.dependencies.push_back(&other->second);
      other->second.is_required = true;
    };
    std::ranges::for_each(step.package->dependencies, add);
    const Package* installed = environment != nullptr ? environment->find(entry.first) : nullptr;
    if (installed == nullptr || !step.package->dependencies.empty()) continue;
    for (const PackageRequirement& each : installed->requirements) {
      if (each.need <= Need::Likely) add(each.name);
    }
  }
  // A file of pinned requirements asks for every package, so there the graph tells more.
  std::vector<Step*> roots;
  std::vector<Step*> direct;
  for (auto& [name, step] : steps_) {
    if (!step.is_required || (step.package->is_direct && !project_.empty())) roots.push_back(&step);
    if (step.package->is_direct) direct.push_back(&step);
  }
  spread_from(std::move(roots));
  spread_from(std::move(direct));
}

void Origins::spread_from(std::vector<Step*> roots) {
  std::erase_if(roots, [](Step* root) { return std::exchange(root->is_reached, true); });
  for (size_t next = 0; next < roots.size(); ++next) {
    for (Step* dependency : roots[next]->dependencies) {
      if (std::exchange(dependency->is_reached, true)) continue;
      dependency->from = roots[next];
      roots.push_back(dependency);
    }
  }
}

std::optional<LockOrigin> Origins::of(const std::string& package) const {
  const auto found = steps_.find(package);
  if (found == steps_.end()) return std::nullopt;
  LockOrigin origin{file_};
  for (const Step* step = &found->second; step != nullptr; step = step->from) {
    origin.chain.push_back(step->package->name);
    if (origin.line == 0) origin.line = step->package->line;
  }
  if (!project_.empty()) origin.chain.push_back(project_);
  std::ranges::reverse(origin.chain);
  return origin;
}

}  // namespace willrun
