// The only file that includes CLI11, which is slow to compile.

#include <array>
#include <memory>

#include <CLI/CLI.hpp>

#include "app/package_names.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/help_texts.h"
#include "cli/self_description.h"

namespace willrun::cli {
namespace {

/// "FILE" or "{text,json}"; empty for a flag.
std::string value_of(const CLI::Option& option) {
  const std::string value = option.get_type_size() != 0 ? option.get_type_name() : "";
  return value.starts_with(':') ? value.substr(1) : value;
}

/// Shows only the value that an option takes. CLI11 would add "Excludes: --json" and the like.
class PlainFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string value = value_of(*option);
    return value.empty() ? "" : " " + value;
  }
};

void add_examples(CLI::App& command, std::string_view name) {
  for (const Examples& each : kExamples) {
    if (each.command != name) continue;
    const std::string rest = command.get_footer();
    command.footer(formatted("Examples:{}{}{}", each.lines, rest.empty() ? "" : "\n\n", rest));
  }
}

void add_common_options(CLI::App& command, CommonOptions& options) {
  CLI::Option* json = command.add_flag_callback(
      "--json", [&options] { options.format = Format::Json; },
      "Print one JSON object; the same as --format json");
  const auto set_format = [&options](const std::string& name) {
    options.format = name == "json" ? Format::Json : Format::Text;
    if (name == "markdown") options.format = Format::Markdown;
  };
  command
      .add_option_function<std::string>(
          "--format", set_format,
          "The output format; markdown is for bug reports, and hides private data")
      ->type_name("")
      ->check(CLI::IsMember({"text", "json", "markdown"}))
      ->excludes(json);
  command.add_flag_callback(
      "-v,--verbose", [&options] { options.verbose = true; },
      "Show every detail, including notes that are usually left out");
  command
      .add_option("--catalog", options.catalog,
                  "Add the GPUs in this JSON file to those that willrun knows")
      ->type_name("FILE");
}

/// `sources` is what an error names, where the value may come from elsewhere than the flag.
CLI::Option* add_seconds(CLI::App& command, const char* flag, std::chrono::milliseconds& value,
                         const std::string& description, const char* sources = nullptr) {
  const auto set = [&value, name = sources != nullptr ? sources : flag](const std::string& text) {
    value = with_error_context(name, [&] { return parse_seconds(text); });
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

/// So that an unset variable in a script cannot silently switch a check off.
CLI::Validator not_empty() {
  return {[](const std::string& text) { return text.empty() ? "the value is empty" : ""; }, ""};
}

void add_machine_options(CLI::App& command, MachineRequest& request) {
  command
      .add_option("--on", request.names,
                  "Answer for this GPU or machine (see below); may be repeated")
      ->type_name("MACHINE")
      ->allow_extra_args(false);
  command
      .add_option(
          "--os", request.host.os,
          "Assume this system, such as windows, macos14, ubuntu24.04, rhel8, alpine or glibc2.28")
      ->type_name("SYSTEM")
      ->check(not_empty());
  command
      .add_option("--cpu", request.host.cpu,
                  "Assume this CPU, such as x86_64, aarch64, x86-64-v3, haswell or cortex-a72")
      ->type_name("CPU")
      ->check(not_empty());
  command
      .add_option("--python", request.host.python,
                  "Assume this Python for wheels, such as 3.12 or the free-threaded 3.13t")
      ->type_name("VERSION")
      ->check(not_empty());
  add_seconds(command, "--timeout", request.probes.deadline,
              "How long to wait for a GPU driver (default: WILLRUN_TIMEOUT, or 15)",
              "--timeout or WILLRUN_TIMEOUT")
      ->envname("WILLRUN_TIMEOUT");
  command.footer(kMachineHelp);
}

/// Takes off what follows "run ... --" or "bisect ... --", which must reach the command just as it
/// was typed.
std::vector<std::string> take_command(std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  const auto takes_one = [](const std::string& word) { return word == "run" || word == "bisect"; };
  // Flags may come before the command, but "check run -- x" names a folder.
  const bool is_flag_first = !arguments.empty() && arguments.front().starts_with('-');
  if (dashes == arguments.end() ||
      std::none_of(arguments.begin(), is_flag_first ? dashes : arguments.begin() + 1, takes_one))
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
      each.value = value_of(*option);
      each.description = option->get_description();
    }
  }
  return help;
}

