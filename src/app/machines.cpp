#include "app/machines.h"

#include <algorithm>
#include <map>

#include "app/shell.h"
#include "base/collections.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/parallel.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/process.h"
#include "machine/cluster/node_list.h"
#include "machine/cluster/nodes.h"
#include "machine/discovery.h"
#include "machine/named.h"
#include "machine/pasted/machine.h"
#include "machine/pasted/text.h"
#include "machine/process_health.h"
#include "machine/redaction.h"
#include "machine/snapshot.h"
#include "model/node.h"

namespace willrun {
namespace {

constexpr std::string_view kHere = "here";
constexpr std::string_view kStandardInput = "-";
constexpr size_t kLargestSnapshot = 16U << 20U;

enum class Kind : uint8_t { Here, Named, File, Root, Fleet };

struct MachineSource {
  Kind kind;
  std::string name;

  /// What messages and reports call it.
  [[nodiscard]] std::string title() const { return name == kStandardInput ? "stdin" : name; }
};

bool ends_with_slash(const std::string& path) {
  return path.ends_with('/') || (host::kIsWindows && path.ends_with('\\'));
}

std::string path_in(const std::string& folder, const std::string& name) {
  return folder + (ends_with_slash(folder) ? "" : "/") + name;
}

bool is_gpu_name(const std::string& name, const Catalog& catalog) {
  try {
    parse_named_machines(name, catalog);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// A name wins over a file that happens to be called the same; ./sm_80 is the file.
MachineSource source_named(const std::string& name, const std::string& folder,
                           const Catalog& catalog) {
  if (name == kHere) return {Kind::Here, name};
  if (name == kStandardInput) return {Kind::File, name};
  const std::string path = join_path(folder, name);
  const bool is_path = (name.find_first_of("/\\") != std::string::npos && !lists_products(name)) ||
                       lower(name).ends_with(".json");
  if (!is_path && (!host::exists(path) || is_gpu_name(name, catalog))) return {Kind::Named, name};
  if (!host::is_folder(path)) return {Kind::File, path};
  return {host::is_folder(path + "/sys") ? Kind::Root : Kind::Fleet, path};
}

std::vector<MachineSource> list_sources(const MachineRequest& request, const Catalog& catalog) {
  if (request.names.empty()) return {{Kind::Here, std::string(kHere)}};
  std::vector<MachineSource> sources;
  for (const std::string& argument : request.names) {
    // A path may have a comma of its own.
    const bool is_path = host::exists(join_path(request.folder, argument));
    const auto items =
        is_path ? std::vector<std::string_view>{argument} : split_machine_list(argument);
    const size_t before = sources.size();
    for (const std::string_view item : items) {
      const std::string name(is_path ? item : trim(item));
      if (!name.empty()) sources.push_back(source_named(name, request.folder, catalog));
    }
    if (sources.size() == before) throw Error("--on names no machine");
  }
  return sources;
}

std::optional<std::string> files_root(const MachineSource& source) {
  if (source.kind == Kind::Here) return "";
  return source.kind == Kind::Root ? std::optional(source.name) : std::nullopt;
}

struct MachineFile {
  std::string bytes;
  bool is_cluster = false;
};

MachineFile read_machine_file(const std::string& path) {
  constexpr size_t kLargestText = 64U << 20U;
  MachineFile file;
  file.bytes = host::read_stream(path, [&](std::string_view opening) {
    file.is_cluster = is_from_kubectl(opening);
    if (file.is_cluster) return kLargestNodeList;
    return lower(path).ends_with(".json") ? kLargestSnapshot : kLargestText;
  });
  return file;
}

/// A snapshot, or else pasted text. What is neither gets the error of the one that it is more like.
host::Capture capture_in_file(const MachineFile& file, const std::string& path,
                              const Catalog& catalog) {
  if (file.is_cluster)
    throw Error("it is a cluster's list of nodes, which --on takes as it is; save the list itself");
  constexpr size_t kOpening = 4096;
  const bool is_json_file = lower(path).ends_with(".json");
  const std::string& bytes = file.bytes;
  const std::string opening = decode_log(std::string_view(bytes).substr(0, kOpening));
  const auto has = [&](std::string_view part) { return opening.find(part) != std::string::npos; };
  const bool is_json = trim(opening).starts_with('{') || trim(opening).starts_with("```json");
  if (has("\"willrun snapshot\"") || ((is_json || is_json_file) && has("\"sources\"")))
    return read_snapshot(bytes);
  host::Capture capture = read_pasted_text(bytes).capture;
  if (!pasted_machine(capture, catalog, "").devices.empty()) return capture;
  if (is_json || is_json_file || has("\"sources\"")) return read_snapshot(bytes);
  if (trim(opening).empty() && path == kStandardInput)
    throw Error(
        "it is empty; it can be read only once, so give a log or another machine as a file");
  throw Error(
      "it is not a snapshot, and its text names no GPU; give the output of nvidia-smi, rocminfo, "
      "lspci or python -m torch.utils.collect_env");
}

host::Capture capture_of(const MachineSource& source, const MachineRequest& request,
                         const Catalog& catalog) {
  if (const auto root = files_root(source)) {
    host::Capture capture =
        root->empty() ? host::observe_live(request.probes) : host::observe_root(*root);
    if (request.process != nullptr) host::observe_as(*request.process, *root, capture);
    return capture;
  }
  if (source.kind == Kind::File)
    return capture_in_file(read_machine_file(source.name), source.name, catalog);
  host::Capture capture;
  capture.add("named").set("machine", source.name);
  return capture;
}

std::vector<Machine> machines_in_file(const MachineSource& source, const Catalog& catalog) {
  const MachineFile file = read_machine_file(source.name);
  if (file.is_cluster) return cluster_machines(file.bytes, catalog);
  return {interpret(capture_in_file(file, source.name, catalog), catalog, source.title())};
}

/// Results and affinities tell nodes apart by name.
void require_distinct_nodes(const std::vector<Machine>& machines) {
  std::map<std::string_view, const Machine*> seen;
  for (const Machine& machine : machines) {
    const auto [first, is_new] = seen.try_emplace(machine.name, &machine);
    if (!is_new && (is_node(machine) || is_node(*first->second)))
      throw Error(
          formatted("--on names the node {} twice; check each cluster by itself", machine.name));
  }
}

void add_fleet(const std::string& folder, const MachineRequest& request, const Catalog& catalog,
               DevicesReport& report) {
  constexpr size_t kMostThreads = 8;
  std::vector<PathError> files;
  for (const FolderEntry& entry : host::list_folder(folder)) {
    if (entry.name.starts_with('.') || !lower(entry.name).ends_with(".json")) continue;
    files.push_back({path_in(folder, entry.name)});
  }
  if (files.empty()) throw Error("it holds neither snapshots (*.json) nor a sys folder");
  std::vector<Machine> machines(files.size());
  run_in_parallel(files.size(), kMostThreads, [&](size_t i) {
    try {
      machines[i] = interpret(read_snapshot(host::read_file(files[i].path, kLargestSnapshot)),
                              catalog, files[i].path);
      machines[i].is_in_fleet = true;
      if (!request.recorded_visibility) ignore_visibility(machines[i]);
    } catch (const Error& error) {
      files[i].cause = error.what();
    }
  });
  std::erase_if(machines, [](const Machine& machine) { return !machine.is_in_fleet; });
  std::erase_if(files, [](const PathError& file) { return file.cause.empty(); });
  append(report.machines, std::move(machines));
  append(report.errors, std::move(files));
}

/// Several of Slurm's nodes may share a host, and its name for one is the one that operators use.
std::string node_name() {
  const std::string name = host::variable_text("SLURMD_NODENAME");
  return name.empty() ? host::host_name() : name;
}

MachineSource only_source(const MachineRequest& request, const Catalog& catalog) {
  const std::vector<MachineSource> sources = list_sources(request, catalog);
  const MachineSource& first = sources.front();
  if (first.kind == Kind::Fleet)
    throw Error(formatted(
        "a snapshot holds one machine, and {} is a folder with no sys folder in it", first.name));
  if (sources.size() > 1 ||
      (first.kind == Kind::Named && parse_named_machines(first.name, catalog).size() > 1)) {
    throw Error("a snapshot holds one machine, and --on names several");
  }
  return first;
}

DevicesReport read_machines(const MachineRequest& request, const Catalog& catalog) {
  DevicesReport report;
  for (const MachineSource& source : list_sources(request, catalog)) {
    if (source.kind == Kind::Named) {
      for (Machine& machine : parse_named_machines(source.name, catalog)) {
        const std::string& cpu = machine.host.platform.cpu;
        if (!cpu.empty()) machine.host.assumed.push_back(cpu);
        report.machines.push_back(std::move(machine));
      }
    } else if (source.kind == Kind::Fleet) {
      with_error_context(source.name, [&] { add_fleet(source.name, request, catalog, report); });
    } else if (source.kind == Kind::File) {
      append(report.machines,
             with_error_context(source.title(), [&] { return machines_in_file(source, catalog); }));
    } else {
      report.machines.push_back(with_error_context(source.title(), [&] {
        return interpret(capture_of(source, request, catalog), catalog, source.title());
      }));
      report.machines.back().files_root = files_root(source);
    }
  }
  require_distinct_nodes(report.machines);
  return report;
}

}  // namespace

DevicesReport find_machines(const MachineRequest& request, const Catalog& catalog) {
  if (request.found != nullptr) return *request.found;
  const auto read = [&] { return read_machines(request, catalog); };
  DevicesReport report = request.origin.empty() ? read() : with_error_context(request.origin, read);
  for (Machine& machine : report.machines) {
    assume_host(machine, request.host, catalog);
    if (request.process != nullptr) check_running_process(*request.process, machine);
    set_shell(machine.findings, shell_for(machine));
  }
  return report;
}

LiveMachine::LiveMachine(const Catalog& catalog, const host::ProbeOptions& probes)
    : catalog_(&catalog), probes_(probes), capture_(host::observe_live(probes)) {}

Machine LiveMachine::machine() const {
  Machine machine = interpret(capture_, *catalog_, std::string(kHere));
  machine.files_root = "";
  set_shell(machine.findings, shell_for(machine));
  return machine;
}

std::string make_snapshot(const MachineRequest& request, const Catalog& catalog) {
  const MachineSource source = only_source(request, catalog);
  return with_error_context(source.title(), [&] {
    host::Capture capture = redact(capture_of(source, request, catalog));
    if (const HostFlags& flags = request.host; !flags.is_empty()) {
      if (capture.all("flags").empty()) capture.add("flags");
      capture.sources["flags"]
          .front()
          .set_if("os", flags.os)
          .set_if("cpu", flags.cpu)
          .set_if("python", flags.python);
    }
    return write_snapshot(capture, interpret(capture, catalog, source.name));
  });
}

std::string save_snapshot(const MachineRequest& request, const Catalog& catalog,
                          std::string destination) {
  const std::string snapshot = make_snapshot(request, catalog);
  if (ends_with_slash(destination))
    with_error_context(destination, [&] { host::make_folder(destination); });
  if (host::is_folder(destination)) {
    const MachineSource source = only_source(request, catalog);
    const std::string title = source.title();
    const auto parts = split(title, "/\\");
    std::string name = source.kind == Kind::Here
                           ? node_name()
                           : std::string(parts.empty() ? "root" : parts.back());
    std::ranges::replace_if(
        name, [](char c) { return !is_letter(c) && !is_digit(c) && c != '.' && c != '_'; }, '-');
    if (name.empty() || name.starts_with('.')) name.insert(0, "machine");
    destination = path_in(destination, name.ends_with(".json") ? name : name + ".json");
  }
  with_error_context(destination, [&] { host::write_file(destination, snapshot); });
  return destination;
}

}  // namespace willrun
