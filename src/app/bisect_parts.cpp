// PyTorch's compiler bisector numbers the steps of each part of the compiler, such as the passes or
// the lowerings, and can leave out those after a given one. It reads what to do from files in
// Inductor's cache, and writes back how many steps there were and what one of them is called.
// The search is made here, so that its runs are timed, repeated and resumed like the others.

#include "app/bisect_parts.h"

#include <array>

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"

namespace willrun {
namespace {

struct CompilerPart {
  const char* backend;
  const char* name;
};

/// In PyTorch's order. Without the lowerings nearly any fault goes away, so they come last.
constexpr auto kCompilerParts = std::to_array<CompilerPart>({
    {"aot_eager_decomp_partition", "decomposition"},
    {"inductor", "pre_grad_passes"},
    {"inductor", "joint_graph_passes"},
    {"inductor", "post_grad_passes"},
    {"inductor", "lowerings"},
});

Variables bisector_variables(const CompilerPart& part) {
  return {{"TORCH_BISECT_BACKEND", part.backend},
          {"TORCH_BISECT_SUBSYSTEM", part.name},
          {"TORCHINDUCTOR_FX_GRAPH_CACHE", "0"},
          {"TORCHINDUCTOR_AUTOGRAD_CACHE", "0"}};
}

class PartSearch {
 public:
  PartSearch(uint64_t graph, CompilerPart part, std::string rules, BisectRuns& runs)
      : graph_(graph),
        part_(part),
        rules_(std::move(rules)),
        runs_(&runs),
        cache_(host::real_path(join_path(runs.folder(), formatted("willrun-cache-{}", graph)))) {}

  /// Whether the command passes without this part, and fails with it.
  bool is_at_fault() {
    if (run("off", "test_disable") != Trial::Passes) return false;
    const Trial whole = run("on", kCounting, {{file("bisect_range"), ""}, {file(kNames), ""}});
    // Later runs overwrite the count, and a resumed search needs it again.
    if (host::read_text(file("run_state")) == kCounting)
      host::write_file(file("count"), host::read_text(file("bisect_range")));
    return whole == Trial::Fails;
  }

  /// The first step with which the command fails; empty if the runs do not show one.
  std::optional<uint64_t> first_failing_step() {
    const auto last = parse_number(last_value(file("count"), "high"));
    if (!last) return std::nullopt;
    uint64_t low = 0;
    for (uint64_t high = *last; low < high;) {
      const uint64_t middle = low + ((high - low) / 2);
      const Trial trial = run_up_to(middle);
      if (trial == Trial::Skipped) return std::nullopt;
      if (trial == Trial::Fails) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return run_up_to(low) == Trial::Fails ? std::optional(low) : std::nullopt;
  }

  [[nodiscard]] std::string name_of(uint64_t step) const {
    return last_value(file(kNames), std::to_string(step));
  }

 private:
  static constexpr const char* kCounting = "find_max_bounds";
  static constexpr const char* kNames = "call_counter_debug_info";

  [[nodiscard]] std::string folder() const {
    return formatted("{}/bisect/{}", cache_, part_.backend);
  }

  [[nodiscard]] std::string file(std::string_view what) const {
    return formatted("{}/{}_{}.txt", folder(), part_.name, what);
  }

  Trial run_up_to(uint64_t step) {
    return run(formatted("up to step {}", step), "bisect",
               {{file("bisect_range"), formatted("low={}\nhigh={}\n", step, step)}});
  }

  Trial run(std::string_view how, const char* state,
            std::map<std::string, std::string> files = {}) {
    for (const std::string& each : {cache_, join_path(cache_, "bisect"), folder()})
      host::make_folder(each);
    files[file("run_state")] = state;
    Variables variables = bisector_variables(part_);
    variables["TORCHINDUCTOR_CACHE_DIR"] = cache_;
    variables["TORCH_BISECT_MAX"] = "";  // it would displace the files
    return runs_->result_of({.rules = rules_,
                             .label = formatted("graph {} with {} {}", graph_, part_.name, how),
                             .purpose = RunPlan::Purpose::Narrowing,
                             .variables = std::move(variables),
                             .files = std::move(files)});
  }

  uint64_t graph_;
  CompilerPart part_;
  std::string rules_;
  BisectRuns* runs_;
  std::string cache_;
};

/// command_line() keeps a word on one line by a kind of quotes that plain sh lacks.
std::string quoted_for_sh(std::string_view word) {
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return text + "'";
}

std::string save_script(uint64_t graph, const Variables& variables, const BisectRuns& runs) {
  std::string script = formatted("#!/bin/sh\n# Shows the fault of graph {}.\ncd {} || exit 125\n",
                                 graph, quoted_for_sh(host::real_path(".")));
  for (const auto& [name, value] : variables)
    script += formatted("export {}={}\n", name, quoted_for_sh(value));
  script += "exec";
  for (const std::string& word : runs.command()) script += " " + quoted_for_sh(word);
  script += "\n";
  const std::string path = join_path(runs.folder(), formatted("willrun-reproduce-{}.sh", graph));
  host::write_file(path, script);
  return path;
}

}  // namespace

Narrowing narrow_down(const Culprit& culprit, const std::string& rules, BisectRuns& runs) {
  Narrowing found;
  Variables variables;
  for (const CompilerPart& part : kCompilerParts) {
    PartSearch search(culprit.graph.id, part, rules, runs);
    if (culprit.stage != Stage::Inductor || !search.is_at_fault()) continue;
    found.part = part.name;
    found.step = search.first_failing_step();
    if (found.step) {
      found.name = search.name_of(*found.step);
      variables = bisector_variables(part);
      variables["TORCH_BISECT_MAX"] = std::to_string(*found.step);
    }
    break;
  }
  variables[std::string(names_of(RuleKind::Backends).pytorch_variable)] = rules;
  found.script = save_script(culprit.graph.id, variables, runs);
  return found;
}

}  // namespace willrun