/// What the commands are given. Several share a member, so that a flag may come before the command.
struct Given {
  CommonOptions options;
  CheckRequest check;
  GateOptions gate;
  bool clears_cache = false;
  Watch watch;
  std::string destination;
  std::string form;
  std::string log;
  std::vector<std::string> codes;
  uint64_t pid = 0;  // 0: none
  GivenRules rules;
  std::vector<uint64_t> graphs;
  OperatorRequest operators;
  BisectRequest bisection;
  std::vector<std::string> command;
  RunOptions run;
};

void add_judging_options(CLI::App& command, CheckRequest& request) {
  add_machine_options(command, request.machines);
  command
      .add_option("--rocm", request.target.rocm,
                  "The ROCm install to use (default: WILLRUN_ROCM, or search for one)")
      ->type_name("FOLDER")
      ->envname("WILLRUN_ROCM");
}

void add_package_names(CLI::App& command, const char* flag, std::vector<std::string>& names,
                       const char* description) {
  const auto add = [&names, flag](const std::vector<std::string>& lists) {
    append(names, with_error_context(flag, [&] { return split_package_names(lists); }));
  };
  command.add_option_function<std::vector<std::string>>(flag, add, description)
      ->type_name("NAME")
      ->allow_extra_args(false);
}

/// What decides whether a check passes.
void add_gate_options(CLI::App& command, CheckRequest& request) {
  command.add_flag("--strict", request.strict,
                   "Pass only if the build has native code for every GPU");
  add_package_names(command, "--package", request.packages,
                    "Check only this Python package and what it loads; may be repeated");
  add_package_names(command, "--ignore", request.ignored,
                    "Leave this Python package out of the verdict; may be repeated");
}

void add_recorded_visibility(CLI::App& command, MachineRequest& request) {
  command.add_flag("--recorded-visibility", request.recorded_visibility,
                   "In a folder of snapshots, skip GPUs that were hidden when each was saved");
}

constexpr const char* kLockGroup = "For lock files and requirements";

void add_lock_options(CLI::App& command, LockOptions& options) {
  const auto add_list = [&](const char* flag, std::vector<std::string>& values, const char* type,
                            const char* description) {
    command.add_option(flag, values, description)
        ->type_name(type)
        ->allow_extra_args(false)
        ->group(kLockGroup);
  };
  command
      .add_flag("--download", options.may_download, "Fetch the wheels that are not in the cache")
      ->group(kLockGroup);
  add_list("--find-links", options.wheel_folders, "FOLDER",
           "Take wheels from this folder; may be repeated");
  command
      .add_flag("--with-toolkit", options.assumes_toolkit,
                "Assume that the machines have the CUDA or ROCm that the wheels lack")
      ->group(kLockGroup);
  add_list("--extra", options.choice.extras, "NAME", "Include this extra; may be repeated");
  command.add_flag("--all-extras", options.choice.has_all_extras, "Include every extra")
      ->group(kLockGroup);
  add_list("--group", options.choice.groups, "NAME",
           "Include this dependency group; may be repeated");
  command
      .add_flag_callback(
          "--no-default-groups", [&options] { options.choice.has_default_groups = false; },
          "Leave out the groups that are installed by default, such as dev")
      ->group(kLockGroup);
}

void add_project_options(CLI::App& command, GateOptions& gate) {
  constexpr const char* kGroup = "For projects and CI";
  CLI::Option* named = command
                           .add_option("--config", gate.settings.file,
                                       "Read [tool.willrun] from this file (default: the nearest "
                                       "pyproject.toml that has it)")
                           ->type_name("FILE")
                           ->check(not_empty())
                           ->group(kGroup);
  command.add_flag("--no-config", gate.settings.is_off, "Do not read [tool.willrun]")
      ->excludes(named)
      ->group(kGroup);
  command
      .add_flag("--no-strict", gate.settings.refuses_strict,
                "Disregard strict = true in [tool.willrun]")
      ->excludes("--strict")
      ->group(kGroup);
  command
      .add_flag("--no-github", gate.skips_github,
                "In GitHub Actions, write no summary and no annotations; also WILLRUN_NO_GITHUB=1")
      ->group(kGroup);
}

