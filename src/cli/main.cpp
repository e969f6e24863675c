// The only file that includes CLI11, which is slow to compile.

#include <array>
#include <exception>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/format.h"
#include "base/naming.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/self_description.h"
#include "host/probes/probe.h"
#include "host/process.h"

namespace willrun::cli {
namespace {

constexpr const char* kPathHelp =
    "A library, executable, object, wheel, archive, folder or Python environment";

constexpr const char* kMachineHelp = R"(MACHINE is one of:
  here                       this machine (the default)
  "RTX 4090", mi300x         a product
  sm_86, 8.6, gfx90a, bmg    an architecture
  sm_86@535.104.05           either, with a driver; also h100@cuda12.2
  node7.json, fleet/         a snapshot, or a folder of them
  capture/                   a folder that holds a machine's sys/
  sm_80,sm_90                a list)";

constexpr const char* kExitHelp =
    "\n\nExit status: 0 runs or jit, 1 fails or cpu-only, 2 bad input, 3 partial or unknown.";

constexpr const char* kRulesHelp = R"(RULES are filter:value, joined by semicolons:
  0-5:eager;>5:inductor              by graph id
  fn=make_mask:eager                 by fn, file, op, dtype, device, arch, has or training
  dtype=float64&!has=fp64:eager      & joins conditions, and a comma joins alternatives
  >=0:inductor|aot_eager             the first backend that can compile the graph
  3:max_fusion_size=8                settings

Exit status: 0, or 2 where rules conflict.)";

constexpr const char* kBisectHelp = R"(The command follows two dashes:
  willrun bisect -- python train.py

It exits 0 when all is well, 125 to skip a run, and otherwise when the fault appears.

Exit status: 0 found, 1 no graph is at fault, 2 bad input, 3 undecided.)";

void add_common_options(CLI::App& command, CommonOptions& options) {
  command.add_flag_callback(
      "--json", [&options] { options.format = Format::Json; }, "Print one JSON object");
  const auto set_format = [&options](const std::string& name) {
    options.format = name == "json" ? Format::Json : Format::Text;
    if (name == "markdown") options.format = Format::Markdown;
  };
  command
      .add_option_function<std::string>("--format", set_format,
                                        "markdown is a redacted block for a bug report")
      ->type_name("")
      ->check(CLI::IsMember({"text", "json", "markdown"}));
  command.add_flag_callback(
      "-v,--verbose", [&options] { options.verbose = true; }, "Show every detail");
  command.add_option("--catalog", options.catalog, "Add this overlay to the GPU catalog")
      ->type_name("FILE");
}

CLI::App* add_command(CLI::App& app, const std::string& name, const std::string& description,
                      CommonOptions& options) {
  CLI::App* command = app.add_subcommand(name, description);
  add_common_options(*command, options);
  return command;
}

CLI::Option* add_seconds(CLI::App& command, const std::string& flag,
                         std::chrono::milliseconds& value, const std::string& description) {
  const auto set = [&value, flag](const std::string& text) {
    value = naming(flag, [&] { return parse_seconds(text); });
  };
  return command.add_option_function<std::string>(flag, set, description)->type_name("SECONDS");
}

CLI::Validator whole_number(uint64_t least) {
  const auto refuse = [least](const std::string& text) {
    const auto value = parse_number(text);
    return value && *value >= least && *value <= kLastGraphId && (text == "0" || text[0] != '0')
               ? std::string()
               : formatted("expected a whole number from {} up, not \"{}\"", least, text);
  };
  return {refuse, ""};
}

void add_machine_options(CLI::App& command, MachineRequest& request) {
  command.add_option("--on", request.names, "The machine; may be repeated")
      ->type_name("MACHINE")
      ->allow_extra_args(false);
  add_seconds(command, "--timeout", request.probes.deadline,
              "How long a vendor library may take (15)")
      ->envname("WILLRUN_TIMEOUT");
  command.footer(kMachineHelp);
}

void add_route_options(CLI::App& command, GivenRules& rules, std::vector<uint64_t>& graphs) {
  constexpr std::array kSubjects = {"backends", "Inductor's settings", "Dynamo's settings"};
  for (const RuleKind kind : kRuleKinds) {
    const auto index = static_cast<size_t>(kind);
    command
        .add_option_function<std::string>(
            formatted("--{}", names_of(kind).option),
            [&rules, index](const std::string& text) { rules.at(index) = text; },
            formatted("Rules for {}; else {} and PyTorch's variable", kSubjects.at(index),
                      names_of(kind).variable))
        ->type_name("RULES");
  }
  command.add_option("--graph", graphs, "Answer for this graph; may be repeated")
      ->type_name("ID")
      ->allow_extra_args(false)
      ->check(whole_number(0));
  command.footer(kRulesHelp);
}

