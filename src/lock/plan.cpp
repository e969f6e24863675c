// A machine that is named only by its GPU has no system or Python, and a lock that was compiled for
// one platform does not say for which: only its wheels' tags tell. So the lock is tried on each
// platform and Python that the machine may have, from the likeliest on, until it installs whole.

#include "lock/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "lock/selection.h"
#include "model/pep440.h"

namespace willrun {
namespace {

/// A machine's Python has no third number, so it is the latest that `range` allows.
std::optional<int> patch_within(const PythonRange& range, const PythonAbi& python) {
  constexpr int kLatest = 99;
  if (range.specifiers.empty()) return kLatest;
  for (int patch = kLatest; patch >= 0; --patch) {
    if (satisfies(formatted("{}.{}.{}", python.version.major, python.version.minor, patch),
                  range.specifiers) == true)
      return patch;
  }
  return std::nullopt;
}

/// What `uname -r` prints, as far as it is known.
std::string kernel_release_of(const HostInfo& host) {
  if (host.platform.os != "macos") return host.platform.os == "linux" ? host.kernel : "";
  // macOS went from 15 to 26, and Darwin from 24 to 25.
  const Version macos = host.os_version.value_or(Version{26});
  return formatted("{}.{}.0", macos.major >= 26 ? macos.major - 1 : macos.major + 9, macos.minor);
}

const OfferedWheel* best_wheel_of(const LockEntry& entry, const HostInfo& host,
                                  const PythonAbi& python) {
  const OfferedWheel* best = nullptr;
  WheelTags::Rank best_rank{};
  for (const OfferedWheel& wheel : entry.wheels) {
    const auto rank = wheel.tags.rank(host, python);
    if (!rank) continue;
    if (best == nullptr || *rank < best_rank ||
        (*rank == best_rank && wheel.tags.build > best->tags.build)) {
      best = &wheel;
      best_rank = *rank;
    }
  }
  return best;
}

/// The lock on one platform and Python.
struct LockTrial {
  HostInfo host;
  std::optional<InstallPlan::Refusal> refusal;
  LockSelection selection;
  std::map<size_t, const OfferedWheel*> wheels;

  /// Packages that lack a wheel, though they have some for other machines.
  struct Lacks {
    size_t fatal = 0;
    size_t built = 0;  // from their source

    void add(const LockEntry& entry) {
      if (!entry.package.has_source) ++fatal;
      if (entry.package.has_source && !entry.wheels.empty()) ++built;
    }
  };
  Lacks here;
  Lacks on_platform;  // whatever its Python and its release
  size_t native = 0;  // packages with a wheel for just this platform