void add_check_options(CLI::App& command, Given& given) {
  command
      .add_option("PATH", given.check.paths,
                  std::string(kBuildHelp) + " (default: the active environment)")
      ->type_name("");
  add_judging_options(command, given.check);
  add_recorded_visibility(command, given.check.machines);
  add_gate_options(command, given.check);
  add_lock_options(command, given.check.locks);
  command
      .add_option("--since", given.check.locks.since,
                  "Report only what is worse than with this lock")
      ->type_name("OLD_LOCK")
      ->group(kLockGroup);
  add_project_options(command, given.gate);
  command.footer(std::string(kMachineHelp) + kSettingsHelp + kExitHelp);
}

void add_inspect_options(CLI::App& command, Given& given) {
  command.add_option("PATH", given.check.paths, kPathHelp)->required()->type_name("");
}

void add_cache_options(CLI::App& command, Given& given) {
  command.add_flag("--clear", given.clears_cache, "Remove all that it holds");
}

void add_devices_options(CLI::App& command, Given& given) {
  add_machine_options(command, given.check.machines);
  add_recorded_visibility(command, given.check.machines);
  CLI::Option* watching = add_seconds(command, "--watch", given.watch.interval,
                                      "Keep printing each GPU's free memory at this interval");
  command.add_option("--count", given.watch.count, "With --watch, stop after this many reports")
      ->type_name("N")
      ->check(whole_number(1))
      ->needs(watching);
}

void add_snapshot_options(CLI::App& command, Given& given) {
  add_machine_options(command, given.check.machines);
  command
      .add_option("-o,--output", given.destination,
                  "Save to this file, or in this folder under the machine's name")
      ->type_name("PATH");
}

void add_pick_options(CLI::App& command, Given& given) {
  command.add_option("CANDIDATE", given.check.paths, kBuildHelp)->required()->type_name("");
  add_judging_options(command, given.check);
  add_lock_options(command, given.check.locks);
}

void add_why_options(CLI::App& command, Given& given) {
  command
      .add_option(
          "LOG", given.log,
          "A file that holds the error message, the message itself, or - for standard input")
      ->type_name("");
  command
      .add_option("--pid", given.pid,
                  "Check this running process, with its own variables and libraries")
      ->type_name("N")
      ->check(whole_number(1));
  command
      .add_option("--in", given.check.paths,
                  "The environment or build that failed (default: the one in the log)")
      ->type_name("PATH")
      ->allow_extra_args(false);
  add_judging_options(command, given.check);
}

void add_run_options(CLI::App& command, Given& given) {
  command
      .add_option("--report", given.run.report, "Save what was seen and found in this JSON file")
      ->type_name("FILE");
  command.add_flag("--gate", given.run.is_gate,
                   "Exit with 1 if the command succeeds but willrun has something to report");
  add_package_names(command, "--ignore", given.check.ignored,
                    "Leave this Python package out of the verdict; may be repeated");
  add_judging_options(command, given.check);
  command.footer(std::string(kRunHelp) + kMachineHelp);
}

void add_explain_options(CLI::App& command, Given& given) {
  command
      .add_option("CODE", given.codes,
                  "A finding's code, such as driver-too-old (default: list every code)")
      ->type_name("");
}

void add_export_options(CLI::App& command, Given& given) {
  command
      .add_option("FORMAT", given.form,
                  "Kubernetes node labels, shell variables, or wheel-variant properties")
      ->required()
      ->type_name("")
      ->check(CLI::IsMember(
          std::vector<std::string>(kExportFormatIds.begin(), kExportFormatIds.end())));
  command
      .add_option("-o,--output", given.destination, "Write to this file, replacing it atomically")
      ->type_name("FILE");
  add_machine_options(command, given.check.machines);
}

