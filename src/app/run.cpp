// A run tells which files matter; the judging is `check`'s. The files of a Python environment are
// judged as its packages, so that the fixes fit it. All the others make one build, across the
// command's processes, since a program such as ollama tries each back end in a process of its own.

#include "app/run.h"

#include <algorithm>

#include "app/why.h"
#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "explain/confirmation.h"
#include "explain/run_findings.h"
#include "formats/code/instruction.h"
#include "formats/object/symbols.h"
#include "host/watch.h"
#include "loader/watched_files.h"
#include "pyenv/install.h"

namespace willrun {
namespace {

/// What the programs that ran in one environment used of it.
struct UsedEnvironment {
  PythonInstall install;
  const WatchedProgram* program = nullptr;  // the one that loaded most
  PackageUse use;
};

std::optional<uint64_t> find_linker_symbol(const std::string& path, std::string_view name) {
  try {
    FileSource file(path);
    return find_elf_symbol(file, name);
  } catch (const Error&) {
    return std::nullopt;
  }
}

WatchedRun watch(const std::vector<std::string>& command, const Catalog& catalog, LogFacts& log) {
  LogStream output(catalog);
  LogStream errors(catalog);
  WatchedRun run = host::watch_command(
      command, {[&](std::string_view text) { output.add(text); },
                [&](std::string_view text) { errors.add(text); }, find_linker_symbol});
  log = std::move(output).finish();
  log.add_later(std::move(errors).finish());
  return run;
}

std::vector<std::string> stopped_files(const WatchedProgram& program) {
  std::vector<std::string> paths;
  for (const FailedLoad& each : program.failed_loads) {
    append(paths, each.files);
    if (is_absolute_path(each.name)) paths.push_back(each.name);
  }
  return paths;
}

std::vector<UsedEnvironment> used_environments(const WatchedRun& run, const LogFacts& log,
                                               const Target& settings) {
  std::vector<UsedEnvironment> environments;
  for (const WatchedProgram& program : run.programs) {
    const std::vector<std::string> stopped = stopped_files(program);
    std::vector<std::string> files = program.libraries;
    append(files, stopped);
    if (run.has_failed() && base_name(program.path).starts_with("python"))
      append(files, log.package_files);
    auto install = find_python_around_any(files, target_of(program, settings));
    if (!install) continue;
    UsedEnvironment* used = find_first(environments, [&](const UsedEnvironment& each) {
      return each.install.prefix == install->prefix;
    });
    if (used == nullptr) used = &environments.emplace_back(UsedEnvironment{*install, &program});
    if (program.libraries.size() > used->program->libraries.size()) used->program = &program;
    append(used->use.loaded, program.libraries);
    append(used->use.stopped, stopped);
    if (run.has_failed()) used->use.modules = log.modules;
  }
  for (UsedEnvironment& each : environments) drop_duplicates(each.use.loaded);
  return environments;
}

/// The machine is taken as the program that came nearest to a GPU saw it.
std::optional<host::RunningProcess> leading_process(const WatchedRun& run, const Catalog& catalog) {
  const auto nearness = [&](const WatchedProgram& program) {
    const auto is_for_gpus = [&](const std::string& path) {
      return comes_with_driver(base_name(path)) || is_vendor_library(base_name(path), catalog);
    };
    return std::pair(std::ranges::count_if(program.libraries, is_for_gpus),
                     program.libraries.size() + program.failed_loads.size());
  };
  if (run.programs.empty()) return std::nullopt;
  const WatchedProgram& program = *std::ranges::max_element(run.programs, {}, nearness);
  host::RunningProcess process{.program = program.path, .variables = program.variables};
  // Only its real folder shows that a driver's library is a stub.
  for (const std::string& path : program.libraries)
    process.libraries.push_back(comes_with_driver(base_name(path)) ? host::real_path(path) : path);
  return process;
}

std::vector<Vendor> vendors_of(const std::vector<Machine>& machines) {
  std::vector<Vendor> vendors;
  for (const Machine& machine : machines) {
    for (const Device& device : machine.devices) add_unique(vendors, device.vendor);
  }
  return vendors;
}

Finding crash_finding(const Crash& crash) {
  CpuFeatures needs;
  if (crash.fault == CpuFault::IllegalInstruction && !crash.code.empty()) {
    const InstructionDecoder decode =
        host::platform().cpu == "aarch64" ? decode_aarch64 : decode_x86_64;
    needs = decode(Bytes(crash.code), crash.offset).needs;
  }
  return describe_crash(crash, needs);
}

class RunJudge {
 public:
  RunJudge(RunRequest& request, RunReport& report, const LogFacts& log, const Catalog& catalog)
      : request_(&request), report_(&report), log_(&log), catalog_(&catalog) {}

