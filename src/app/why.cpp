#include "app/why.h"

#include <algorithm>

#include "app/kernel_caches.h"
#include "app/pasted_report.h"
#include "app/shell.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "explain/confirmation.h"
#include "explain/error_cases.h"
#include "judge/judge.h"
#include "judge/link_findings.h"
#include "loader/build_linkage.h"
#include "pyenv/install.h"

namespace willrun {
namespace {

/// Its program is the base interpreter, so the name that it was started by must tell the rest.
std::optional<PythonInstall> python_of(const host::RunningProcess& process) {
  if (!process.root.empty() || !base_name(process.program).starts_with("python"))
    return std::nullopt;
  Target target = this_machine();
  target.variables = process.variables;
  std::vector<std::string> paths = {join_path(process.folder, process.invoked_as)};
  if (process.invoked_as.find('/') == std::string::npos) {
    const std::string folders = value_in(process.variables, "PATH");
    paths.clear();
    for (const std::string_view folder : split(folders, ":"))
      paths.push_back(join_path(join_path(process.folder, folder), process.invoked_as));
  }
  for (const std::string& path : paths) {
    if (host::real_path(path) != process.program) continue;
    if (auto install = find_python_install(path, target)) return install;
  }
  auto install = find_python_around_any(process.libraries, target);
  return install ? install : find_python_install(process.program, target);
}

/// For a library that the log says is missing, where no build that was read has a word on it.
void look_for_subject(Recognition& error, const PythonInstall* python, const CheckRequest& request,
                      const Catalog& catalog) {
  for (const std::string& folder : python != nullptr
                                       ? wheel_library_folders(*request.target.files, *python)
                                       : std::vector<std::string>()) {
    if (host::exists(join_path(folder, error.subject))) return;
  }
  const auto problem = look_for_library(error.subject, request.target, catalog);
  if (!problem) return;

  Outcome outcome;
  judge_link_problems({.link_problems = {*problem}}, {.catalog = &catalog}, outcome);
  set_shell(outcome.findings, shell_for({}));
  error.causes = std::move(outcome.findings);
}

/// Each file is a build of its own, since nothing says that they work together. What they link is
/// left out, because it is found only inside the program that loads them.
std::vector<Artifact> read_kernel_libraries(const std::vector<std::string>& paths, Target target,
                                            const Catalog& catalog) {
  std::vector<Artifact> builds;
  for (const std::string& path : paths) {
    target.mapped = {path};
    Artifact build = read_mapped_libraries(path, "", target, catalog);
    if (std::ranges::any_of(build.files, has_registered_kernels))
      builds.push_back(std::move(build));
  }
  return builds;
}

std::vector<Artifact> builds_named_by(const LogFacts& log, const CheckRequest& request,
                                      const Catalog& catalog) {
  const FileTree& files = *request.target.files;
  std::vector<std::string> paths = libraries_named_by(log, request.target);
  std::erase_if(paths, [&](const std::string& path) {
    return std::ranges::any_of(request.paths, [&](const std::string& checked) {
      const std::string real = files.real_path(checked);
      return is_inside(files.path_in_real_folder(path), real) || files.real_path(path) == real;
    });
  });
  return read_kernel_libraries(paths, request.target, catalog);
}

/// A cache also holds what nothing uses any more, so it is asked last, and only for an error that
/// nothing else explains.
void look_in_caches(WhyReport& report, const LogFacts& log, const CheckRequest& request,
                    const Catalog& catalog) {
  const auto needs_it = [&](const Recognition& each) {
    const KnownError& error = *std::ranges::find(catalog.errors, each.id, &KnownError::id);
    return each.causes.empty() && contains(error.confirmed_by, Code::NoCodeForDevice);
  };
  if (report.check.environments.empty() || std::ranges::none_of(report.recognised, needs_it))
    return;
  CheckReport cached;
  for (const Artifact& build :
       read_kernel_libraries(cached_kernel_libraries(request.target), request.target, catalog)) {
    for (const MachineGroup& group : report.check.groups)
      append(cached.results, judge(build, report.check.machines[group.front()], catalog));
  }
  for (Result& result : cached.results) {
    std::erase_if(result.findings, [](const Finding& each) { return !each.is(Trait::LacksCode); });
    for (Finding& finding : result.findings)
      finding.message += "; it lies in a cache of kernels, and matters if the program loads it";
  }
  confirm(report.recognised, cached, log, false, catalog);
}

/// Where no build was judged, the GPU alone still says which builds could run on it.
void advise_by_gpu(WhyReport& report, const LogFacts& log, const Catalog& catalog) {
  const CheckReport& check = report.check;
  const auto is_decided = [](const Result& each) { return each.verdict() != Verdict::Unknown; };
  if (check.machines.size() != 1 || std::ranges::any_of(check.results, is_decided)) return;
  const std::vector<Device>& devices = check.machines.front().devices;
  const auto differs = [&](const Device& each) { return each.arch != devices.front().arch; };
  if (devices.empty() || std::ranges::any_of(devices, differs)) return;
  for (Recognition& each : report.recognised) {
    const KnownError& error = *std::ranges::find(catalog.errors, each.id, &KnownError::id);
    const bool lacks_code = error.packages.empty() && !error.confirmed_by.empty() &&
                            error.confirmed_by.front() == Code::NoCodeForDevice;
    if (lacks_code && each.causes.empty() && each.case_id.empty() &&
        error.vendor.value_or(devices.front().vendor) == devices.front().vendor)
      advise_for_device(each, devices.front(), !log.is_from_native_program, catalog);
  }
}

}  // namespace

void look_for_missing_libraries(WhyReport& report, const CheckRequest& request,
                                const Catalog& catalog) {
  const bool is_here = report.check.machines.size() == 1 && report.check.machines.front().is_here();
  const PythonInstall* install =
      report.check.environments.empty() ? nullptr : &report.check.environments.front();
  for (Recognition& error : report.recognised) {
    if (error.causes.empty() && (install != nullptr || (is_here && request.paths.empty())))
      look_for_subject(error, install, request, catalog);
  }
}

void conclude(WhyReport& report) {
  const std::vector<Machine>& machines = report.check.machines;
  for (Recognition& error : report.recognised) {
    error.advice.shell = shell_for(machines.empty() ? Machine{} : machines.front());
    if (error.advice.shell == Shell::Posix) continue;
    std::erase_if(error.advice.actions,
                  [](const Action& each) { return std::holds_alternative<RunScript>(each); });
  }
  report.other_failures = other_failures(report.recognised, report.check);
}

WhyReport why(WhyRequest request, const Catalog& catalog) {
  WhyReport report{.has_log = request.log.has_value()};
  CheckRequest& failed = request.check;
  std::optional<PythonInstall> python;
  std::optional<host::RunningProcess> process;
  if (request.pid) {
    failed.machines.process = &process.emplace(host::read_running_process(*request.pid));
    failed.target.variables = process->variables;
    failed.target.folder = process->folder;
    failed.target.mapped = process->libraries;
    python = python_of(*process);
  }
  const LogFacts log = read_log_facts(request.log.value_or(""), catalog);
  report.recognised = log.recognised;
  failed.back_ends = log.back_ends;
  if (!process) python = find_python_around_any(log.package_files, failed.target);
  const PastedReport pasted(request.log.value_or(""), !log.package_files.empty(), python, failed,
                            catalog);
  // That the active environment is the one that failed is only a guess.
  const bool is_guess = failed.paths.empty() && !process && !python && !pasted.is_used();
  if (is_guess && !log.is_from_native_program) python = find_active_python(failed.target);
  if (failed.paths.empty() && python) failed.paths = {python->path};

  failed.surveys_with_this_cpu = true;  // the failure was here, even if no GPU is
  Checker checker(failed, catalog, !process);
  for (const std::string& path : failed.paths) checker.add_path(path, {});
  if (process && failed.paths.empty())
    checker.add_artifact(read_mapped_libraries(formatted("process {}", request.pid.value_or(0)),
                                               process->root, failed.target, catalog));
  if (!pasted.is_used() && checker.report().images.empty()) {
    for (const Artifact& build : builds_named_by(log, failed, catalog)) checker.add_artifact(build);
  }
  report.check = std::move(checker).finish();
  pasted.complete(report.check);
  report.errors = report.check.errors;
  report.has_process = process.has_value();

  confirm(report.recognised, report.check, log, is_guess, catalog);
  pasted.name_source(report.recognised);
  // This machine's libraries and caches are not an image's.
  const bool is_on_this_disk = report.check.images.empty();
  if (is_on_this_disk && !pasted.has_packages())
    look_for_missing_libraries(report, failed, catalog);
  if (is_on_this_disk && !pasted.is_used()) look_in_caches(report, log, failed, catalog);
  advise_by_gpu(report, log, catalog);
  conclude(report);
  return report;
}

}  // namespace willrun