  [[nodiscard]] bool is_refused_for(InstallPlan::Refusal::Kind kind) const {
    return refusal && refusal->kind == kind;
  }
  /// The lesser is the better.
  [[nodiscard]] auto among_pythons() const {
    return std::tuple(is_refused_for(InstallPlan::Refusal::Kind::Platform), refusal.has_value(),
                      here.fatal, here.built);
  }
  /// A wrong Python is a fault to report, and no reason for another platform. Nor are a few builds:
  /// many a package has wheels only for Windows, since Linux has a compiler.
  [[nodiscard]] auto among_platforms() const {
    return std::tuple(is_refused_for(InstallPlan::Refusal::Kind::Platform), on_platform.fatal,
                      on_platform.built > native);
  }
};

void choose_wheel(const LockEntry& entry, size_t index, const HostInfo& host,
                  const PythonAbi& python, LockTrial& trial) {
  if (const OfferedWheel* wheel = best_wheel_of(entry, host, python)) {
    trial.wheels[index] = wheel;
    if (!wheel->tags.platforms.front().os.empty()) ++trial.native;
    return;
  }
  trial.here.add(entry);
  const auto is_for_platform = [&](const OfferedWheel& wheel) {
    return std::ranges::any_of(wheel.tags.platforms,
                               [&](const WheelPlatform& each) { return each.is_for(host); });
  };
  if (std::ranges::any_of(entry.wheels, is_for_platform)) {
    ++trial.native;
  } else {
    trial.on_platform.add(entry);
  }
}

LockTrial try_lock(const ParsedLock& lock, const ChosenParts& parts, HostInfo host,
                   const PythonAbi& python) {
  using Kind = InstallPlan::Refusal::Kind;
  host.python = python;
  LockTrial trial{host};
  const auto patch = patch_within(lock.python, python);
  if (!patch) {
    trial.refusal = {Kind::Python, lock.python.specifiers, lock.python.line};
    return trial;
  }
  MarkerValues values = marker_values(host.platform, python.version, *patch);
  values["platform_release"] = kernel_release_of(host);
  values["platform_version"] = "";
  const auto holds = [&](const std::string& marker) {
    return evaluate_marker(marker, values) == true;
  };
  if (!lock.environments.empty() && std::ranges::none_of(lock.environments, holds)) {
    trial.refusal = {Kind::Platform, join(lock.environments, " or "), lock.environments_line};
    return trial;
  }
  trial.selection = select_entries(lock, parts, std::move(values));
  if (host.platform.os == "linux" && !host.libc) host.libc = CLibrary{};
  for (const auto& [index, dependencies] : trial.selection.entries) {
    const LockEntry& entry = lock.entries[index];
    if (!trial.refusal && !patch_within(entry.python, python))
      trial.refusal = {Kind::Python, entry.python.specifiers, entry.python.line};
    if (!entry.is_own) choose_wheel(entry, index, host, python, trial);
  }
  return trial;
}

std::vector<HostInfo> hosts_to_try(const HostInfo& host, const Platform& made_on) {
  std::vector<Platform> platforms = {{"linux", "x86_64"},
                                     {"linux", "aarch64"},
                                     {"windows", "x86_64"},
                                     {"windows", "aarch64"},
                                     {"linux", "ppc64le"}};
  if (!made_on.os.empty() && !made_on.cpu.empty()) platforms.insert(platforms.begin(), made_on);
  const Platform& given = host.platform;
  // A machine that is not said to be a Mac is none.
  if (given.os == "macos") platforms = {{"macos", "aarch64"}};
  std::vector<HostInfo> hosts;
  for (Platform platform : platforms) {
    if (!given.os.empty()) platform.os = given.os;
    if (!given.cpu.empty()) platform.cpu = given.cpu;
    if (given.os.empty() && host.libc) platform.os = "linux";
    if (!contains(hosts, platform, &HostInfo::platform))
      hosts.emplace_back(host).platform = platform;
  }
  for (size_t i = 0, count = hosts.size(); i < count; ++i) {
    if (hosts[i].platform.os != "linux" || host.libc) continue;
    HostInfo with_musl = hosts[i];
    with_musl.libc = CLibrary{Libc::Musl};
    hosts.push_back(std::move(with_musl));
  }
  return hosts;
}

std::vector<PythonAbi> pythons_to_try(const ParsedLock& lock,
                                      const std::optional<PythonAbi>& likely) {
  constexpr int kOldest = 8;  // that uv supports
  constexpr int kFirstFreeThreaded = 13;
  constexpr int kNewest = 20;
  std::vector<PythonAbi> pythons;
  if (lock.made_on.python) pythons.push_back(*lock.made_on.python);
  if (likely) pythons.push_back(*likely);
  for (int minor = kOldest; minor <= kNewest; ++minor) pythons.push_back({{3, minor}});
  for (int minor = kFirstFreeThreaded; minor <= kNewest; ++minor)
    pythons.push_back({{3, minor}, true});
  for (const int minor : {7, 6}) pythons.push_back({{3, minor}});
  const auto is_refused = [&](const PythonAbi& python) {
    return !patch_within(lock.python, python);
  };
  if (std::ranges::all_of(pythons, is_refused)) return {pythons.front()};
  std::erase_if(pythons, is_refused);
  return pythons;
}

/// The first of the best trials. One whose `score` is all zeros ends the search.
template <typename Option, typename Try, typename Score>
LockTrial best_lock_trial(const std::vector<Option>& options, const Try& attempt, Score score) {
  LockTrial best = attempt(options.front());
  for (size_t i = 1; i < options.size() && (best.*score)() != (LockTrial{}.*score)(); ++i) {
    LockTrial trial = attempt(options[i]);
    if ((trial.*score)() < (best.*score)()) best = std::move(trial);
  }
  return best;
}

std::vector<LockedPackage> packages_of_trial(const ParsedLock& lock, const LockTrial& trial) {
  std::set<std::string> direct;
  for (const auto& [index, dependencies] : trial.selection.entries) {
    if (lock.entries[index].is_own) direct.insert(dependencies.begin(), dependencies.end());
  }
  std::vector<LockedPackage> packages;
  for (const auto& [index, dependencies] : trial.selection.entries) {
    const LockEntry& entry = lock.entries[index];
    if (entry.is_own) continue;
    LockedPackage& package = packages.emplace_back(entry.package);
    package.is_direct = package.is_direct || direct.contains(package.name);
    package.dependencies.assign(dependencies.begin(), dependencies.end());
    std::erase(package.dependencies, package.name);
    if (const auto chosen = trial.wheels.find(index); chosen != trial.wheels.end()) {
      package.wheel = chosen->second->file;
    } else {
      for (const OfferedWheel& wheel : entry.wheels)
        package.other_wheels.push_back(wheel.file.name);
    }
  }
  std::ranges::sort(packages, [](const LockedPackage& left, const LockedPackage& right) {
    return std::tie(left.name, left.line) < std::tie(right.name, right.line);
  });
  const auto twice = std::ranges::adjacent_find(packages, {}, &LockedPackage::name);
  if (twice != packages.end()) {
    fail_at_line(twice[1].line,
                 formatted("{} would be installed twice on {}, as it is also on line {}",
                           twice->name, describe_platform(trial.host.platform), twice->line));
  }
  return packages;
}

}  // namespace

InstallPlan plan_install(const ParsedLock& lock, const HostInfo& host, const LockChoice& choice,
                         std::optional<PythonAbi> likely_python) {
  const ChosenParts parts = ChosenParts::of(lock, choice);
  const std::vector<PythonAbi> pythons =
      host.python ? std::vector{*host.python} : pythons_to_try(lock, likely_python);
  const auto try_platform = [&](const HostInfo& each) {
    const auto try_python = [&](const PythonAbi& python) {
      return try_lock(lock, parts, each, python);
    };
    return best_lock_trial(pythons, try_python, &LockTrial::among_pythons);
  };
  const LockTrial trial = best_lock_trial(hosts_to_try(host, lock.made_on.platform), try_platform,
                                          &LockTrial::among_platforms);
  if (!trial.selection.conflict.empty()) throw Error(trial.selection.conflict);
  InstallPlan plan{trial.host, lock.project, {}, trial.refusal};
  if (!plan.refusal) plan.packages = packages_of_trial(lock, trial);
  return plan;
}

}  // namespace willrun
