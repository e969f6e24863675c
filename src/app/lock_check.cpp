// One lock gives different machines different wheels. So the machines are sorted by what they would
// get, each such set of wheels is read once as an environment, and each machine is judged by its
// own.

#include "app/lock_check.h"

#include <algorithm>
#include <tuple>

#include "app/lock_source.h"
#include "base/collections.h"
#include "base/format.h"
#include "cache/facts_cache.h"
#include "judge/locks/regressions.h"
#include "pyenv/environment_reader.h"

namespace willrun {
namespace {

/// All that the choice of wheels depends on.
auto installers_view(const Machine& machine) {
  const HostInfo& host = machine.host;
  return std::tuple(machine.is_here(), host.platform, host.libc, host.os_version,
                    host.python ? host.python->text() : "");
}

bool is_same_install(const InstallPlan& one, const InstallPlan& other) {
  const auto python_of = [](const InstallPlan& plan) {
    return plan.host.python.value_or(PythonAbi{}).text();
  };
  return one.host.platform == other.host.platform && python_of(one) == python_of(other) &&
         one.refusal == other.refusal && one.packages == other.packages;
}

void note_open_flags(const HostInfo& host, std::vector<std::string>& flags) {
  if (host.platform.os.empty()) add_unique(flags, "--os");
  if (host.platform.cpu.empty()) add_unique(flags, "--cpu");
  if (!host.python) add_unique(flags, "--python");
}

/// One lock, as it is for each of some machines.
class LockReading {
 public:
  LockReading(const LockSource& source, const std::vector<Machine>& machines,
              const CheckRequest& request, const Catalog& catalog, const Progress& progress)
      : request_(&request), catalog_(&catalog), access_(wheel_access(request, progress)) {
    access_.may_download = access_.may_download || source.names_network();
    std::vector<std::pair<const Machine*, size_t>> known;
    for (const Machine& machine : machines) {
      const auto* alike = find_first(known, [&](const auto& each) {
        return installers_view(*each.first) == installers_view(machine);
      });
      if (alike == nullptr) alike = &known.emplace_back(&machine, add_plan(source, machine));
      Variant& variant = variants_[variant_of_.emplace_back(alike->second)];
      variant.machines.push_back(as_planned_for(machine, variant.lock.planned.plan));
      variant.lock.planned.machines.push_back(machine.name);
      note_open_flags(machine.host, variant.lock.planned.open_flags);
    }
    for (Variant& variant : variants_) {
      if (variant.lock.is_resolved && !cannot_be_installed(variant.lock.planned.plan))
        read_wheels(variant);
    }
  }

  [[nodiscard]] const LockContents& for_machine(size_t index) const {
    return variants_[variant_of_[index]].lock;
  }

  [[nodiscard]] std::vector<PlannedInstall> planned() const {
    std::vector<PlannedInstall> all;
    all.reserve(variants_.size());
    for (const Variant& variant : variants_) all.push_back(variant.lock.planned);
    return all;
  }

 private:
  struct Variant {
    LockContents lock;
    bool is_pips = false;
    std::vector<Machine> machines;
  };

  size_t add_plan(const LockSource& source, const Machine& machine) {
    LockSource::Planned planned = source.plan_for(machine);
    for (std::string& url : planned.index_urls) add_unique(access_.index_urls, std::move(url));
    const auto same = std::ranges::find_if(variants_, [&](const Variant& each) {
      return is_same_install(each.lock.planned.plan, planned.plan);
    });
    if (same != variants_.end()) return static_cast<size_t>(same - variants_.begin());
    variants_.push_back({{.planned = {.path = source.path(), .plan = std::move(planned.plan)},
                          .file = source.file(),
                          .edited = source.edited(),
                          .is_compared = !request_->locks.since.empty(),
                          .is_resolved = planned.is_resolved,
                          .left_out = std::move(planned.left_out)},
                         planned.is_pips});
    return variants_.size() - 1;
  }

  /// Damage in the cache shows only when a part is read, and that wheel is then read again.
  void read_wheels(Variant& variant) const {
    WheelStore store(access_, *catalog_);
    try {
      read_wheels(variant, store);
    } catch (const DamagedFacts&) {
      store.distrust_cache();
      read_wheels(variant, store);
    }
  }

