#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "app/machines.h"
#include "formats/content_reader.h"
#include "fs/disk.h"
#include "image/image_source.h"
#include "loader/library_search.h"
#include "model/reports.h"
#include "pyenv/standing.h"

namespace willrun {

/// For lock files, requirements and remote wheels.
struct LockOptions {
  bool may_download = false;
  bool assumes_toolkit = false;  // the machines have the CUDA or ROCm that the wheels leave to them
  std::vector<std::string> wheel_folders;
  LockChoice choice;
  std::string since;  // an older lock, to report only what is worse than with that
};

struct CheckRequest {
  std::vector<std::string> paths;
  MachineRequest machines;
  bool strict = false;
  bool are_candidates = false;         // for pick
  bool with_compile = false;           // also whether torch.compile has what it needs
  bool surveys_with_this_cpu = false;  // a survey otherwise takes any CPU to suit
  Target target = this_machine();
  // Packages of a Python environment, as the user typed them.
  std::vector<std::string> packages;  // only these and what they load; all, if empty
  std::vector<std::string> ignored;
  /// Names such as cuda_v12, in lower case. Of a build's alternatives, those so named are judged.
  std::set<std::string> back_ends;
  LockOptions locks;
  UsedSettings settings;  // only for the report
};

/// Throws Error for a machine that cannot be understood. Unreadable paths are in the report.
CheckReport check(const CheckRequest& request, const Catalog& catalog,
                  const Progress& progress = {});

/// The path of the active Python environment, if there is one.
std::optional<std::string> active_environment(const Target& settings);
/// The same, or else it throws Error.
std::string require_active_environment(const Target& settings);

/// Tells `target` what these machines' systems and CPUs lack.
void note_lacks_of(const std::vector<Machine>& machines, Target& target);

/// The steps of a check, for the commands that are built on one.
class Checker {
 public:
  /// Finds the machines. It borrows both arguments.
  Checker(const CheckRequest& request, const Catalog& catalog, bool may_survey);

  void add_path(const std::string& path, const Progress& progress);
  void add_artifact(const Artifact& artifact);
  void add_environment(PythonInstall install, const PackageSelection& selection,
                       const Target& target);

  /// The request's, with what the machines' systems and CPUs lack.
  [[nodiscard]] const Target& target() const { return target_; }

  [[nodiscard]] const std::vector<Machine>& machines() const { return report_.machines; }
  /// The report so far. Its machines, groups and `survey` are known from the start.
  [[nodiscard]] const CheckReport& report() const { return report_; }
  /// Hands over the results so far, which the finished report will then lack.
  [[nodiscard]] std::vector<Result> take_results();
  [[nodiscard]] CheckReport finish() &&;

 private:
  /// Returns false, having added nothing, where there is no `source`.
  bool add_image(const std::string& path, const std::unique_ptr<ImageSource>& source);
  /// Each returns false, having added nothing, where `path` is no such thing.
  bool add_lock(const std::string& path, const Progress& progress);
  bool add_remote_wheel(const std::string& path, const Progress& progress);
  /// For a path that is no image, and no environment on the disk.
  void add_files(const std::string& path, const PackageSelection& selection,
                 const Progress& progress);
  /// Returns false, having added nothing, where `path` is no packed environment.
  bool add_packed_environment(const std::string& path, const PackageSelection& selection,
                              const Progress& progress);
  /// A wheel is most likely meant for the Python that is in use.
  void take_active_python();
  void add_build(Artifact artifact);
  /// Returns false, having added nothing, unless it is a program whose GPU code is in plug-ins.
  bool add_plug_ins(const Artifact& program);
  /// Also for Macs in a survey, if it is built for them.
  void add_results_everywhere(const Artifact& artifact, const Artifact* here = nullptr);
  void add_results(const Artifact& artifact, const Machine& machine);
  void find_rocm_installs(const std::string& application);

  const CheckRequest* request_;
  const Catalog* catalog_;
  Target target_;
  CheckReport report_;
  std::vector<Machine> judged_;  // the first of each group, or those of a survey
  std::vector<Machine> macs_;    // a survey adds them only for what is built for Macs
  std::set<std::string> seen_;
  std::set<Finding::Identity> warnings_;  // the machines' own findings
  /// For each machine that has had a result, the warnings that its results have repeated.
  std::map<std::string, std::set<Finding::Identity>> said_;
};

}  // namespace willrun
