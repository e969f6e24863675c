#include "app/check.h"

#include <algorithm>
#include <utility>

#include "app/image_check.h"
#include "app/lock_check.h"
#include "app/remote_wheel.h"
#include "app/route.h"
#include "app/shell.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/without_login.h"
#include "catalog/gpu_files.h"
#include "fs/archive_tree.h"
#include "judge/alternatives.h"
#include "judge/container/start_judge.h"
#include "judge/host_judge.h"
#include "judge/judge.h"
#include "judge/packages/environment_judge.h"
#include "loader/build_linkage.h"
#include "loader/rocm_install.h"
#include "machine/groups.h"
#include "machine/macs.h"
#include "machine/named.h"
#include "pyenv/environment_reader.h"
#include "pyenv/install.h"
#include "pyenv/packed.h"
#include "pyenv/wheel_parts.h"

namespace willrun {
namespace {

/// What is wrong with a machine, other than what a result says itself: those are in `said`.
std::vector<Finding> loose_warnings(const Machine& machine, size_t alike, bool has_result,
                                    const std::set<Finding::Identity>& said) {
  std::vector<Finding> findings = machine.findings;
  std::erase_if(findings, [&](const Finding& finding) {
    // Beside a GPU that is judged, one that is merely withheld is how things were meant to be.
    const auto is_its_cause = [&](const Device& device) { return device.is_hidden_by(finding); };
    const bool is_meant = has_result && finding.severity != Severity::Error &&
                          std::ranges::any_of(machine.devices, is_its_cause);
    return finding.severity == Severity::Note || is_meant || said.contains(finding.identity());
  });
  if (!machine.is_here()) {
    for (Finding& finding : findings)
      finding.message.insert(0,
                             formatted("{}{}: ", machine.name,
                                       alike > 1 ? formatted(" and {} like it", alike - 1) : ""));
  }
  return findings;
}

/// One machine for each kind of system, since a fleet's thousands of machines have only a few.
std::vector<Machine> unlike_hosts(const std::vector<Machine>& machines) {
  const auto system_of = [](const Machine& each) {
    const HostInfo& host = each.host;
    return std::tuple(each.is_here(), host.is_os_assumed, host.libc, host.glibcxx, host.cpu_lacks,
                      host.has_executable_stacks, host.os_version);
  };
  std::vector<Machine> hosts;
  for (const Machine& machine : machines) {
    if (!contains(hosts, system_of(machine), system_of)) hosts.push_back(machine);
  }
  return hosts;
}

/// The environment that `path` is, holds or is a part of. A part selects its own packages.
std::optional<PythonInstall> find_environment(const std::string& path, const CheckRequest& request,
                                              PackageSelection& selection) {
  const Target& target = request.target;
  const FileTree& files = *target.files;
  auto install = find_python_install(path, target);
  if (install || request.are_candidates || !files.is_folder(path)) return install;
  install = find_project_python(path, target);
  if (install) return install;
  const std::string folder = files.real_path(path);
  install = find_python_around(folder, target);
  if (!install) return std::nullopt;
  std::vector<std::string> owners = packages_under(files, folder, *install);
  if (owners.empty()) return std::nullopt;
  if (selection.named.empty()) selection.named = std::move(owners);
  install->path = path;
  return install;
}

}  // namespace

void note_lacks_of(const std::vector<Machine>& machines, Target& target) {
  for (const Machine& machine : machines)
    target.cpu_lacks = target.cpu_lacks | machine.host.cpu_lacks;
  target.is_unmet = [hosts = unlike_hosts(machines)](const HostNeed& need) {
    return std::ranges::any_of(hosts, [&](const Machine& each) { return is_unmet(need, each); });
  };
}

Checker::Checker(const CheckRequest& request, const Catalog& catalog, bool may_survey)
    : request_(&request), catalog_(&catalog), target_(request.target) {
  auto [machines, errors] = find_machines(request.machines, catalog);
  report_ = {.errors = std::move(errors), .machines = std::move(machines)};
  report_.survey = may_survey && request.machines.names.empty() &&
                   (!request.strict || !request.locks.since.empty()) &&
                   report_.machines.front().devices.empty() &&
                   report_.machines.front().blind_spot.empty();
  report_.groups = group_machines(report_.machines);
  for (const MachineGroup& group : report_.groups)
    judged_.push_back(report_.machines[group.front()]);
  for (const Machine& machine : judged_) {
    for (const Finding& finding : machine.findings) warnings_.insert(finding.identity());
  }
  if (report_.survey) {
    macs_ = survey_macs(request.machines.host, catalog);
    judged_ = survey_machines(catalog);
    for (Machine& machine : judged_) {
      assume_host(machine, request.machines.host, catalog);
      if (request.surveys_with_this_cpu)
        machine.host.cpu_lacks = report_.machines.front().host.cpu_lacks;
    }
  }
  note_lacks_of(judged_, target_);
  report_.since = without_login(request.locks.since);
  report_.settings = request.settings;
}

void Checker::add_results(const Artifact& artifact, const Machine& machine) {
  append(report_.results,
         judge(artifact, machine, *catalog_, {request_->strict, request_->are_candidates}));
}

void Checker::add_artifact(const Artifact& artifact) {
  for (const Machine& machine : judged_) add_results(artifact, machine);
}

void Checker::take_active_python() {
  for (Machine& machine : judged_) {
    HostInfo& host = machine.host;
    if (!machine.is_here() || host.python || host.is_os_assumed) continue;
    const auto install = find_active_python(request_->target);
    if (!install) continue;
    host.python = PythonAbi::parse(install->python_name());
    host.is_python_active = true;
    // Such an environment brings a libstdc++ of its own.
    if (install->kind == EnvironmentKind::Conda) host.glibcxx.reset();
  }
}

void Checker::add_build(Artifact artifact) {
  const FileTree& files = *request_->target.files;
  const BuildKind kind = kind_of_build(artifact, files);
  keep_named_alternatives(artifact, request_->back_ends);
  std::optional<Application> application;
  if (request_->are_candidates) {
    const auto python = find_python_around(
        folder_of_build(artifact, files) + "/",
        {.files = request_->target.files, .platform = request_->target.platform});
    application = python ? Application{wheel_library_folders(files, *python)} : Application{};
  }
  if (kind == BuildKind::Archive && artifact.path.ends_with(".whl")) {
    take_active_python();
    const auto wheel = request_->target.files->open(artifact.path);
    if (identify(*wheel).type == FileType::Zip &&
        contains(artifact.files, FileKind::Linked, &BinaryFile::kind))
      mark_optional_parts(*zip_tree(*wheel), "/", artifact, *catalog_);
  }
  // A lone file is resolved only for the machine whose disk this is.
  std::optional<Artifact> here;
  if (kind == BuildKind::File && std::ranges::any_of(judged_, &Machine::is_here))
    resolve_build(here.emplace(artifact), target_, *catalog_, application);
  if (kind == BuildKind::Folder) {
    resolve_build(artifact, target_, *catalog_, application);
  } else {
    complete_as_carried(artifact, files);
    if (kind == BuildKind::File && !std::ranges::all_of(judged_, &Machine::is_here))
      add_rpath_libraries(artifact, request_->target, *catalog_);
  }
  add_results_everywhere(artifact, here ? &*here : nullptr);
}

void Checker::add_results_everywhere(const Artifact& artifact, const Artifact* here) {
  for (const Machine& machine : judged_)
    add_results(here != nullptr && machine.is_here() ? *here : artifact, machine);
  const auto is_for_macs = [](const BinaryFile& file) { return file.platform.os == "macos"; };
  if (std::ranges::none_of(artifact.files, is_for_macs)) return;
  for (const Machine& mac : macs_) add_results(artifact, mac);
}

bool Checker::add_plug_ins(const Artifact& program) {
  const FileTree& files = *target_.files;
  const auto is_for_gpus = [&](const BinaryFile& file) {
    return has_to_do_with_gpus(file, *catalog_);
  };
  if (kind_of_build(program, files) != BuildKind::File || !program.files.front().is_program ||
      is_for_gpus(program.files.front()))
    return false;
  const std::string folder = private_library_folder(program.path, files);
  if (folder.empty()) return false;
  Artifact plug_ins = read_artifact(files, folder, *catalog_, {.sought = target_.cpu_lacks});
  if (std::ranges::none_of(plug_ins.files, is_for_gpus)) return false;
  const size_t first = report_.results.size();
  add_build(std::move(plug_ins));
  for (Result& result : std::span(report_.results).subspan(first)) result.path = program.path;
  return true;
}

void Checker::add_environment(PythonInstall install, const PackageSelection& selection,
                              const Target& target) {
  const PythonEnvironment environment = read_environment(install, selection, target, *catalog_);
  for (const Machine& machine : judged_)
    append(report_.results, judge_environment(environment, machine, *catalog_, request_->strict));
  for (const Machine& mac : macs_) {
    if (environment.platform.is_apples())
      append(report_.results, judge_environment(environment, mac, *catalog_, request_->strict));
  }
  if (request_->with_compile && report_.machines.size() == 1)
    report_.compile = compile_readiness(environment, report_.machines.front(), target, *catalog_);
  report_.environments.push_back(std::move(install));
}

bool Checker::add_packed_environment(const std::string& path, const PackageSelection& selection,
                                     const Progress& progress) {
  auto packed = open_packed_environment(path, target_, *catalog_, progress);
  if (packed) add_environment(std::move(packed->install), selection, packed->target);
  return packed.has_value();
}

bool Checker::add_image(const std::string& path, const std::unique_ptr<ImageSource>& source) {
  if (!source) return false;
  auto [results, images, environment] = check_image(*source, path, judged_, *request_, *catalog_);
  append(report_.results, std::move(results));
  append(report_.images, std::move(images));
  if (environment) report_.environments.push_back(std::move(*environment));
  return true;
}

bool Checker::add_lock(const std::string& path, const Progress& progress) {
  std::optional<LockCheck> check = check_lock(path, judged_, *request_, *catalog_, progress);
  if (!check) return false;
  append(report_.results, std::move(check->results));
  append(report_.locks, std::move(check->planned));
  append(report_.regressions, std::move(check->regressions));
  report_.environments.push_back(std::move(check->install));
  return true;
}

bool Checker::add_remote_wheel(const std::string& path, const Progress& progress) {
  const std::optional<Artifact> wheel = read_remote_wheel(path, *request_, *catalog_, progress);
  if (!wheel) return false;
  take_active_python();
  const size_t first = report_.results.size();
  add_results_everywhere(*wheel);
  for (Result& result : std::span(report_.results).subspan(first))
    result.path = without_login(path);
  return true;
}

void Checker::add_files(const std::string& path, const PackageSelection& selection,
                        const Progress& progress) {
  const ImageReading reading{path, request_->target, *catalog_, progress};
  if (!selection.named.empty()) {
    if (!add_packed_environment(path, selection, progress) &&
        (target_.files->is_folder(path) || !add_image(path, find_archived_root(reading))))
      throw Error("packages can be chosen only in a Python environment, and this is none");
    return;
  }
  const auto read = [&](MemberWatch watch) {
    return read_artifact(
        *request_->target.files, path, *catalog_,
        {.progress = progress, .stops_at = std::move(watch), .sought = target_.cpu_lacks});
  };
  bool may_be_root = false;
  Artifact artifact =
      read([&, is_packed = watch_for_packed_environment()](std::string_view member) {
        may_be_root = is_sign_of_root(member);
        return may_be_root || is_packed(member);
      });
  // A project that is not installed yet.
  for (const char* name : {"uv.lock", "pylock.toml"}) {
    const bool is_empty = artifact.files.empty() && artifact.problems.empty();
    if (is_empty && !request_->are_candidates && add_lock(join_path(path, name), progress)) return;
  }
  if (!artifact.is_cut_short) {
    if (!add_plug_ins(artifact)) add_build(std::move(artifact));
  } else if (may_be_root ? !add_image(path, find_archived_root(reading))
                         : !add_packed_environment(path, selection, progress)) {
    add_build(read({}));
  }
}

void Checker::add_path(const std::string& path, const Progress& progress) {
  if (!seen_.insert(path).second) return;
  try {
    if (add_lock(path, progress)) return;
    if (!request_->locks.since.empty())
      throw Error("--since compares lock files or requirements, and this is neither");
    if (add_remote_wheel(path, progress)) return;
    if (add_image(path, find_image({path, request_->target, *catalog_, progress}))) return;
    PackageSelection selection{request_->packages, request_->ignored};
    if (auto install = find_environment(path, *request_, selection)) {
      add_environment(std::move(*install), selection, target_);
    } else {
      add_files(path, selection, progress);
    }
  } catch (const Error& error) {
    report_.errors.push_back({without_login(path), error.what()});
  }
}

void Checker::find_rocm_installs(const std::string& application) {
  const auto is_amd = [](const Device& device) { return device.vendor == Vendor::Amd; };
  const Machine* machine = find_first(report_.machines, [&](const Machine& each) {
    return each.files_root && std::ranges::any_of(each.devices, is_amd);
  });
  const Target& settings = request_->target;
  if (machine == nullptr && settings.rocm.empty()) return;
  const std::string root = machine != nullptr ? machine->files_root.value_or("") : "";
  report_.rocm = find_rocm({settings.rocm, application, copied_root(root)}, settings);
}

std::vector<Result> Checker::take_results() {
  for (const Result& result : report_.results) {
    std::set<Finding::Identity>& said = said_[result.machine];
    for (const Finding& finding : result.findings) {
      if (const auto found = warnings_.find(finding.identity()); found != warnings_.end())
        said.insert(*found);
    }
  }
  set_shells(report_);
  return std::exchange(report_.results, {});
}

CheckReport Checker::finish() && {
  std::string application;
  if (request_->paths.size() == 1 && report_.environments.empty()) {
    const std::string path = host::real_path(request_->paths.front());
    application = host::is_folder(path) ? path : parent_path(path);
  }
  find_rocm_installs(application);
  report_.results = take_results();
  const bool has_only_images =
      !report_.images.empty() && std::ranges::all_of(seen_, [&](const std::string& path) {
        return contains(report_.images, path, &ContainerImage::path);
      });
  for (const MachineGroup& group : report_.groups) {
    Machine machine = report_.machines[group.front()];
    // A fault of the host's own libraries does not follow a program into its container.
    if (has_only_images)
      machine = as_seen_inside(std::move(machine), {report_.images.front().engine}, *catalog_);
    const bool has_result = said_.contains(machine.name);
    append(report_.findings,
           loose_warnings(machine, group.size(), has_result, said_[machine.name]));
  }
  return std::move(report_);
}

CheckReport check(const CheckRequest& request, const Catalog& catalog, const Progress& progress) {
  Checker checker(request, catalog, true);
  for (const std::string& path : request.paths) checker.add_path(path, progress);
  return std::move(checker).finish();
}

std::optional<std::string> active_environment(const Target& settings) {
  const auto install = find_active_python(settings);
  return install ? std::optional(install->path) : std::nullopt;
}

std::string require_active_environment(const Target& settings) {
  auto active = active_environment(settings);
  if (!active) throw Error("no Python environment is active; name a PATH to check");
  return std::move(*active);
}

}  // namespace willrun
