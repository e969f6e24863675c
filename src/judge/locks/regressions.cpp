#include "judge/locks/regressions.h"

#include <algorithm>

#include "advice/lock_fixes.h"
#include "base/collections.h"
#include "base/format.h"

namespace willrun {
namespace {

/// A build for the CPU at least starts.
int harm_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::Runs: return 0;
    case Verdict::Jit: return 1;
    case Verdict::Partial: return 2;
    case Verdict::Unknown: return 3;
    case Verdict::Unused:
    case Verdict::CpuOnly: return 4;
    case Verdict::Fails: break;
  }
  return 5;
}

const Result* for_device_of(const Result& result, const std::vector<Result>& others) {
  return find_first(others, [&](const Result& other) {
    return result.device ? other.device && other.device->id == result.device->id : !other.device;
  });
}

/// One lock's answers for a machine.
class LockAnswers {
 public:
  LockAnswers(const LockContents& lock, const Machine& given, const Catalog& catalog, bool strict) {
    Machine machine = as_planned_for(given, lock.planned.plan);
    results = judge_lock(lock, machine, catalog, strict);
    // A result that fails names no least driver, so the question is put for any driver.
    for (Device& device : machine.devices) device.driver = {};
    with_any_driver_ = judge_lock(lock, machine, catalog, strict);
  }

  [[nodiscard]] std::string least_driver(const Result& result) const {
    const Result* same = for_device_of(result, with_any_driver_);
    return same != nullptr ? same->least_driver : "";
  }

  std::vector<Result> results;

 private:
  std::vector<Result> with_any_driver_;
};

/// Mending the old failure would no longer be enough. A GPU that nothing is built for does not
/// count.
bool has_new_failure(const Result& before, const Result& after) {
  if (has_finding(before, Code::WrongVendor)) return false;
  return std::ranges::any_of(after.findings, [&](const Finding& now) {
    return now.effect == Effect::Fails &&
           std::ranges::none_of(before.findings, [&](const Finding& was) {
             return was.effect == Effect::Fails && was.code == now.code &&
                    was.package == now.package;
           });
  });
}

std::string version_in(const LockContents& lock, const std::string& name) {
  const LockedPackage* package = find_first(
      lock.planned.plan.packages, [&](const LockedPackage& each) { return each.name == name; });
  return package != nullptr ? package->version : "";
}

/// The packages at fault that have changed, or else those for GPUs that have.
std::vector<Regression::Bump> bumps_behind(const Result& before, const Result& after,
                                           const LockContents& old, const LockContents& lock) {
  std::vector<std::string> names;
  for (const Result* result : {&after, &before}) {
    for (const PackageVerdict& package : result->packages) add_unique(names, package.name);
  }
  std::vector<Regression::Bump> bumps;
  std::vector<Regression::Bump> at_fault;
  for (const std::string& name : names) {
    const Regression::Bump bump{name, version_in(old, name), version_in(lock, name)};
    if (bump.was == bump.now) continue;
    bumps.push_back(bump);
    if (std::ranges::any_of(after.findings, [&](const Finding& each) {
          return each.package == name && each.effect != Effect::None;
        }))
      at_fault.push_back(bump);
  }
  return at_fault.empty() ? bumps : at_fault;
}

}  // namespace

LockChange compare_locks(const LockContents& old, const LockContents& lock, const Machine& machine,
                         const Catalog& catalog, bool strict) {
  const LockAnswers before(old, machine, catalog, strict);
  const LockAnswers after(lock, machine, catalog, strict);
  LockChange change;
  for (const Result& now : after.results) {
    const Result* was = for_device_of(now, before.results);
    if (has_finding(now, Code::NotDownloaded) ||
        (was == nullptr && now.verdict() > Verdict::Unused)) {
      change.results.push_back(now);
      continue;
    }
    if (was == nullptr) continue;
    if (has_finding(*was, Code::NotDownloaded)) {
      Result& unknown = change.results.emplace_back(*was);
      unknown.path = now.path;
      unknown.findings.front().message.insert(
          0, formatted("it cannot be compared with {}: ", old.planned.path));
      continue;
    }
    Regression regression{now.path, now.machine, now.device, was->verdict(), now.verdict()};
    const std::string floor_was = before.least_driver(*was);
    const std::string floor = after.least_driver(now);
    if (!floor_was.empty() && Version::leading(floor) > Version::leading(floor_was)) {
      regression.least_driver_was = floor_was;
      regression.least_driver = floor;
    }
    const bool is_worse = harm_of(now.verdict()) > harm_of(was->verdict()) ||
                          (now.verdict() == Verdict::Fails && has_new_failure(*was, now));
    if (!is_worse && regression.least_driver.empty()) continue;
    regression.is_worse = is_worse;
    regression.packages = bumps_behind(*was, now, old, lock);
    if (is_worse) {
      offer_old_releases(change.results.emplace_back(now), regression.packages, lock.planned.plan,
                         lock.edited);
    }
    change.regressions.push_back(std::move(regression));
  }
  return change;
}

}  // namespace willrun
