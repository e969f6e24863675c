// One run of the command has a backend of ours on its path, which writes the graph and its inputs
// out. A second run, of that script in a process of its own, decides whether it shows a fault.

#include "app/bisect_standalone.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "standalone_sources.h"

namespace willrun {
namespace {

RunPlan capturing_run(const std::string& folder, const std::string& script,
                      const std::string& backend) {
  const std::string package = join_path(folder, "willrun_capture-0.dist-info");
  host::make_folder(folder);
  host::make_folder(package);
  std::string path = folder;
  if (const std::string own = host::variable_text("PYTHONPATH"); !own.empty())
    path += (host::kIsWindows ? ";" : ":") + own;
  return {.purpose = RunPlan::Purpose::Standalone,
          .variables = {{"PYTHONPATH", path},
                        {"WILLRUN_CAPTURE_SCRIPT", host::real_path(script)},
                        {"WILLRUN_CAPTURE_BACKEND", backend}},
          .files = {{join_path(folder, "willrun_capture.py"), std::string(kCaptureSource)},
                    {join_path(folder, "reproduce.py"), std::string(kReproduceSource)},
                    {join_path(folder, "notes.txt"), ""},
                    {join_path(package, "METADATA"), "Name: willrun_capture\nVersion: 0\n"},
                    {join_path(package, "entry_points.txt"),
                     formatted("[torch_dynamo_backends]\n{} = willrun_capture:backend\n",
                               kCapturingBackend)}}};
}

/// Empty if the script shows a fault.
std::string obstacle_to(const std::string& script, const std::string& notes, BisectRuns& runs) {
  const std::string state = last_value(notes, "state");
  // With "compiling", the compiled graph ended the process or never returned.
  if (state != "differs" && state != "compiling") {
    if (std::string obstacle = last_value(notes, "obstacle"); !obstacle.empty()) return obstacle;
    if (state == "agrees") return "by itself, the graph gave eager's results in the calls compared";
    return formatted("the graph was not captured; see {}", runs.log_path(runs.made()));
  }
  const Trial trial = runs.result_of({.label = formatted("{} by itself", base_name(script)),
                                      .purpose = RunPlan::Purpose::Standalone,
                                      .command = {last_value(notes, "python"), script}});
  const std::string log = runs.log_path(runs.made());
  if (trial == Trial::Passes) return "the graph goes wrong only within the program's process";
  const std::string output = host::read_text(log);
  if (trial == Trial::Fails && output.find("compiling with ") != std::string::npos) return "";
  const std::string_view error = value_of(output, "cannot tell", ':');
  return formatted("it needs something of the program's, such as a custom operator ({})",
                   error.empty() ? "see " + log : std::string(error));
}

}  // namespace

Standalone save_standalone(uint64_t graph, const std::string& rules, const std::string& backend,
                           BisectRuns& runs) {
  const std::string stem = join_path(runs.folder(), formatted("willrun-reproduce-{}", graph));
  const std::string folder =
      host::real_path(join_path(runs.folder(), formatted("willrun-capture-{}", graph)));
  RunPlan plan = capturing_run(folder, stem + ".py", backend);
  plan.rules = rules;
  plan.label = formatted("graph {} written out", graph);
  runs.result_of(plan);
  std::string obstacle = obstacle_to(stem + ".py", join_path(folder, "notes.txt"), runs);
  if (obstacle.empty()) return {.script = stem + ".py"};
  host::remove_file(stem + ".py");
  host::remove_file(stem + ".pt");
  return {.obstacle = std::move(obstacle)};
}

}  // namespace willrun
