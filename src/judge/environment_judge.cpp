#include "judge/environment_judge.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/format.h"
#include "judge/amd_advice.h"
#include "judge/conclusion.h"
#include "judge/judge.h"
#include "judge/link_findings.h"
#include "judge/package_findings.h"

namespace willrun {
namespace {

struct Judged {
  const Package* package;
  Result result;
};

void demote(Result& result, Severity to) {
  for (Finding& finding : result.findings) finding.severity = std::max(finding.severity, to);
}

/// Puts a build that is known to serve before the general advice.
void offer_other_build(Result& result, const PackageContext& context, const Device& device) {
  constexpr std::array kCured = {"no-code-for-device", "missing-kernels", "no-kernel-data",
                                 "driver-too-old",     "wrong-vendor",    "cpu-only-torch"};
  const auto is_cured = [&](const Finding& finding) {
    return finding.severity != Severity::Note && contains(kCured, finding.code);
  };
  if (std::ranges::none_of(result.findings, is_cured)) return;
  // Beside a card, another build would be at the card's cost.
  const bool is_spare = device.integrated == true && context.machine->has_visible_card();
  const auto fix = is_spare ? std::nullopt : other_build_fix(context, device);
  const Package& package = *context.package;
  for (Finding& finding : result.findings) {
    if (!is_cured(finding)) continue;
    if (fix) {
      std::erase_if(finding.fixes, [](const Fix& each) { return !each.keeps_build; });
      // A setting is less work than an install, and a new driver more.
      finding.fixes.insert(
          finding.code == "driver-too-old" ? finding.fixes.begin() : finding.fixes.end(), *fix);
    } else if (package.is_from_index && !package.links_torch) {
      // Nobody rebuilds such a wheel, and it does not read those settings.
      const auto is_rebuild = [](const Fix& each) {
        return !each.keeps_build && !each.commands.empty();
      };
      if (std::erase_if(finding.fixes, is_rebuild) > 0 && finding.fixes.empty())
        finding.fixes = {{formatted("Install a release of {} that has code for {}, or build one",
                                    package.name, device.arch)}};
    }
  }
}

/// pip must not change what the system's own package manager installed.
void leave_system_alone(Result& result, const PackageContext& context) {
  if (!context.environment->install.is_managed || context.package->installer == "pip" ||
      context.package->installer == "uv")
    return;
  for (Finding& finding : result.findings) {
    for (Fix& fix : finding.fixes) {
      if (fix.commands.empty() || fix.commands.back().find(" pip ") == std::string::npos) continue;
      fix = {fix.text + ", in a virtual environment"};
    }
  }
}

/// An extension of torch without GPU code matters only if it does not load.
void judge_plain_extension(Result& result, const PackageContext& context, const Artifact& build) {
  const Device device = result.device.value_or(Device{});
  Outcome outcome;
  for (const BinaryFile& file : build.files) {
    if (!file.optional)
      judge_link_problems(file, {&device, "", context.catalog, &context}, outcome);
  }
  result.findings = outcome.findings;
  if (outcome.verdict != Verdict::Runs) result.verdict = outcome.verdict;
}

void finish(Result& result, const PackageContext& context) {
  const Package& package = *context.package;
  std::erase_if(result.findings, [](const Finding& finding) {
    return finding.code == kNoGpuCode && finding.severity != Severity::Error;
  });
  if (result.verdict == Verdict::CpuOnly && package.build)
    judge_plain_extension(result, context, *package.build);
  if (package.is_loading_unknown && result.verdict > Verdict::Unused && is_wanted(result)) {
    result.verdict = Verdict::Unknown;
    demote(result, Severity::Warning);
    result.findings.push_back(
        {.code = "unknown-loading",
         .message = "none of its modules needs that library, so it may not be used"});
  }
  if (!has_finding(result, kWrongVendor)) {
    Outcome installation = judge_installation(context, result.device ? &*result.device : nullptr);
    if (installation.verdict == Verdict::Fails && result.verdict == Verdict::CpuOnly)
      result.verdict = Verdict::Fails;
    result.verdict = std::max(result.verdict, installation.verdict);
    // What is wrong with the install explains the rest, and so comes first.
    append(installation.findings, std::move(result.findings));
    result.findings = std::move(installation.findings);
  }
  if (result.device) offer_other_build(result, context, *result.device);
  leave_system_alone(result, context);
}

bool has_cpu_torch(const PythonEnvironment& environment, const Package& package) {
  return package.name == "torch" && !package.build &&
         (!environment.torch || !environment.torch->vendor);
}

std::vector<Result> judge_package(const PackageContext& context, bool strict) {
  const Package& package = *context.package;
  const PythonEnvironment& environment = *context.environment;
  const Artifact nothing{.path = environment.install.path};
  std::vector<Result> results = judge(package.build ? *package.build : nothing, *context.machine,
                                      *context.catalog, {.strict = strict, .package = &context});
  for (Result& result : results) {
    if (!package.build) result.findings.clear();
    if (has_cpu_torch(environment, package) && result.device) {
      result.findings = {
          {"cpu-only-torch",
           Severity::Error,
           "",
           "it is the CPU build of PyTorch",
           {{formatted("Install a {} build of torch", stack_name(result.device->vendor))}}}};
    }
    finish(result, context);
  }
  return results;
}

/// A package for another vendor, or for none, is at fault only if nothing else explains it.
void weigh_unwanted(std::vector<Judged>& judged, const Device* device, bool has_card) {
  const bool is_served =
      std::ranges::any_of(judged, [](const Judged& each) { return is_wanted(each.result); });
  const bool is_spare_igpu = device != nullptr && device->integrated == true &&
                             (has_card || device->vendor == Vendor::Intel);
  for (auto& [package, result] : judged) {
    if (is_wanted(result) || result.verdict == Verdict::Unused) continue;
    const bool is_torch = package->name == "torch";
    if (result.verdict == Verdict::CpuOnly) {
      if (is_spare_igpu) demote(result, Severity::Note);
      if (is_served) demote(result, Severity::Warning);
    } else if (is_served && !is_torch) {
      result.verdict = Verdict::Unused;
      demote(result, Severity::Note);
    }
  }
  std::erase_if(judged, [](const Judged& each) {
    return each.result.verdict == Verdict::CpuOnly && each.result.findings.empty();
  });
}

/// A package that chooses its library by torch's build will choose again once torch is mended.
void defer_to_torch(std::vector<Judged>& judged) {
  const bool torch_fails = std::ranges::any_of(judged, [](const Judged& each) {
    return each.package->name == "torch" && each.result.verdict == Verdict::Fails;
  });
  for (auto& [package, result] : judged) {
    if (!torch_fails || !package->choice || package->choice->is_set) continue;
    for (Finding& finding : result.findings) {
      if (finding.severity == Severity::Error)
        finding.fixes = {{"Mend torch first: this package loads the library that suits it"}};
    }
  }
}

/// Unused and cpu-only packages decide only where there are no others.
int weight_of(Verdict verdict) {
  if (verdict == Verdict::CpuOnly) return -2;
  return verdict == Verdict::Unused ? -1 : static_cast<int>(verdict);
}

/// Two packages may never meet, and two CUDA runtimes in one process often work.
void note_other_majors(std::vector<Judged>& judged) {
  const Judged* torch =
      find_first(judged, [](const Judged& each) { return each.package->name == "torch"; });
  if (torch == nullptr || !torch->result.device || torch->result.device->vendor != Vendor::Nvidia)
    return;
  const int major = torch->result.toolkit.value_or(Version{}).major;
  for (auto& [package, result] : judged) {
    const int its = result.toolkit.value_or(Version{}).major;
    if (major == 0 || its == 0 || its == major || has_finding(result, "mixed-cuda-majors"))
      continue;
    result.findings.push_back(
        {.code = "mixed-cuda-majors",
         .message = formatted(
             "it is for CUDA {} and torch for CUDA {}, so a program that uses both loads both", its,
             major)});
  }
}

void merge(Result& whole, std::vector<Judged> judged) {
  std::ranges::stable_sort(judged, std::greater{}, [](const Judged& each) {
    // Much else runs inside torch, so its faults are the ones to mend first.
    return std::pair(weight_of(each.result.verdict), each.package->name == "torch");
  });
  whole.verdict = judged.empty() ? Verdict::CpuOnly : judged.front().result.verdict;
  for (auto& [package, result] : judged) {
    whole.packages.push_back({package->name, package->version, result.verdict});
    for (Finding& finding : result.findings) finding.package = package->name;
    append(whole.findings, std::move(result.findings));
    whole.toolkit = std::max(whole.toolkit, result.toolkit);
    if (Version::leading(result.least_driver) > Version::leading(whole.least_driver))
      whole.least_driver = result.least_driver;
  }
  if (whole.verdict == Verdict::Fails) whole.least_driver.clear();
  if (judged.empty()) {
    whole.findings.push_back(
        {.code = "cpu-only", .message = "no package holds GPU code or links a GPU library"});
  }
  drop_repeats(whole.findings);
  sort_by_severity(whole.findings);
}

bool is_same_device(const Result& result, const Device* device) {
  return result.device ? device != nullptr && result.device->id == device->id : device == nullptr;
}

}  // namespace

std::vector<Result> judge_environment(const PythonEnvironment& environment, const Machine& machine,
                                      const Catalog& catalog, bool strict) {
  std::vector<Judged> all;
  for (const Package& package : environment.packages) {
    if (!package.build && !has_cpu_torch(environment, package)) continue;
    for (Result& result : judge_package({&environment, &package, &machine, &catalog}, strict))
      all.push_back({&package, std::move(result)});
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
    std::vector<Judged> judged;
    std::ranges::copy_if(all, std::back_inserter(judged),
                         [&](const Judged& each) { return is_same_device(each.result, device); });
    const auto is_its = [&](const Result& result) { return is_same_device(result, device); };
    if (judged.empty() && (!all.empty() || std::ranges::none_of(usual, is_its))) continue;
    weigh_unwanted(judged, device, has_card);
    defer_to_torch(judged);
    note_other_majors(judged);
    Result& whole =
        results.emplace_back(Result{.path = environment.install.path, .machine = machine.name});
    if (device != nullptr) whole.device = *device;
    merge(whole, std::move(judged));
  }
  advise_hiding_igpus(results);
  return results;
}

}  // namespace willrun