void add_route_options(CLI::App& command, Given& given) {
  constexpr std::array kSubjects = {"backends", "Inductor's settings", "Dynamo's settings"};
  for (const RuleKind kind : kRuleKinds) {
    const auto index = static_cast<size_t>(kind);
    command
        .add_option_function<std::string>(
            formatted("--{}", names_of(kind).option),
            [&given, index](const std::string& text) { given.rules.at(index) = text; },
            formatted("Rules for {} (default: {} and PyTorch's variable)", kSubjects.at(index),
                      names_of(kind).variable))
        ->type_name("RULES");
  }
  command.add_option("--graph", given.graphs, "Show only what this graph gets; may be repeated")
      ->type_name("ID")
      ->allow_extra_args(false)
      ->check(whole_number(0));
  command.footer(kRulesHelp);
}

void add_bisect_options(CLI::App& command, Given& given) {
  BisectRequest& request = given.bisection;
  add_seconds(command, "--timeout", request.limit, "How long one run may take (default: 3600)");
  command.add_flag("--skip-timeouts", request.skips_on_timeout,
                   "Count a run that times out as skipped, not as failed");
  command.add_option("--repeat", request.repeats, "Require this many passes in a row (default: 1)")
      ->type_name("N")
      ->check(whole_number(1));
  command
      .add_option("--logs", request.logs,
                  "Keep the logs and the search's state here (default: in .willrun-bisect)")
      ->type_name("FOLDER");
  command.add_flag("--fresh", request.is_fresh,
                   "Start again, instead of resuming an interrupted search");
  command.add_flag("--narrow", request.narrows,
                   "Go on to the pass or operator, and save a script that shows the fault");
  command.footer(kBisectHelp);
}

void add_ops_options(CLI::App& command, Given& given) {
  OperatorRequest& request = given.operators;
  command
      .add_option("NAME", request.names,
                  "An operator, such as sin or add.Tensor (default: all of them)")
      ->type_name("");
  command
      .add_option("--yaml", request.yaml,
                  "The native_functions.yaml to read (default: the active environment's)")
      ->type_name("FILE");
  const auto set_policy = [&request](const std::string& name) {
    request.policy = name == "torchgen" ? OperatorPolicy::Torchgen : OperatorPolicy::Willrun;
  };
  command
      .add_option_function<std::string>(
          "--policy", set_policy,
          "Whose rules to apply; torchgen means those of PyTorch's Static Runtime")
      ->type_name("")
      ->check(CLI::IsMember(std::vector<std::string>(kPolicyIds.begin(), kPolicyIds.end())));
  command
      .add_option("--generate", request.generate_into,
                  "Write C++ wrappers for the supported operators into this folder")
      ->type_name("FOLDER");
}

struct Command {
  const char* name;
  const char* description;
  void (*add_options)(CLI::App&, Given&);
  Exit (*run)(const Given&);  // null for the one whose status is another program's
};

