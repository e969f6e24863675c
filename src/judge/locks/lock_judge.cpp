// A lock is judged as the environment that it would make. What is particular to it comes before and
// after: it may not install at all, its wheels may not have been read, and some packages may have
// only their source, which says nothing of what a build of it will hold.

#include "judge/locks/lock_judge.h"

#include <algorithm>
#include <array>

#include "advice/lock_fixes.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "judge/host_judge.h"
#include "judge/judge.h"
#include "judge/locks/origins.h"
#include "judge/packages/environment_judge.h"
#include "model/wheel_tags.h"

namespace willrun {
namespace {

bool has_no_file(const LockedPackage& package) { return !package.wheel && !package.has_source; }

std::string describe_planned_host(const HostInfo& host) {
  return formatted("{}{} and Python {}", describe_platform(host.platform),
                   host.libc ? " with " + host.libc->text() : "",
                   host.python.value_or(PythonAbi{}).text());
}

Finding refusal_of_lock(const InstallPlan::Refusal& refusal, const LockContents& lock,
                        const HostInfo& host) {
  const bool is_python = refusal.kind == InstallPlan::Refusal::Kind::Python;
  Finding finding = make_finding(
      is_python ? Code::WrongPython : Code::WrongPlatform, Effect::Fails, "",
      formatted("the lock is only for {}{}, and the machine is {}", is_python ? "Python " : "",
                refusal.wanted, describe_planned_host(host)),
      {{is_python ? "Use such a Python, or allow this one and make the lock again"
                  : "Make the lock again, for this platform too"}});
  finding.origin = {lock.file, refusal.line};
  return finding;
}

/// Of the wheel that comes nearest to fitting; nothing for a package that has none.
std::optional<Finding> refusal_of_wheels(const LockedPackage& package, const HostInfo& host) {
  const auto distance = [&](const std::string& name) {
    const WheelTags tags = WheelTags::of_file(name).value_or(WheelTags{});
    const auto is_for_host = [&](const WheelPlatform& each) { return each.is_for(host); };
    const auto is_for_system = [&](const WheelPlatform& each) {
      return each.is_for({host.platform});
    };
    return std::tuple(std::ranges::none_of(tags.platforms, is_for_system),
                      std::ranges::none_of(tags.platforms, is_for_host),
                      !tags.fits_python(host.python.value_or(PythonAbi{})),
                      !tags.fits_platform(host));
  };
  if (package.other_wheels.empty()) return std::nullopt;
  std::vector<Finding> findings =
      judge_wheel_tags(std::ranges::min(package.other_wheels, {}, distance), host, true);
  if (findings.empty() || findings.front().effect != Effect::Fails) return std::nullopt;
  return std::move(findings.front());
}

Finding lack_of_wheel(const LockedPackage& package, const HostInfo& host) {
  const std::optional<Finding> nearest = refusal_of_wheels(package, host);
  Finding finding =
      make_finding(nearest ? nearest->code : Code::WrongPlatform, Effect::Fails, "",
                   formatted("{} {} has no wheel {}", package.name, package.version,
                             nearest ? "that installs here. At best, " + nearest->message
                                     : "for " + describe_planned_host(host)),
                   {{formatted("Use releases that have wheels for {}, and make the lock again",
                               describe_planned_host(host))}});
  if (finding.code == Code::SystemTooOld)
    finding.fixes.push_back({"Or run it on a newer system, or in a container with one"});
  finding.package = package.name;
  return finding;
}

Finding lack_of_download(const LockContents& lock) {
  constexpr uint64_t kMegabyte = 1'000'000;
  const PlannedInstall& planned = lock.planned;
  const auto wheels = std::ranges::count_if(
      planned.plan.packages, [](const LockedPackage& each) { return each.wheel.has_value(); });
  const auto has_no_size = [](const LockedPackage& each) {
    return each.wheel && !each.wheel->size;
  };
  std::string message = "it cannot be resolved without the network";
  if (lock.is_resolved) {
    message = formatted("{} of its {} {} not in the cache", planned.unread,
                        counted(static_cast<uint64_t>(wheels), "wheel"),
                        planned.unread == 1 ? "is" : "are");
    message += planned.unread_size == 0
                   ? ", and the lock gives no size for the download"
                   : formatted(", and the download would take {} {} MB",
                               std::ranges::any_of(planned.plan.packages, has_no_size) ? "at least"
                                                                                       : "up to",
                               (planned.unread_size + kMegabyte - 1) / kMegabyte);
  }
  return make_finding(
      Code::NotDownloaded, Effect::Unknown, "", std::move(message),
      {{"Add --download, or name a folder that holds the wheels with --find-links"}});
}

/// With only a name to go by: the catalog knows it, or it has a telling word.
bool speaks_of_gpus(const std::string& name, const Catalog& catalog) {
  constexpr std::array kWords = {"*cuda*", "cu##*",   "*gpu*",      "*rocm*",  "hip",  "xpu",
                                 "sycl",   "*opencl", "nvidia",     "*torch*", "jax*", "triton*",
                                 "flash*", "*attn",   "*attention", "kernel*", "vllm"};
  const auto is_telling = [&](const std::string& word) {
    return std::ranges::any_of(kWords,
                               [&](const char* each) { return matches_pattern(word, each); });
  };
  return catalog.package(name) != nullptr || catalog.cpu_build(name, "") != nullptr ||
         std::ranges::any_of(lower_words(name), is_telling);
}

bool may_matter_for_gpus(const LockedPackage& package, const Catalog& catalog) {
  return speaks_of_gpus(package.name, catalog) ||
         std::ranges::any_of(package.dependencies, [&](const std::string& each) {
           return speaks_of_gpus(each, catalog);
         });
}

/// What stands in the place of a verdict on the environment.
std::vector<Finding> obstacles_of(const LockContents& lock, const HostInfo& host,
                                  const Catalog& catalog) {
  const InstallPlan& plan = lock.planned.plan;
  if (plan.refusal) return {refusal_of_lock(*plan.refusal, lock, host)};
  // Only the first few are shown, so those come first that the user is most likely to care about.
  std::vector<LockedPackage> lacking;
  std::ranges::copy_if(plan.packages, std::back_inserter(lacking), has_no_file);
  std::ranges::stable_sort(lacking, std::greater{}, [&](const LockedPackage& each) {
    const KnownPackage* known = catalog.package(each.name);
    return std::pair(each.is_direct, known != nullptr && !known->supplier);
  });
  std::vector<Finding> findings;
  findings.reserve(lacking.size());
  for (const LockedPackage& package : lacking) findings.push_back(lack_of_wheel(package, host));
  if (findings.empty()) findings.push_back(lack_of_download(lock));
  return findings;
}

/// The build may bring the very library that another package seems to lack.
void doubt_missing_libraries(Result& result) {
  for (Finding& finding : result.findings) {
    if (finding.code != Code::MissingLibrary || finding.effect != Effect::Fails) continue;
    finding.effect = Effect::Unknown;
    finding.severity = Severity::Warning;
    finding.message += ", unless a package that is built from its source brings it";
  }
  for (PackageVerdict& package : result.packages) {
    const auto has = [&](Effect effect) {
      return std::ranges::any_of(result.findings, [&](const Finding& each) {
        return each.package == package.name && each.effect == effect;
      });
    };
    if (package.verdict == Verdict::Fails && !has(Effect::Fails) && has(Effect::Unknown))
      package.verdict = Verdict::Unknown;
  }
}

Finding lack_of_build(const LockedPackage& package, bool matters, const HostInfo& host) {
  Finding finding = make_finding(
      Code::SourceOnly, matters ? Effect::Unknown : Effect::None, "",
      formatted("{} {}, and {}", package.name,
                package.other_wheels.empty() ? "has only its source"
                                             : "has no wheel for " + describe_planned_host(host),
                matters ? "what a build of it brings for the GPU cannot be known yet"
                        : "what is built from that is not judged"));
  finding.package = package.name;
  if (matters)
    finding.fixes = {{"Lock a wheel of it, or check the environment once it is installed"}};
  return finding;
}

void add_source_packages(Result& result, const LockContents& lock, const HostInfo& host,
                         const Catalog& catalog) {
  const bool has_no_gpu_package = result.verdict() == Verdict::CpuOnly;
  for (const LockedPackage& package : lock.planned.plan.packages) {
    const Package* record = lock.environment ? lock.environment->find(package.name) : nullptr;
    if (package.wheel || record == nullptr || record->standing == Standing::Out) continue;
    const bool may_bring_any =
        has_no_gpu_package && package.is_direct && contains(lock.left_out, package.name);
    const bool matters = result.device && (may_bring_any || may_matter_for_gpus(package, catalog));
    if (matters) {
      result.packages.push_back({package.name, package.version, Verdict::Unknown,
                                 record->standing == Standing::Requested});
      std::erase_if(result.findings, [](const Finding& each) {
        return each.code == Code::CpuOnly && each.package.empty();
      });
      result.role = BuildRole::Gpu;
    }
    if (matters && speaks_of_gpus(package.name, catalog)) doubt_missing_libraries(result);
    result.findings.push_back(lack_of_build(package, matters, host));
  }
  sort_by_severity(result.findings);
}

/// The machines' own files are not at hand, so only the user can say that they have a toolkit.
void offer_toolkit(Result& result, const Catalog& catalog) {
  for (Finding& finding : result.findings) {
    const GpuLibrary* library =
        finding.code == Code::MissingLibrary ? catalog.library(finding.subject) : nullptr;
    if (finding.code == Code::NoKernelCompiler ||
        (library != nullptr && library->vendor && library->role != LibraryRole::Framework))
      finding.fixes.push_back(
          {.text = "Or, if the machine has that in its own toolkit, say so with --with-toolkit",
           .keeps_build = true});
  }
}

std::vector<Result> judge_without_wheels(const LockContents& lock, const Machine& machine,
                                         const Catalog& catalog) {
  const std::vector<Finding> findings = obstacles_of(lock, machine.host, catalog);
  std::vector<Result> results = judge({.resolved = true}, machine, catalog);
  for (Result& result : results)
    result = {.machine = result.machine, .device = result.device, .findings = findings};
  return results;
}

}  // namespace

bool cannot_be_installed(const InstallPlan& plan) {
  return plan.refusal || std::ranges::any_of(plan.packages, has_no_file);
}

Machine as_planned_for(Machine machine, const InstallPlan& plan) {
  HostInfo& host = machine.host;
  host.platform = plan.host.platform;
  host.python = plan.host.python;
  host.is_os_assumed = true;
  host.container.reset();
  return machine;
}

std::vector<Result> judge_lock(const LockContents& lock, const Machine& machine,
                               const Catalog& catalog, bool strict) {
  const InstallPlan& plan = lock.planned.plan;
  std::vector<Result> results = lock.environment
                                    ? judge_environment(*lock.environment, machine, catalog, strict)
                                    : judge_without_wheels(lock, machine, catalog);
  const PythonEnvironment* environment = lock.environment ? &*lock.environment : nullptr;
  const Origins origins(plan, environment, lock.file);
  for (Result& result : results) {
    result.path = lock.planned.path;
    add_source_packages(result, lock, machine.host, catalog);
    offer_toolkit(result, catalog);
    for (Finding& finding : result.findings) {
      if (!finding.package.empty()) finding.origin = origins.of(finding.package);
    }
    if (!lock.is_compared) offer_other_releases(result, plan, environment, catalog);
    write_as_edits(result.findings, plan, lock.edited);
  }
  return results;
}

}  // namespace willrun