void add_bisect_options(CLI::App& command, BisectRequest& request) {
  add_seconds(command, "--timeout", request.limit, "How long one run may take (3600)");
  command.add_flag("--skip-timeouts", request.skips_on_timeout,
                   "Count a run that times out as skipped, not as failed");
  command.add_option("--repeat", request.repeats, "A run passes only if this many in a row do (1)")
      ->type_name("N")
      ->check(whole_number(1));
  command
      .add_option("--logs", request.logs,
                  "Keep the logs and the state here, and not under .willrun-bisect")
      ->type_name("FOLDER");
  command.add_flag("--fresh", request.is_fresh, "Do not resume a search that was stopped");
  command.footer(kBisectHelp);
}

void add_ops_options(CLI::App& command, OperatorRequest& request) {
  command.add_option("NAME", request.names, "An operator, such as sin or add.Tensor; all if none")
      ->type_name("");
  command
      .add_option("--yaml", request.yaml,
                  "This native_functions.yaml, and not the active environment's")
      ->type_name("FILE");
  const auto set_policy = [&request](const std::string& name) {
    request.policy = name == "torchgen" ? OperatorPolicy::Torchgen : OperatorPolicy::Willrun;
  };
  command
      .add_option_function<std::string>("--policy", set_policy,
                                        "torchgen gives the verdicts of PyTorch's Static Runtime")
      ->type_name("")
      ->check(CLI::IsMember(std::vector<std::string>(kPolicyIds.begin(), kPolicyIds.end())));
  command
      .add_option("--generate", request.generate_into,
                  "Write C++ wrappers for the supported ones here")
      ->type_name("FOLDER");
}