constexpr std::array kCommands = {
    Command{"check", "Say whether a build will run, and if not, why and how to fix it",
            add_check_options,
            [](const Given& given) { return run_check(given.check, given.gate, given.options); }},
    Command{"inspect", "List the GPU code that a build holds", add_inspect_options,
            [](const Given& given) { return run_inspect(given.check.paths, given.options); }},
    Command{"devices", "List the GPUs, what each supports, and which ones a program will see",
            add_devices_options,
            [](const Given& given) {
              return run_devices(given.check.machines, given.watch, given.options);
            }},
    Command{"snapshot", "Save a description of a machine, to check builds against it elsewhere",
            add_snapshot_options,
            [](const Given& given) {
              return run_snapshot(given.check.machines, given.destination, given.options);
            }},
    Command{"pick", "Choose the best of several builds for a machine, and print its path",
            add_pick_options,
            [](const Given& given) { return run_pick(given.check, given.options); }},
    Command{"run", "Run a command, see what it really loads, and say what went wrong",
            add_run_options, nullptr},
    Command{"why", "Find the cause of an error message, or check a running process",
            add_why_options,
            [](const Given& given) {
              const auto pid = given.pid != 0 ? std::optional(given.pid) : std::nullopt;
              return run_why({.pid = pid, .check = given.check}, given.log, given.options);
            }},
    Command{"explain", "Say what a finding's code means, with its usual cause and cure",
            add_explain_options,
            [](const Given& given) { return run_explain(given.codes, given.options); }},
    Command{"export", "Describe a machine's GPUs for Kubernetes, installers or build tools",
            add_export_options,
            [](const Given& given) {
              return run_export(given.form, given.check.machines, given.destination, given.options);
            }},
    Command{"cache", "Show or clear the cache of facts about wheels and images' layers",
            add_cache_options,
            [](const Given& given) { return run_cache(given.clears_cache, given.options); }},
    Command{"route", "Check the rules that give each torch.compile graph its backend",
            add_route_options,
            [](const Given& given) { return run_route(given.rules, given.graphs, given.options); }},
    Command{"bisect", "Find the torch.compile graphs that make a command fail", add_bisect_options,
            [](const Given& given) { return run_bisect(given.bisection, given.options); }},
    Command{"ops", "List the PyTorch operators that can run without allocating a result",
            add_ops_options,
            [](const Given& given) { return run_ops(given.operators, given.options); }},
};

void require_known_command(const std::string& word) {
  std::vector<std::string> names;
  names.reserve(kCommands.size());
  for (const Command& each : kCommands) names.emplace_back(each.name);
  if (word.starts_with('-') || contains(names, word)) return;
  const std::string hint = did_you_mean(word, names);
  throw Error(formatted("\"{}\" is not a command{} See willrun --help", word,
                        hint.empty() ? "; to judge a build, use willrun check PATH." : hint));
}

}  // namespace

int status_of(Exit exit) {
  constexpr std::array kStatus = {0, 3, 1, 2, 130};
  return kStatus.at(static_cast<size_t>(exit));
}

int run_command_line(std::vector<std::string> arguments) {
  if (!arguments.empty()) require_known_command(arguments.front());
  Given given{.command = take_command(arguments)};
  given.bisection.command = given.command;
  CLI::App app(
      "willrun says whether a GPU build will run on a machine, and if not, why and how to fix it.\n"
      "Without a subcommand, it checks this machine and the active Python environment.",
      "willrun");
  app.set_version_flag("--version", "willrun " WILLRUN_VERSION);
  app.formatter(std::make_shared<PlainFormatter>());
  app.require_subcommand(0, 1);
  app.allow_windows_style_options(false);  // /models/x is a path there too
  for (const Command& each : kCommands) {
    CLI::App& command = *app.add_subcommand(each.name, each.description);
    add_common_options(command, given.options);
    each.add_options(command, given);
    add_examples(command, each.name);
  }
  add_common_options(app, given.options);
  app.add_option("--describe", given.form,
                 "Print the man page, or the completion script for a shell")
      ->type_name("")
      ->check(CLI::IsMember({"man", "bash", "zsh", "fish"}));
  add_judging_options(app, given.check);
  add_gate_options(app, given.check);
  add_examples(app, "");

  const auto chosen = [&] {
    return find_first(kCommands,
                      [&](const Command& each) { return app.got_subcommand(each.name); });
  };
  try {
    std::ranges::reverse(arguments);  // as CLI11 wants them
    app.parse(arguments);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return 0;
  } catch (const CLI::ParseError& error) {
    if (app.got_subcommand("run") && given.command.empty() &&
        error.get_exit_code() == static_cast<int>(CLI::ExitCodes::ExtrasError))
      throw Error("the command must follow two dashes, as in: willrun run -- python train.py");
    throw Error(formatted("{}; see willrun {}--help", error.what(),
                          chosen() != nullptr ? formatted("{} ", chosen()->name) : ""));
  }
  if (app.got_subcommand("run"))
    return run_watched({given.command, given.check}, given.run, given.options);
  if (const Command* command = chosen()) return status_of(command->run(given));
  if (given.form.empty()) return status_of(run_diagnosis(given.check, given.options));
  print(describe_self(given.form, help_for(app)));
  return 0;
}

}  // namespace willrun::cli
