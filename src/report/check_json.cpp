// The JSON of check, and of pick, why and run, which hold its results.

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "base/text.h"
#include "model/node.h"
#include "report/json.h"
#include "report/machine_json.h"
#include "report/places.h"

namespace willrun {
namespace {

Json package_json(const PackageVerdict& package) {
  return {{"name", text(package.name)},
          {"version", text_or_null(package.version)},
          {"verdict", verdict_id(package.verdict)}};
}

Json environment_json(const PythonInstall& install) {
  return {
      {"path", text(install.path)},
      {"kind", environment_kind_id(install.kind)},
      {"python", version_or_null(install.version)},
      {"interpreter", text_or_null(install.interpreter)},
      {"site_folders", install.is_planned ? Json::array() : array_of(install.site_folders, text)}};
}

/// Its variables and its command are left out, since they may hold secrets.
Json container_image_json(const ContainerImage& image) {
  return {{"path", text(image.path)},
          {"digest", text_or_null(image.digest)},
          {"cpu", text_or_null(image.platform.cpu)},
          {"os_name", text_or_null(image.os_name)},
          {"layers", image.layers.size()},
          {"judged", array_of(image.judged, text)}};
}

/// A wheel's URL is left out, since it may hold a secret.
Json locked_package_json(const LockedPackage& package) {
  return {{"name", text(package.name)},
          {"version", text_or_null(package.version)},
          {"wheel", package.wheel ? text(package.wheel->name) : Json()},
          {"line", package.line != 0 ? Json(package.line) : Json()}};
}

Json planned_install_json(const PlannedInstall& planned) {
  const HostInfo& host = planned.plan.host;
  return {{"path", text(planned.path)},
          {"machines", array_of(planned.machines, text)},
          {"os", text(host.platform.os)},
          {"cpu", text(host.platform.cpu)},
          {"python", host.python ? text(host.python->text()) : Json()},
          {"packages", array_of(planned.plan.packages, locked_package_json)},
          {"unread_wheels", planned.unread},
          {"download_size", planned.unread_size}};
}

Json regression_json(const Regression& regression) {
  const auto bump_json = [](const Regression::Bump& bump) {
    return Json{{"name", text(bump.name)},
                {"was", text_or_null(bump.was)},
                {"now", text_or_null(bump.now)}};
  };
  return {{"path", text(regression.path)},
          {"machine", text(regression.machine)},
          {"device_id", regression.device ? text(regression.device->id) : Json()},
          {"was", verdict_id(regression.was)},
          {"now", verdict_id(regression.now)},
          {"least_driver_was", text_or_null(regression.least_driver_was)},
          {"least_driver", text_or_null(regression.least_driver)},
          {"packages", array_of(regression.packages, bump_json)}};
}

Json since_json(const CheckReport& report) {
  if (report.since.empty()) return {};
  return {{"path", text(report.since)},
          {"regressions", array_of(report.regressions, regression_json)}};
}

Json settings_json(const UsedSettings& settings) {
  if (settings.file.empty()) return {};
  return {{"file", text(settings.file)},
          {"keys", array_of(settings.keys, [](const UsedSettings::Key& key) { return key.name; })}};
}

Json rocm_json(const RocmInstall& install) {
  return {{"folder", text(install.folder)},           {"found_by", install.found_by},
          {"version", text_or_null(install.version)}, {"usable", install.lacks.empty()},
          {"lacks", text_or_null(install.lacks)},     {"targets", array_of(install.targets, text)}};
}

Json result_json(const Result& result) {
  return {{"path", text(result.path)},
          {"machine", text(result.machine)},
          {"device", result.device ? device_json(*result.device) : Json()},
          {"verdict", verdict_id(result.verdict())},
          {"least_driver", text_or_null(result.least_driver)},
          {"packages", array_of(result.packages, package_json)},
          {"findings", array_of(result.findings, finding_json)}};
}

Json readiness_json(const CompileReadiness& readiness) {
  return {{"device_id", text(readiness.device)},
          {"inductor", readiness.obstacles.empty()},
          {"findings", array_of(readiness.obstacles, finding_json)}};
}

Json candidate_json(const Candidate& candidate) {
  return {{"path", text(candidate.path)},
          {"verdict", verdict_id(candidate.verdict)},
          {"reason", text(candidate.reason)},
          {"results", array_of(candidate.results, result_json)}};
}

Json recognition_json(const Recognition& error) {
  return {{"id", text(error.id)},
          {"case", text_or_null(error.case_id)},
          {"line", error.line},
          {"excerpt", text(error.excerpt)},
          {"subject", text_or_null(error.subject)},
          {"meaning", text(error.meaning)},
          {"confirmed", error.checked ? Json(!error.causes.empty()) : Json()},
          {"findings", array_of(error.causes, finding_json)},
          {"advice", fix_json(error.advice)}};
}

Object check_json(const CheckReport& report) {
  Json groups = Json::array();
  for (const MachineGroup& group : report.groups) {
    if (!report.machines[group.front()].is_in_fleet) continue;
    groups.push_back({{"members", array_of(group, [&](size_t index) {
                         return text(report.machines[index].name);
                       })}});
  }
  Json devices = Json::array();
  if (report.machines.size() == 1) devices = array_of(report.machines.front().devices, device_json);
  return Object()
      .add("format", kJsonFormat)
      .add("survey", report.survey)
      .add("results", Json::array())  // CheckJsonWriter writes them
      .add("groups", std::move(groups))
      .add("findings", array_of(report.findings, finding_json))
      .add("environments", array_of(report.environments, environment_json))
      .add("images", array_of(report.images, container_image_json))
      .add("locks", array_of(report.locks, planned_install_json))
      .add("since", since_json(report))
      .add("rocm", array_of(report.rocm, rocm_json))
      .add("compile", array_of(report.compile, readiness_json))
      .add("host", host_json(report.machines))
      .add("devices", std::move(devices))
      .add("errors", array_of(report.errors, error_json));
}

Json node_term_json(const NodeTerm& term) {
  Json lists = Json::object();
  for (const NodeRequirement& each : term) {
    Json requirement = {{"key", text(each.key)}, {"operator", each.operation}};
    if (!each.values.empty()) requirement["values"] = array_of(each.values, text);
    lists[each.key == kNodeNameField ? "matchFields" : "matchExpressions"].push_back(
        std::move(requirement));
  }
  return lists;
}

Json affinity_json(const NodeAffinity& affinity) {
  Json of_pod;
  of_pod["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] =
      array_of(affinity.terms, node_term_json);
  return {
      {"path", text(affinity.path)}, {"nodes", affinity.admitted}, {"affinity", std::move(of_pod)}};
}

Json cluster_json(const CheckReport& report, const std::vector<NodeAffinity>& affinities) {
  if (std::ranges::none_of(report.machines, is_node)) return {};
  return {{"left_out", array_of(nodes_left_out(report), text)},
          {"affinities", array_of(affinities, affinity_json)}};
}

Object why_json(const WhyReport& report) {
  return check_json(report.check)
      .add("recognised", array_of(report.recognised, recognition_json))
      .add("other_failures", array_of(report.other_failures, finding_json));
}

Json failed_load_json(const FailedLoad& failure) {
  return {{"name", text(failure.name)},
          {"error", text(failure.error)},
          {"files", array_of(failure.files, text)}};
}

Json program_json(const WatchedProgram& program) {
  return {{"path", text(program.path)},
          {"libraries", array_of(program.libraries, text)},
          {"failed_loads", array_of(program.failed_loads, failed_load_json)}};
}

/// The results of one path for every machine, each from those of the first of its group.
void for_each_result(std::span<const Result> path, const CheckReport& report,
                     const std::function<void(const Result&)>& use) {
  if (report.survey || report.groups.size() == report.machines.size()) {
    std::ranges::for_each(path, use);
    return;
  }
  std::map<std::string_view, std::vector<const Result*>> by_leader;
  for (const Result& result : path) by_leader[result.machine].push_back(&result);
  std::vector<size_t> leaders(report.machines.size(), SIZE_MAX);
  for (const MachineGroup& group : report.groups) {
    for (const size_t member : group) leaders[member] = group.front();
  }
  for (size_t i = 0; i < leaders.size(); ++i) {
    if (leaders[i] == SIZE_MAX) continue;  // a node without a GPU
    const Machine& machine = report.machines[i];
    for (const Result* leaders_result : by_leader[report.machines[leaders[i]].name]) {
      Result result = *leaders_result;
      result.machine = machine.name;
      if (result.device)
        result.device = *std::ranges::find(machine.devices, result.device->id, &Device::id);
      use(result);
    }
  }
}

/// Where the results belong in a document that was dumped without them.
size_t gap_in(std::string_view frame) {
  constexpr std::string_view kOpening = "\"results\": [";
  return frame.find(kOpening) + kOpening.size();
}

}  // namespace

CheckJsonWriter::CheckJsonWriter(const CheckReport& report, Write write)
    : write_(std::move(write)) {
  const std::string frame = dump(check_json({.survey = report.survey}).done());
  write_(frame.substr(0, gap_in(frame)));
}

void CheckJsonWriter::add(std::span<const Result> results, const CheckReport& report) {
  const auto write = [&](const Result& result) {
    std::string indented = std::exchange(has_results_, true) ? "," : "";
    const std::string lines = dump(result_json(result));
    for (const std::string_view line : split(lines, "\n")) indented.append("\n    ").append(line);
    write_(indented);
  };
  for (const Results path : by_path(results)) {
    for_each_result(path, report, write);
    if (!report.since.empty()) continue;
    if (auto affinity = node_affinity(path, report)) affinities_.push_back(std::move(*affinity));
  }
}

void CheckJsonWriter::close(std::string_view frame) {
  if (has_results_) write_("\n  ");
  write_(frame.substr(gap_in(frame)));
}

void CheckJsonWriter::finish(const CheckReport& report) {
  close(dump(check_json(report)
                 .add("cluster", cluster_json(report, affinities_))
                 .add("config", settings_json(report.settings))
                 .done()));
}

void CheckJsonWriter::finish(const WhyReport& report) { close(dump(why_json(report).done())); }

void CheckJsonWriter::finish(const RunReport& report) {
  const WatchedRun& run = report.run;
  close(dump(why_json(report.why)
                 .add("status", run.status)
                 .add("signal", run.signal != 0 ? Json(run.signal) : Json())
                 .add("interrupted", run.was_interrupted)
                 .add("diagnosed", report.has_diagnosis)
                 .add("programs", array_of(run.programs, program_json))
                 .add("blind_spots", array_of(run.blind_spots, text))
                 .done()));
}

std::string to_json(const CheckReport& report) {
  std::string out;
  CheckJsonWriter writer(report, [&](std::string_view piece) { out += piece; });
  writer.add(report.results, report);
  writer.finish(report);
  return out;
}

std::string to_json(const PickReport& report) {
  return dump({{"format", kJsonFormat},
               {"choice", report.has_choice ? text(report.candidates.front().path) : Json()},
               {"candidates", array_of(report.candidates, candidate_json)},
               {"errors", array_of(report.errors, error_json)}});
}

std::string to_json(const RunReport& report) {
  std::string out;
  CheckJsonWriter writer(report.why.check, [&](std::string_view piece) { out += piece; });
  writer.add(report.why.check.results, report.why.check);
  writer.finish(report);
  return out;
}

std::string to_json(const WhyReport& report) {
  std::string out;
  CheckJsonWriter writer(report.check, [&](std::string_view piece) { out += piece; });
  // A survey's results are about GPUs that the machine does not have.
  if (!report.check.survey) writer.add(report.check.results, report.check);
  writer.finish(report);
  return out;
}

}  // namespace willrun
