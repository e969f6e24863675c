#include "report/json.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "base/text.h"
#include "report/json_values.h"

namespace willrun {
namespace {

Json version_or_null(const std::optional<Version>& version) {
  return version ? text(version->text()) : Json();
}

Json fix_json(const Fix& fix) {
  return {{"text", text(fix.text)}, {"commands", array_of(fix.commands, text)}};
}

Json finding_json(const Finding& finding) {
  return {{"code", finding.code},
          {"severity", severity_id(finding.severity)},
          {"file", text_or_null(finding.file)},
          {"message", text(finding.message)},
          {"fixes", array_of(finding.fixes, fix_json)},
          {"package", text_or_null(finding.package)}};
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json memory_json(const Memory& memory) {
  return Object()
      .add("dedicated", or_null(memory.dedicated))
      .add("shared", or_null(memory.shared))
      .add("free", or_null(memory.free))
      .add("free_reliable", memory.free ? Json(memory.free_caveat.empty()) : Json())
      .add("free_caveat", text_or_null(memory.free_caveat))
      .done();
}

Json features_json(const Features& features) {
  Json object = Json::object();
  for (size_t i = 0; i < kFeatureIds.size(); ++i)
    object.emplace(std::string(kFeatureIds.at(i)), or_null(features.has.at(i)));
  object.emplace("fp8_encoding", text_or_null(features.fp8_encoding));
  return object;
}

Json visibility_json(const Visibility& visibility) {
  constexpr std::array kStates = {"visible", "hidden", "unknown"};
  return Object()
      .add("state", kStates.at(static_cast<size_t>(visibility.state)))
      .add("index", or_null(visibility.index))
      .add("arch", text_or_null(visibility.arch))
      .add("hidden_by", text_or_null(visibility.hidden_by))
      .add("cause", visibility.cause ? text(visibility.cause->code) : Json())
      .done();
}

Json partition_json(const Partition& partition) {
  return Object()
      .add("name", text_or_null(partition.name))
      .add("uuid", text_or_null(partition.uuid))
      .add("compute_units", or_null(partition.compute_units))
      .add("memory", memory_json(partition.memory))
      .add("visibility", visibility_json(partition.visibility))
      .done();
}

Json driver_json(const Driver& driver) {
  return Object()
      .add("version", text_or_null(driver.version))
      .add("level", version_or_null(driver.level))
      .add("module", text_or_null(driver.module))
      .done();
}

Json device_json(const Device& device) {
  return Object()
      .add("id", text(device.id))
      .add("vendor", vendor_id(device.vendor))
      .add("name", text_or_null(device.name))
      .add("arch", text_or_null(device.arch))
      .add("target", text_or_null(device.target))
      .add("generation", text_or_null(device.generation))
      .add("pci", text_or_null(device.pci))
      .add("uuid", text_or_null(device.uuid))
      .add("integrated", or_null(device.integrated))
      .add("warp_size", or_null(device.warp_size))
      .add("compute_units", or_null(device.compute_units))
      .add("memory", memory_json(device.memory))
      .add("driver", driver_json(device.driver))
      .add("features", features_json(device.features))
      .add("visibility", visibility_json(device.visibility))
      .add("partitions", array_of(device.partitions, partition_json))
      .done();
}

Json host_json(const HostInfo& host) {
  return {{"os", text_or_null(host.platform.os)},
          {"os_name", text_or_null(host.os_name)},
          {"kernel", text_or_null(host.kernel)},
          {"cpu", text_or_null(host.platform.cpu)},
          {"cpu_name", text_or_null(host.cpu_name)},
          {"cpu_threads", or_null(host.cpu_threads)},
          {"vector_level", text_or_null(host.vector_level)},
          {"memory", or_null(host.memory)},
          {"memory_available", or_null(host.memory_available)},
          {"container", or_null(host.container)},
          {"wsl", or_null(host.wsl)}};
}

Json package_json(const PackageVerdict& package) {
  return {{"name", text(package.name)},
          {"version", text_or_null(package.version)},
          {"verdict", verdict_id(package.verdict)}};
}

Json environment_json(const PythonInstall& install) {
  return {{"path", text(install.path)},
          {"kind", install.kind},
          {"python", version_or_null(install.version)},
          {"interpreter", text_or_null(install.interpreter)},
          {"site_folders", array_of(install.site_folders, text)}};
}

Json rocm_json(const RocmInstall& install) {
  return {{"libraries", text(install.libraries)},     {"found_by", install.found_by},
          {"version", text_or_null(install.version)}, {"usable", install.lacks.empty()},
          {"lacks", text_or_null(install.lacks)},     {"targets", array_of(install.targets, text)}};
}

Json result_json(const Result& result) {
  return {{"path", text(result.path)},
          {"machine", text(result.machine)},
          {"device", result.device ? device_json(*result.device) : Json()},
          {"verdict", verdict_id(result.verdict)},
          {"least_driver", text_or_null(result.least_driver)},
          {"packages", array_of(result.packages, package_json)},
          {"findings", array_of(result.findings, finding_json)}};
}

Json readiness_json(const CompileReadiness& readiness) {
  return {{"device", text(readiness.device)},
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
          {"line", error.line},
          {"excerpt", text(error.excerpt)},
          {"subject", text_or_null(error.subject)},
          {"meaning", text(error.meaning)},
          {"confirmed", error.checked ? Json(!error.causes.empty()) : Json()},
          {"findings", array_of(error.causes, finding_json)},
          {"advice", fix_json(error.advice)}};
}

Json image_json(const ImageCount& row) {
  return {{"section", text_or_null(row.section)},
          {"kind", image_kind_id(row.kind)},
          {"target", text_or_null(row.target)},
          {"count", row.count}};
}

Json file_json(const BinaryFile& file, const Artifact& artifact) {
  return {{"path", text(file.path)},
          {"source", text(artifact.path)},
          {"os", text_or_null(file.platform.os)},
          {"cpu", text_or_null(file.platform.cpu)},
          {"cuda_toolkit", version_or_null(file.cuda_toolkit)},
          {"needed", array_of(file.needed, text)},
          {"unjudged",
           array_of(file.unjudged, [](const UnjudgedCode& code) { return text(code.what); })},
          {"images", array_of(count_images(file), image_json)}};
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
      .add("results", Json::array())  // dump_check writes them
      .add("groups", std::move(groups))
      .add("findings", array_of(report.findings, finding_json))
      .add("environments", array_of(report.environments, environment_json))
      .add("rocm", array_of(report.rocm, rocm_json))
      .add("compile", array_of(report.compile, readiness_json))
      .add("host",
           host_json(report.machines.size() == 1 ? report.machines.front().host : HostInfo{}))
      .add("devices", std::move(devices))
      .add("errors", array_of(report.errors, error_json));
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
  std::vector<size_t> leaders(report.machines.size());
  for (const MachineGroup& group : report.groups) {
    for (const size_t member : group) leaders[member] = group.front();
  }
  for (size_t i = 0; i < leaders.size(); ++i) {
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

/// One result at a time, since a tree of a large fleet's would take ten times the room of its text.
std::string dump_check(Object document, const CheckReport& report) {
  constexpr std::string_view kOpening = "\"results\": [";
  const std::string frame = dump(std::move(document).done());
  const size_t gap = frame.find(kOpening) + kOpening.size();
  std::string out = frame.substr(0, gap);
  const auto write = [&](const Result& result) {
    if (out.size() > gap) out += ',';
    const std::string lines = dump(result_json(result));
    for (const std::string_view line : split(lines, "\n")) out.append("\n    ").append(line);
  };
  for (std::span<const Result> rest = report.results; !rest.empty();) {
    const auto end = std::ranges::find_if(
        rest, [&](const Result& each) { return each.path != rest.front().path; });
    for_each_result({rest.begin(), end}, report, write);
    rest = {end, rest.end()};
  }
  if (out.size() > gap) out += "\n  ";
  return out.append(frame, gap);
}

}  // namespace

std::string to_json(const CheckReport& report) { return dump_check(check_json(report), report); }

std::string to_json(const ExportReport& report) {
  const auto entry_json = [](const auto& entry) {
    return Json{{"name", text(entry.first)}, {"value", text(entry.second)}};
  };
  return dump({{"format", kJsonFormat},
               {"kind", kExportFormatIds.at(static_cast<size_t>(report.format))},
               {"experimental", report.format == ExportFormat::Variants},
               {"entries", array_of(report.entries, entry_json)},
               {"warnings", array_of(report.warnings, text)},
               {"errors", array_of(report.errors, error_json)}});
}

std::string to_json(const PickReport& report) {
  return dump({{"format", kJsonFormat},
               {"choice", report.has_choice ? text(report.candidates.front().path) : Json()},
               {"candidates", array_of(report.candidates, candidate_json)},
               {"errors", array_of(report.errors, error_json)}});
}

std::string to_json(const WhyReport& report) {
  CheckReport check = report.check;
  if (check.survey) check.results.clear();  // they are about GPUs that the machine does not have
  return dump_check(
      check_json(check).add("recognised", array_of(report.recognised, recognition_json)), check);
}

std::string to_json(const InspectReport& report) {
  Json files = Json::array();
  Json findings = Json::array();
  for (const Artifact& artifact : report.artifacts) {
    for (const BinaryFile& file : artifact.files) {
      if (is_worth_listing(file, artifact)) files.push_back(file_json(file, artifact));
    }
    for (const ReadProblem& problem : artifact.problems)
      findings.push_back(finding_json(to_finding(problem)));
  }
  return dump({{"format", kJsonFormat},
               {"files", std::move(files)},
               {"findings", std::move(findings)},
               {"errors", array_of(report.errors, error_json)}});
}

std::string to_json(const DevicesReport& report) {
  Json devices = Json::array();
  Json findings = Json::array();
  Json machines = Json::array();
  for (const Machine& machine : report.machines) {
    const auto add = [&](Json& list, Json item) {
      if (report.machines.size() > 1) item.emplace("machine", text(machine.name));
      list.push_back(std::move(item));
    };
    for (const Device& device : machine.devices) add(devices, device_json(device));
    for (const Finding& finding : machine.findings) add(findings, finding_json(finding));
    machines.push_back({{"name", text(machine.name)},
                        {"host", host_json(machine.host)},
                        {"blind_spot", text_or_null(machine.blind_spot)}});
  }
  Json host = host_json(report.machines.size() == 1 ? report.machines.front().host : HostInfo{});
  return dump(Object()
                  .add("format", kJsonFormat)
                  .add("host", std::move(host))
                  .add("devices", std::move(devices))
                  .add("findings", std::move(findings))
                  .add("machines", std::move(machines))
                  .add("errors", array_of(report.errors, error_json))
                  .done());
}

std::string saved_file_json(const std::string& path) {
  return dump({{"format", kJsonFormat}, {"path", text(path)}});
}

}  // namespace willrun
