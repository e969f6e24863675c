#pragma once

#include <string>
#include <vector>

#include "model/artifact.h"
#include "model/container.h"
#include "model/environment.h"
#include "model/graph.h"
#include "model/lock.h"
#include "model/rocm_install.h"
#include "model/verdict.h"
#include "model/watched_run.h"

// What each command answers.

namespace willrun {

/// A named path that could not be read.
struct PathError {
  std::string path;
  std::string cause;
};

/// Indices of machines that are alike. The first stands for them all.
using MachineGroup = std::vector<size_t>;

/// What a lock file or a requirement was taken to install, on the machines that get the same
/// wheels.
struct PlannedInstall {
  std::string path;
  std::vector<std::string> machines;  // the first of each group
  InstallPlan plan;
  std::vector<std::string> open_flags;  // for what the machines left open: "--python"
  uint64_t unread = 0;                  // the wheels that would take a download
  uint64_t unread_size = 0;             // in bytes, as far as the lock says
};

/// What a change of a lock file has made worse for one device.
struct Regression {
  std::string path;
  std::string machine;
  std::optional<Device> device;
  Verdict was = Verdict::Runs;
  Verdict now = Verdict::Runs;
  bool is_worse = false;  // the verdict; otherwise only the driver that it needs is
  std::string least_driver_was;
  std::string least_driver;  // empty unless it has risen
  struct Bump {
    std::string name;
    std::string was;  // empty for a package that is new
    std::string now;  // empty for one that is gone

    bool operator==(const Bump&) const = default;
  };
  std::vector<Bump> packages;  // those that have to do with it
};

/// What [tool.willrun] has added to the command line.
struct UsedSettings {
  struct Key {
    std::string name;
    std::vector<std::string> values;  // none for a switch, which is on
  };

  std::string file;
  std::vector<Key> keys;
};

struct CheckReport {
  bool survey = false;
  std::vector<Result> results;    // by path, then group of machines, then device
  std::vector<Finding> findings;  // about the machines
  std::vector<PathError> errors;
  std::vector<Machine> machines;
  std::vector<MachineGroup> groups;
  std::vector<PythonInstall> environments;  // the paths that are one
  std::vector<ContainerImage> images;       // the same, once for each platform that was judged
  std::vector<PlannedInstall> locks;        // the same, once for each set of wheels
  std::string since;  // the old lock; the results are then those that got worse
  std::vector<Regression> regressions;
  std::vector<RocmInstall> rocm;          // looked for only where a machine has an AMD GPU
  std::vector<CompileReadiness> compile;  // only where it was asked for
  UsedSettings settings;

  /// Some GPU always fails in a survey, but none need get worse.
  [[nodiscard]] bool is_only_a_survey() const { return survey && since.empty(); }
};

struct Candidate {
  std::string path;
  Verdict verdict = Verdict::Fails;  // its worst on the GPUs that matter
  std::string reason;                // why it won or lost
  std::vector<Result> results;
};

struct PickReport {
  bool has_choice = false;            // it is the first candidate
  std::vector<Candidate> candidates;  // the best first
  std::vector<PathError> errors;
};

/// An error that a log holds.
struct Recognition {
  std::string id;
  std::string case_id;  // of the narrower reading that the log allows, if there is one
  size_t line = 0;      // counted from 1
  std::string excerpt;
  std::string quote;    // only the words that are known to be the error's, and so hold no secret
  std::string subject;  // the library or symbol that it names
  std::string meaning;
  Fix advice;                   // for where nothing confirms it
  bool is_fallback = false;     // the program goes on after it
  bool is_consequence = false;  // it only reports that something else has failed
  bool checked = false;         // whether this machine could have confirmed it
  std::vector<Finding> causes;  // what does

  /// Whether another error of the log is likely to say more.
  [[nodiscard]] bool only_follows() const {
    return is_consequence && causes.empty() && case_id.empty();
  }
};

struct WhyReport {
  bool has_log = false;
  bool has_process = false;
  std::vector<Recognition> recognised;
  CheckReport check;                    // of the machine, and of the environment or process
  std::vector<Finding> other_failures;  // of that check, which explain none of the errors
  std::vector<PathError> errors;
};

struct RunReport {
  std::vector<std::string> command;
  bool is_for_elsewhere = false;  // it is judged for another machine than it ran on
  bool has_diagnosis = false;     // a healthy run has none
  WatchedRun run;
  WhyReport why;  // of its output, and of what it loaded
};

struct DevicesReport {
  std::vector<Machine> machines;
  std::vector<PathError> errors;
};

enum class ExportFormat : uint8_t { Labels, Env, Variants };
/// In the order of ExportFormat.
inline constexpr std::array<std::string_view, 3> kExportFormatIds = {"labels", "env", "variants"};

struct ExportReport {
  ExportFormat format = ExportFormat::Env;
  std::vector<std::pair<std::string, std::string>> entries;  // names and values
  Shell shell = Shell::Posix;
  std::vector<std::string> warnings;
  std::vector<PathError> errors;
};

struct CacheReport {
  std::string folder;  // empty where there is none
  uint64_t entries = 0;
  uint64_t size = 0;  // in bytes
  uint64_t limit = 0;
  std::optional<uint64_t> freed;  // if it has just been cleared
  std::vector<PathError> errors;
};

struct ExplainReport {
  std::vector<Code> codes;
  bool is_whole = false;  // no code was named
  std::vector<PathError> errors;
};

struct InspectReport {
  std::vector<Artifact> artifacts;
  std::vector<PathError> errors;
};

}  // namespace willrun