  void read_wheels(Variant& variant, WheelStore& store) const {
    PlannedInstall& planned = variant.lock.planned;
    std::vector<WheelFile> files;
    std::vector<const LockedPackage*> owners;
    std::vector<SiteRecord> records;
    for (const LockedPackage& package : planned.plan.packages) {
      if (package.wheel) {
        files.push_back(*package.wheel);
        owners.push_back(&package);
      } else {
        records.push_back({package.name, package.version, package.dependencies});
      }
    }
    std::vector<SiteWheel> wheels = store.provide(files);
    std::vector<std::string> unread;
    for (size_t i = 0; i < wheels.size(); ++i) {
      if (!wheels[i].facts) unread.push_back(files[i].name);
      wheels[i].is_requested = variant.is_pips && owners[i]->is_direct;
      wheels[i].is_from_index = owners[i]->is_from_index;
    }
    if (unread.empty()) {
      variant.lock.environment = read_as_installed(variant, std::move(wheels), records);
      store.throw_if_failed();
      unread = store.lacked_sources();
    }
    if (!unread.empty()) variant.lock.environment.reset();
    planned.unread = unread.size();
    for (const WheelFile& file : files)
      planned.unread_size += contains(unread, file.name) ? file.size.value_or(0) : 0;
  }

  [[nodiscard]] PythonEnvironment read_as_installed(const Variant& variant,
                                                    std::vector<SiteWheel> wheels,
                                                    const std::vector<SiteRecord>& records) const {
    const PlannedInstall& planned = variant.lock.planned;
    PythonInstall install = planned_install(planned.path, planned.plan.host);
    if (variant.is_pips) install.kind = EnvironmentKind::Venv;
    Target target{.files = site_tree(install, std::move(wheels), records),
                  .platform = planned.plan.host.platform,
                  .folder = "/",
                  .lacks_system = true,
                  .assumes_toolkit = request_->locks.assumes_toolkit};
    note_lacks_of(variant.machines, target);
    return read_environment(std::move(install), {request_->packages, request_->ignored}, target,
                            *catalog_);
  }

  const CheckRequest* request_;
  const Catalog* catalog_;
  WheelAccess access_;
  std::vector<Variant> variants_;
  std::vector<size_t> variant_of_;  // for each machine
};

}  // namespace

PythonInstall planned_install(const std::string& path, const HostInfo& host) {
  const PythonAbi python = host.python.value_or(PythonAbi{{3, 12}});
  PythonInstall install{.path = path,
                        .kind = EnvironmentKind::Uv,
                        .prefix = "/.venv",
                        .version = Version{python.version.major, python.version.minor},
                        .windows = host.platform.os == "windows",
                        .is_free_threaded = python.is_free_threaded,
                        .is_packed = true,
                        .is_planned = true};
  install.site_folders = {install.windows ? install.prefix + "/Lib/site-packages"
                                          : formatted("{}/lib/python{}/site-packages",
                                                      install.prefix, install.python_name())};
  return install;
}

std::optional<LockCheck> check_lock(const std::string& path, const std::vector<Machine>& machines,
                                    const CheckRequest& request, const Catalog& catalog,
                                    const Progress& progress) {
  const std::optional<LockSource> source = LockSource::find(path, request);
  if (!source) return std::nullopt;
  std::optional<LockReading> old;
  if (const std::string& since = request.locks.since; !since.empty()) {
    with_error_context("--since " + without_login(since), [&] {
      old.emplace(source->earlier(since), machines, request, catalog, progress);
    });
  }
  const LockReading reading(*source, machines, request, catalog, progress);
  LockCheck check{.planned = reading.planned(),
                  .install = {.path = source->path(), .is_planned = true}};
  for (size_t i = 0; i < machines.size(); ++i) {
    const LockContents& lock = reading.for_machine(i);
    if (i == 0) check.install = planned_install(source->path(), lock.planned.plan.host);
    if (!old) {
      append(check.results, judge_lock(lock, as_planned_for(machines[i], lock.planned.plan),
                                       catalog, request.strict));
      continue;
    }
    auto [results, regressions] =
        compare_locks(old->for_machine(i), lock, machines[i], catalog, request.strict);
    append(check.results, std::move(results));
    append(check.regressions, std::move(regressions));
  }
  return check;
}

}  // namespace willrun
