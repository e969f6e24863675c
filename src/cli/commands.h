#pragma once

#include <string>
#include <vector>

#include "app/bisect.h"
#include "app/check.h"
#include "app/operators.h"
#include "app/project_settings.h"
#include "app/route.h"
#include "app/run.h"
#include "app/why.h"

namespace willrun::cli {

/// In rising order of precedence.
enum class Exit : uint8_t { Fine, Undecided, Fails, BadInput, Interrupted };

struct ExitRules {
  bool strict = false;
  bool cpu_only_is_fine = false;
};

Exit exit_for(Verdict verdict, ExitRules rules);
Exit exit_for(const CheckReport& report, ExitRules rules);

enum class Format : uint8_t { Text, Json, Markdown };

/// The flags that every command takes.
struct CommonOptions {
  Format format = Format::Text;
  bool with_machines = false;
  bool verbose = false;
  std::string catalog;
};

/// The flags that only `check` takes.
struct GateOptions {
  SettingsChoice settings;
  bool skips_github = false;
};

/// The process's exit status.
int status_of(Exit exit);

/// Runs the command that the arguments name, and returns its status. Throws Error for bad ones.
int run_command_line(std::vector<std::string> arguments);

/// willrun by itself.
Exit run_diagnosis(CheckRequest request, CommonOptions options);
Exit run_check(CheckRequest request, const GateOptions& gate, const CommonOptions& options);
Exit run_pick(const CheckRequest& request, const CommonOptions& options);
Exit run_why(WhyRequest request, const std::string& log, const CommonOptions& options);
Exit run_cache(bool clears, const CommonOptions& options);
Exit run_explain(const std::vector<std::string>& names, const CommonOptions& options);
Exit run_inspect(const std::vector<std::string>& paths, const CommonOptions& options);
Exit run_route(const GivenRules& rules, const std::vector<uint64_t>& graphs,
               const CommonOptions& options);
Exit run_ops(const OperatorRequest& request, const CommonOptions& options);
Exit run_bisect(BisectRequest request, const CommonOptions& options);

struct RunOptions {
  std::string report;    // the file to save it in
  bool is_gate = false;  // a diagnosis turns success into failure
};

/// Returns the command's own status.
int run_watched(RunRequest request, const RunOptions& settings, const CommonOptions& options);

struct Watch {
  std::chrono::milliseconds interval{};  // 0: report once
  uint64_t count = 0;                    // 0: for ever
};

Exit run_devices(const MachineRequest& request, const Watch& watch, const CommonOptions& options);
Exit run_export(const std::string& format, const MachineRequest& request,
                const std::string& destination, const CommonOptions& options);
Exit run_snapshot(const MachineRequest& request, const std::string& destination,
                  const CommonOptions& options);

}  // namespace willrun::cli
