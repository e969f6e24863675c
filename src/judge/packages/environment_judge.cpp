// An environment holds many packages, and most users care about few of them. Each package is judged
// by itself. For each device, those whose faults would not stop the user are then set aside: one
// that is needed only for some feature, the loser among alternatives, one for another vendor. The
// findings of the rest are pooled, and so the worst of them gives the environment's verdict.

#include "judge/packages/environment_judge.h"

#include <algorithm>

#include "advice/plan.h"
#include "advice/torch_builds.h"
#include "base/collections.h"
#include "base/format.h"
#include "catalog/variants.h"
#include "judge/amd_overrides.h"
#include "judge/build_parts.h"
#include "judge/judge.h"
#include "judge/packages/package_faults.h"
#include "judge/packages/package_judge.h"
#include "judge/packages/torch.h"

namespace willrun {
namespace {

/// Even in a package that is needed only for some feature: a part that was not read may hide
/// anything, and a failure beside a broken requirement shows a broken install.
bool always_counts(const Result& result) {
  const auto is_unread = [](const Finding& finding) { return finding.is(Trait::Unreadable); };
  return std::ranges::any_of(result.findings, is_unread) ||
         (result.verdict() == Verdict::Fails && has_finding(result, Code::RequirementConflict));
}

/// A fault of a package that only some feature of another needs costs that feature alone.
void weigh_optional(JudgedPackage& judged, const PythonEnvironment& environment) {
  Result& result = judged.result;
  if (judged.package->standing != Standing::Side || always_counts(result)) return;
  judged.decides = false;
  limit_severity(result.findings, Severity::Note);
  if (result.verdict() <= Verdict::Jit || result.verdict() == Verdict::CpuOnly) return;
  result.set_aside();
  const Package* user = environment.user_of(*judged.package);
  if (user == nullptr || !judged.serves) return;
  result.findings.push_back(
      {.code = Code::OptionalPart,
       .message =
           formatted("the package may not work here, but {} loads it only for some features; "
                     "--package {} judges it by itself",
                     user->name, judged.package->name),
       .subject = user->name});
}

/// A package that requires several builds of one thing, as for two CUDA majors, loads the best.
void set_aside_alternatives(std::vector<JudgedPackage>& judged,
                            const PythonEnvironment& environment) {
  const auto are_alternatives = [&](const Package& one, const Package& other) {
    return variant_key(one.name) == variant_key(other.name) &&
           std::ranges::any_of(environment.packages, [&](const Package& user) {
             return user.needs(one.name) && user.needs(other.name);
           });
  };
  for (JudgedPackage& each : judged) {
    const bool is_beaten = std::ranges::any_of(judged, [&](const JudgedPackage& other) {
      return other.serves &&
             other.result.verdict() < std::min(each.result.verdict(), Verdict::Unused) &&
             are_alternatives(*each.package, *other.package);
    });
    if (!is_beaten) continue;
    each.decides = false;
    each.result.set_aside();
  }
}

/// A package for another vendor, or for none, is at fault only if nothing else explains it.
void weigh_unwanted(std::vector<JudgedPackage>& judged, const Device* device, bool has_card) {
  const auto any = [&](GpuUse use, bool must_serve) {
    return std::ranges::any_of(judged, [&](const JudgedPackage& each) {
      return each.decides && each.use == use && (each.serves || !must_serve);
    });
  };
  const bool is_served = any(GpuUse::Judged, true);
  const bool has_other_answer = any(GpuUse::Judged, false) || any(GpuUse::CpuBuild, false);
  const bool is_spare_igpu = device != nullptr && device->integrated == true &&
                             (has_card || device->vendor == Vendor::Intel);
  for (JudgedPackage& each : judged) {
    Result& result = each.result;
    if (each.use == GpuUse::Unjudged && has_other_answer && result.verdict() == Verdict::Unknown &&
        !always_counts(result)) {
      each.decides = false;
      limit_severity(result.findings, Severity::Note);
    } else if (result.verdict() == Verdict::CpuOnly) {
      if (is_spare_igpu) limit_severity(result.findings, Severity::Note);
      if (is_served) limit_severity(result.findings, Severity::Warning);
    } else if (has_finding(result, Code::WrongVendor) && is_served && !each.package->is_torch()) {
      result.set_aside();
    }
  }
  std::erase_if(judged, [](const JudgedPackage& each) {
    return each.result.verdict() == Verdict::CpuOnly && each.result.findings.empty();
  });
}

/// Unused and cpu-only packages decide only where there are no others.
int weight_of(Verdict verdict) {
  if (verdict == Verdict::CpuOnly) return -2;
  return verdict == Verdict::Unused ? -1 : static_cast<int>(verdict);
}

void merge(Result& whole, std::vector<JudgedPackage> judged, const PythonEnvironment& environment) {
  std::ranges::stable_sort(judged, std::greater{}, [](const JudgedPackage& each) {
    // Much else runs inside torch, so its faults are the ones to mend first.
    return std::tuple(each.decides, weight_of(each.result.verdict()), each.package->is_torch());
  });
  const Verdict leading = !judged.empty() && judged.front().decides
                              ? judged.front().result.verdict()
                              : Verdict::CpuOnly;
  if (leading == Verdict::CpuOnly) whole.role = BuildRole::Cpu;
  if (leading == Verdict::Unused) whole.role = BuildRole::Unused;
  for (auto& [package, result, use, serves, decides] : judged) {
    // It is listed only for a remark on its install.
    if (use == GpuUse::None && result.verdict() == Verdict::CpuOnly && !package->is_named)
      result.role = BuildRole::Unused;
    const std::string& name =
        package->is_native && !package->conda_name.empty() ? package->conda_name : package->name;
    whole.packages.push_back(
        {name, package->version, result.verdict(), package->standing == Standing::Requested});
    if (!decides || weight_of(result.verdict()) < 0) limit_effect(result.findings, Effect::None);
    for (Finding& finding : result.findings) finding.package = name;
    append(whole.findings, std::move(result.findings));
    if (!decides) continue;
    whole.toolkit = std::max(whole.toolkit, result.toolkit);
    if (Version::leading(result.least_driver) > Version::leading(whole.least_driver))
      whole.least_driver = result.least_driver;
  }
  if (whole.verdict() == Verdict::Fails) whole.least_driver.clear();
  const bool is_said = contains(whole.findings, Code::NoGpuCode, &Finding::code);
  if (whole.verdict() == Verdict::CpuOnly && !is_said &&
      !contains(judged, GpuUse::CpuBuild, &JudgedPackage::use)) {
    const bool is_some_out = contains(environment.packages, Standing::Out, &Package::standing);
    whole.findings.push_back(
        {.code = Code::CpuOnly,
         .message =
             formatted("no package holds GPU code or links a GPU library{}",
                       is_some_out ? ", unless it is one that was left out of the check" : "")});
  }
}

/// The packages for GPUs say so themselves, where there are any.
void weigh_platform(Result& whole, const PythonEnvironment& environment, const Machine& machine) {
  const Platform& built_for = environment.platform;
  if (whole.verdict() != Verdict::CpuOnly || built_for.cpu.empty() || built_for.is_apples() ||
      machine.is_here() || runs_on(built_for, machine.host.platform))
    return;
  whole.findings.push_back(make_finding(
      Code::WrongPlatform, Effect::Fails, "",
      formatted("the environment is for {}, and the machine is {}", describe_platform(built_for),
                describe_platform(machine.host.platform)),
      {{"Make the environment again on that machine"}}));
}

bool is_same_device(const Result& result, const Device* device) {
  return result.device ? device != nullptr && result.device->id == device->id : device == nullptr;
}

}  // namespace

std::vector<Result> judge_environment(const PythonEnvironment& environment, const Machine& machine,
                                      const Catalog& catalog, bool strict) {
  std::vector<JudgedPackage> all;
  for (const Package& package : environment.packages) {
    if (!is_worth_judging(package)) continue;
    for (JudgedPackage& each :
         judge_package({&environment, &package, &machine, &catalog}, strict)) {
      weigh_optional(each, environment);
      all.push_back(std::move(each));
    }
  }
  const bool has_card = machine.has_visible_card();
  // An empty build has a result for just the devices that any build has one for.
  const std::vector<Result> usual = judge({.path = environment.install.path}, machine, catalog);
  std::vector<const Device*> devices;
  devices.reserve(machine.devices.size());
  for (const Device& device : machine.devices) devices.push_back(&device);
  if (devices.empty()) devices.push_back(nullptr);

  std::vector<Result> results;
  for (const Device* device : devices) {
    std::vector<JudgedPackage> judged;
    std::ranges::copy_if(all, std::back_inserter(judged), [&](const JudgedPackage& each) {
      return is_same_device(each.result, device);
    });
    const auto is_its = [&](const Result& result) { return is_same_device(result, device); };
    if (judged.empty() && (!all.empty() || std::ranges::none_of(usual, is_its))) continue;
    set_aside_alternatives(judged, environment);
    weigh_unwanted(judged, device, has_card);
    relate_to_torch(judged);
    if (device != nullptr) add_known_faults(judged, environment, machine, *device, catalog);
    Result& whole =
        results.emplace_back(Result{.path = environment.install.path, .machine = machine.name});
    if (device != nullptr) whole.device = *device;
    merge(whole, std::move(judged), environment);
    weigh_platform(whole, environment, machine);
    plan_fixes(whole.findings, environment, device, catalog);
    point_to_image(whole.findings, machine.host);
  }
  advise_hiding_igpus(results);
  for (Result& result : results) tidy_findings(result);
  return results;
}

}  // namespace willrun