/// Takes off what follows "bisect ... --", which must reach the command just as it was typed.
std::vector<std::string> take_command(std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  if (dashes == arguments.end() || std::find(arguments.begin(), dashes, "bisect") == dashes)
    return {};
  std::vector<std::string> command(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return command;
}

std::vector<CommandHelp> help_for(const CLI::App& app) {
  std::vector<const CLI::App*> commands = app.get_subcommands(nullptr);
  commands.insert(commands.begin(), &app);
  std::vector<CommandHelp> help;
  for (const CLI::App* command : commands) {
    help.push_back({command == &app ? "" : command->get_name(), command->get_description(),
                    command->get_footer()});
    for (const CLI::Option* option : command->get_options()) {
      OptionHelp& each = help.back().options.emplace_back();
      for (const std::string& name : option->get_snames()) each.names.push_back("-" + name);
      for (const std::string& name : option->get_lnames()) each.names.push_back("--" + name);
      if (each.names.empty()) each.names = {option->get_name()};
      if (option->get_type_size() != 0) each.value = option->get_type_name();
      if (each.value.starts_with(':')) each.value.erase(0, 1);
      each.description = option->get_description();
    }
  }
  return help;
}

Exit run(std::vector<std::string> arguments) {
  if (arguments.size() == 3 && arguments[0] == host::kProbeArgument)
    host::run_probe(arguments[1], arguments[2]);

  CLI::App app(
      "Will this GPU build run here, on what, and if not, why?\nBy itself, willrun checks this "
      "machine and the active Python environment.",
      "willrun");
  app.set_version_flag("--version", "willrun " WILLRUN_VERSION);
  app.require_subcommand(0, 1);
  app.allow_windows_style_options(false);  // /models/x is a path there too
  CommonOptions options;
  CheckRequest request;
  Watch watch;
  std::string destination;
  std::string log;
  std::string form;
  uint64_t pid = 0;
  GivenRules rules;
  OperatorRequest operators;
  std::vector<uint64_t> graphs;
  BisectRequest bisection{.command = take_command(arguments)};

  CLI::App* check =
      add_command(app, "check", "Say whether a build will run, why not, and the fix", options);
  CLI::App* inspect = add_command(app, "inspect", "List the GPU code that a build holds", options);
  CLI::App* devices = add_command(
      app, "devices", "List the accelerators, what they can do, and which are visible", options);
  CLI::App* snapshot =
      add_command(app, "snapshot", "Save a machine, for a bug report or a fleet", options);
  CLI::App* pick =
      add_command(app, "pick", "Print the path of the best build for a machine", options);
  CLI::App* why = add_command(
      app, "why", "Go from an error message or a running process to its cause", options);
  CLI::App* exporter =
      add_command(app, "export", "Describe a machine as other tools want it", options);
  CLI::App* route =
      add_command(app, "route", "Explain and check rules for torch.compile graphs", options);
  CLI::App* bisect =
      add_command(app, "bisect", "Find the torch.compile graphs that make a command fail", options);
  CLI::App* ops = add_command(
      app, "ops", "Say which PyTorch operators can run as an out variant or a view", options);
  add_ops_options(*ops, operators);
  add_route_options(*route, rules, graphs);
  add_bisect_options(*bisect, bisection);
  add_common_options(app, options);
  exporter
      ->add_option("FORMAT", form,
                   "labels for Kubernetes, env for installers and builds, or wheel variants")
      ->required()
      ->type_name("")
      ->check(CLI::IsMember(
          std::vector<std::string>(kExportFormatIds.begin(), kExportFormatIds.end())));
  exporter->add_option("-o,--output", destination, "Replace this file in one step")
      ->type_name("FILE");
  app.add_option("--describe", form, "Print the man page, or a shell's completions")
      ->type_name("")
      ->check(CLI::IsMember({"man", "bash", "zsh", "fish"}));
  check->add_option("PATH", request.paths, std::string(kPathHelp) + "; the active one if none")
      ->type_name("");
  inspect->add_option("PATH", request.paths, kPathHelp)->required()->type_name("");
  pick->add_option("CANDIDATE", request.paths, kPathHelp)->required()->type_name("");
  why->add_option("LOG", log, "A log or traceback; - for stdin")->type_name("");
  const CLI::Option* process =
      why->add_option("--pid", pid, "Use this process's variables, groups and libraries")
          ->type_name("N")
          ->check(CLI::PositiveNumber.description(""));
  why->add_option("--in", request.paths, "The environment or build that failed")
      ->type_name("PATH")
      ->allow_extra_args(false);
  for (CLI::App* command : {&app, check, pick, why, devices, snapshot, exporter})
    add_machine_options(*command, request.machines);
  for (CLI::App* command : {&app, check, pick, why}) {
    command->add_option("--rocm", request.loader.rocm, "The ROCm install to use")
        ->type_name("FOLDER")
        ->envname("WILLRUN_ROCM");
  }
  for (CLI::App* command : {check, devices}) {
    command->add_flag("--recorded-visibility", request.machines.recorded_visibility,
                      "In a folder of snapshots, keep hidden what was hidden");
  }
  for (CLI::App* command : {&app, check})
    command->add_flag("--strict", request.strict, "Fail unless native code serves every device");
  check->footer(std::string(kMachineHelp) + kExitHelp);
  CLI::Option* watching = add_seconds(*devices, "--watch", watch.interval,
                                      "Go on printing the free memory at this interval");
  devices->add_option("--count", watch.count, "Stop watching after this many reports")
      ->type_name("N")
      ->needs(watching);
  snapshot
      ->add_option("-o,--output", destination,
                   "A file, or a folder for a file named after the machine")
      ->type_name("PATH");

  try {
    std::ranges::reverse(arguments);  // as CLI11 wants them
    app.parse(arguments);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return Exit::Fine;
  } catch (const CLI::ParseError& error) {
    throw Error(
        formatted("{}; see willrun {}--help", error.what(), bisect->parsed() ? "bisect " : ""));
  }
  if (check->parsed()) return run_check(request, options);
  if (inspect->parsed()) return run_inspect(request.paths, options);
  if (devices->parsed()) return run_devices(request.machines, watch, options);
  if (snapshot->parsed()) return run_snapshot(request.machines, destination, options);
  if (pick->parsed()) return run_pick(request, options);
  if (exporter->parsed()) return run_export(form, request.machines, destination, options);
  if (ops->parsed()) return run_ops(operators, options);
  if (route->parsed()) return run_route(rules, graphs, options);
  if (bisect->parsed()) return run_bisect(std::move(bisection), options);
  if (!form.empty()) {
    print(describe_self(form, help_for(app)));
    return Exit::Fine;
  }
  if (!why->parsed()) return run_diagnosis(request, options);
  return run_why({.pid = *process ? std::optional(pid) : std::nullopt, .check = request}, log,
                 options);
}

}  // namespace
}  // namespace willrun::cli

int main(int argc, char** argv) {
  using willrun::cli::Exit;
  constexpr std::array kStatus = {0, 3, 1, 2, 130};
  Exit exit = Exit::BadInput;
  try {
    exit = willrun::cli::run(willrun::host::program_arguments({argv, static_cast<size_t>(argc)}));
  } catch (const std::exception& error) {
    willrun::cli::print_error(error.what());
  }
  return kStatus[static_cast<size_t>(exit)];
}
