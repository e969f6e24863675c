// Each target takes its input as far as the product would: through the verdicts, to the reports.

#include "targets.h"
#include "machine/assumptions.h"

#include <array>
#include <numeric>
#include <stdexcept>

#include "app/compile_trace.h"
#include "app/route.h"
#include "app/why.h"
#include "base/collections.h"
#include "base/encoding.h"
#include "base/text.h"
#include "catalog/overlay.h"
#include "formats/content_reader.h"
#include "formats/object/coff.h"
#include "host/probes/transcript.h"
#include "image_targets.h"
#include "judge/judge.h"
#include "judge/listed_packages.h"
#include "lock_targets.h"
#include "login_targets.h"
#include "machine/discovery.h"
#include "machine/named.h"
#include "machine/pasted/machine.h"
#include "machine/pasted/text.h"
#include "machine/process_health.h"
#include "machine/redaction.h"
#include "machine/snapshot.h"
#include "ops/generator.h"
#include "ops/policy.h"
#include "pyenv/compile_tools.h"
#include "pyenv/install.h"
#include "query/exports.h"
#include "report/json.h"
#include "report/markdown.h"
#include "report/text.h"
#include "route/router.h"
#include "steps.h"
#include "tree.h"
#include "wheel_targets.h"

namespace willrun::fuzz {
namespace {

void containers(std::string_view input) { read_and_judge(with_tar_checksums(std::string(input))); }

void host_files(std::string_view input) {
  struct Sink : SymbolSink {
    std::string last;
    void define(std::string_view name, std::string_view version) override {
      last.assign(name).append(version);
    }
    void use(std::string_view name, std::string_view version, std::string_view library) override {
      last.assign(name).append(version).append(library);
    }
  } sink;
  MemorySource source = source_of(std::string(input));
  if (input.starts_with("MZ")) {
    read_coff_symbols(source, sink);
  } else if (input.starts_with("\177ELF")) {
    read_elf_symbols(source, sink);
    read_elf_lazy_symbols(source);
  } else {
    read_host_layout(source, identify(source).type);
  }
  read_and_judge(input);
}

void use_capture(const host::Capture& capture) {
  const DevicesReport found{{interpret(capture, catalog(), "input")}};
  render(found);
  for (const auto format : {ExportFormat::Labels, ExportFormat::Env, ExportFormat::Variants})
    render(export_machines(format, found.machines, catalog()));
  judge_and_render({.path = "empty"}, found);
  const std::string saved = write_snapshot(redact(capture), found.machines.front());
  try {
    read_snapshot(saved);
  } catch (const Error& error) {
    throw std::logic_error(std::string("our own snapshot does not open: ") + error.what());
  }
}

void sysfs(std::string_view input) { use_capture(host::observe_root(Tree(input).folder())); }

void snapshots(std::string_view input) { use_capture(read_snapshot(input)); }

/// What a probe prints, or with the mark of a tree, a process's folder under /proc.
void processes(std::string_view input) {
  if (input.starts_with(kTreeMark)) {
    DevicesReport found = machines();
    check_running_process(host::read_running_process(1, Tree(input).folder()),
                          found.machines.front());
    render(found);
    return;
  }
  host::Transcript transcript;
  transcript.add(input.substr(0, input.size() / 2));
  transcript.add(input.substr(input.size() / 2));
  transcript.records.add("host").set("os", "linux");
  use_capture(transcript.records);
}

/// A Python environment and a folder of libraries, with the loader's own files around them.
void loader_data(std::string_view input) {
  const Tree tree(input);
  DevicesReport found = machines();
  found.machines.resize(1);
  found.machines.front().files_root = tree.folder();
  CheckRequest request = request_for({tree.folder() + "/env", tree.folder() + "/opt"}, found);
  request.with_compile = true;
  render(check(request, catalog()));
  read_setting_names(*disk(), tree.folder() + "/config.py");
  find_active_python({.files = disk(),
                      .variables = {{"PATH", tree.folder() + "/pyenv/shims"}},
                      .folder = tree.folder()});
}

/// The three kinds, a line each.
void rules(std::string_view input) {
  GivenRules given{"", "", ""};
  const auto lines = split(input, "\n", EmptyParts::Keep);
  for (size_t i = 0; i < std::min(lines.size(), given.size()); ++i) given.at(i) = lines[i];
  const Router router = backend_router(given, catalog());
  RouteReport report{.has_rules = true, .ranges = router.ranges()};
  for (const RuleList& list : router.lists()) {
    append(report.warnings, list.warnings);
    append(report.warnings, unknown_names(list, usual_backends()));
  }
  render(report);
  const GraphFacts graph{.id = 3,
                         .functions = {{"Block.forward", "/src/net.py"}},
                         .operators = {"cumsum"},
                         .dtypes = {"float64"},
                         .devices = {{"cuda:0", machines().machines.front().devices.front()}}};
  static_cast<void>(router.route(graph));
}

void schemas(std::string_view input) {
  if (input.starts_with("BLOCKED")) ops::names_assigned_to("BLOCKED_OPS", input);
  const auto groups = ops::group_functions(ops::parse_functions(decode_text(input)));
  const ops::TorchgenLists lists;
  OperatorReport report;
  std::vector<const ops::Group*> accepted;
  for (const ops::Group& group : groups) {
    for (const auto policy : {OperatorPolicy::Torchgen, OperatorPolicy::Willrun})
      report.operators.push_back(ops::judge_operator(group, policy, &lists));
    if (!report.operators.back().refusal) accepted.push_back(&group);
  }
  ops::generate_wrappers(accepted);
  render(report);
}

/// An error log, or with the mark of a tree, PyTorch's trace logs.
void logs(std::string_view input) {
  if (input.starts_with(kTreeMark)) {
    read_compile_traces({Tree(input).folder()});
    return;
  }
  const std::string block =
      join(to_markdown({printable(input)}, "why", {"/home/me", "me", "node7"}), "");
  if (valid_utf8(block) != block) throw std::logic_error("the bug report is not UTF-8");
  // A path of its own, or it would go through the environments that the log names.
  render(
      why({.log = std::string(input), .check = request_for({"/dev/null"}, machines())}, catalog()));
}

/// The output of nvidia-smi, collect_env, pip and their like.
void pasted_text(std::string_view input) {
  const PastedText said = read_pasted_text(input);
  use_capture(said.capture);
  const PythonInstall install{.path = "listed"};
  const Machine machine = pasted_machine(said.capture, catalog(), "input");
  render(CheckReport{.results = judge_listed_packages(said.packages, install, machine, catalog()),
                     .machines = {machine},
                     .groups = {{0}},
                     .environments = {install}});
}

/// An overlay, or else names of machines.
void catalogs(std::string_view input) {
  if (!input.starts_with('{')) {
    // Each name is compared with every product, so a few of them make the search far quicker.
    static const Catalog few = [] {
      Catalog copy = catalog();
      std::erase_if(copy.products,
                    [count = 0](const Product&) mutable { return count++ % 40 != 0; });
      return copy;
    }();
    render(DevicesReport{parse_named_machines(input, few)});
    return;
  }
  const Catalog changed = Catalog::load(parse_overlay(input));
  render(DevicesReport{parse_named_machines("lab", changed)});
}

}  // namespace

Target find_target(std::string_view name) {
  constexpr auto kTargets = std::to_array<std::pair<std::string_view, Target>>({
      {"containers", containers},
      {"host-files", host_files},
      {"gpu-code", read_and_judge},
      {"sysfs", sysfs},
      {"snapshots", snapshots},
      {"processes", processes},
      {"loader-data", loader_data},
      {"rules", rules},
      {"schemas", schemas},
      {"logs", logs},
      {"pasted-text", pasted_text},
      {"catalogs", catalogs},
      {"images", images},
      {"layers", layers},
      {"saved-layers", saved_layers},
      {"squashfs", squashfs},
      {"packaged", packaged},
      {"registries", registries},
      {"tokens", tokens},
      {"index-logins", index_logins},
      {"clusters", clusters},
      {"wheels", wheels},
      {"saved-wheels", saved_wheels},
      {"pylocks", pylocks},
      {"uv-locks", uv_locks},
      {"pip-reports", pip_reports},
      {"requirements", requirements},
  });
  const auto* row = find_first(kTargets, [&](const auto& each) { return each.first == name; });
  return row != nullptr ? row->second : nullptr;
}

}  // namespace willrun::fuzz