  CheckReport check(const std::optional<host::RunningProcess>& process) {
    CheckRequest& settings = request_->check;
    const WatchedRun& run = report_->run;
    if (!report_->is_for_elsewhere && process) settings.machines.process = &*process;
    settings.surveys_with_this_cpu = true;
    Checker checker(settings, *catalog_, true);
    settings.machines.process = nullptr;
    // Without a GPU to fall back from, only a load that was stopped can be worth telling.
    const bool is_wanted = request_->wants_verdicts || !checker.report().survey ||
                           run.status != 0 || !log_->recognised.empty();
    std::vector<std::string> homes;
    for (UsedEnvironment& each : used_environments(run, *log_, settings.target)) {
      append(homes, each.install.site_folders);
      if (each.install.kind == EnvironmentKind::Conda) homes.push_back(each.install.prefix);
      if (is_wanted || has_stopped_package_file(each)) add_environment(checker, std::move(each));
    }
    const Artifact rest = read_watched_files(
        std::string(base_name(process ? process->program : request_->command.front())),
        run.programs, {.vendors = vendors_of(checker.machines()), .judged_folders = homes},
        checker.target(), *catalog_);
    // Beside packages, a system library that merely links a GPU's API, as FFmpeg does, is no build.
    const auto counts = [&](const BinaryFile& file) {
      return homes.empty() || has_registered_kernels(file) ||
             (!file.link_problems.empty() && has_to_do_with_gpus(file, *catalog_));
    };
    if (std::ranges::any_of(rest.files, counts)) checker.add_artifact(rest);
    return std::move(checker).finish();
  }

 private:
  static bool has_stopped_package_file(const UsedEnvironment& environment) {
    return std::ranges::any_of(environment.use.stopped, [&](const std::string& path) {
      return is_inside(path, environment.install.prefix) && host::exists(path);
    });
  }

  void add_environment(Checker& checker, UsedEnvironment used) {
    Target target = target_of(*used.program, checker.target());
    target.mapped = used.use.loaded;
    // This machine's driver, or a stub of one, says nothing of another's.
    std::erase_if(target.mapped,
                  [](const std::string& path) { return comes_with_driver(base_name(path)); });
    const std::string path = used.install.path;
    try {
      checker.add_environment(std::move(used.install),
                              {.ignored = request_->check.ignored, .use = std::move(used.use)},
                              target);
    } catch (const Error& error) {
      report_->why.errors.push_back({path, error.what()});
    }
  }

  RunRequest* request_;
  RunReport* report_;
  const LogFacts* log_;
  const Catalog* catalog_;
};

}  // namespace

RunReport run_and_judge(RunRequest request, const Catalog& catalog) {
  MachineRequest& machines = request.check.machines;
  RunReport report{.command = request.command,
                   .is_for_elsewhere = std::ranges::any_of(
                       machines.names, [](const std::string& name) { return name != "here"; })};
  // A mistake in the flags must not come to light only after a long run.
  const bool is_described = report.is_for_elsewhere || !machines.host.is_empty();
  const DevicesReport found = is_described ? find_machines(machines, catalog) : DevicesReport{};
  if (report.is_for_elsewhere) machines.found = &found;

  LogFacts log;
  report.run = watch(request.command, catalog, log);
  drop_failed_lookups(report.run.programs, request.check.target, catalog);
  WhyReport& why = report.why;
  why.recognised = log.recognised;
  const std::optional<host::RunningProcess> process = leading_process(report.run, catalog);
  why.check = RunJudge(request, report, log, catalog).check(process);
  append(why.errors, why.check.errors);
  for (const Crash& crash : report.run.crashes) {
    if (crash.is_fatal || tells_of_crash(why.recognised, catalog))
      why.check.findings.push_back(crash_finding(crash));
  }
  drop_repeats(why.check.findings);
  weigh_by_run(report);
  confirm(why.recognised, why.check, log, false, catalog);
  // A program that succeeds may mention a library that it can do without.
  if (process && report.run.status != 0) {
    request.check.target.variables = process->variables;
    look_for_missing_libraries(why, request.check, catalog);
  }
  conclude(why);
  keep_what_matters(report);
  return report;
}

}  // namespace willrun
