// The program is steered through PyTorch's own variables alone, so it needs no installed willrun:
// one makes graphs eager, and TORCH_TRACE tells which graphs there are.

#include "app/bisect.h"

#include <algorithm>

#include "app/bisect_parts.h"
#include "app/bisect_standalone.h"
#include "app/compile_trace.h"
#include "app/shell.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "route/rules.h"

namespace willrun {
namespace {

constexpr const char* kCompiledTrace = "willrun-trace-compiled";
constexpr const char* kEagerTrace = "willrun-trace-eager";
constexpr std::string_view kOverrideVariable = names_of(RuleKind::Backends).pytorch_variable;

/// By function, where that is a name of the user's which no innocent graph has.
std::string stable_rule(const std::vector<Culprit>& culprits,
                        const std::vector<TracedGraph>& graphs) {
  std::vector<std::string> clauses;
  for (const Culprit& culprit : culprits) {
    if (culprit.graph.functions.size() != 1) return "";
    const SourceFunction& function = culprit.graph.functions.front();
    const std::string name = written_name(function.name);
    const auto is_namesake = [&](const TracedGraph& other) {
      return std::ranges::any_of(other.functions, [&](const SourceFunction& each) {
        return written_name(each.name) == name &&
               (each.file != function.file ||
                (each.name == function.name && each.line != function.line));
      });
    };
    if (name.starts_with('<') || std::ranges::any_of(graphs, is_namesake)) return "";
    // Every module has a forward, and so nearly every graph inlines one.
    if (name == "forward") return "";
    add_unique(clauses, formatted("fn={}", name));
  }
  return join(clauses, ",") + ":eager";
}

class Bisection {
 public:
  Bisection(const BisectRequest& request, const Catalog& catalog)
      : own_rules_(
            parse_rules({RuleKind::Backends, std::string(kOverrideVariable),
                         host::variable_text(std::string(kOverrideVariable)), Dialect::Pytorch},
                        catalog)
                .rules),
        runs_(request),
        narrows_(request.narrows) {}

  BisectReport run() && {
    if (confirm()) search();
    if (narrows_) narrow();
    runs_.finish();
    for (Culprit& culprit : report_.culprits) find_classes_in_source(culprit.graph);
    for (TracedGraph& suspect : report_.suspects) find_classes_in_source(suspect);
    const BisectRuns::Counts& counts = runs_.counts();
    report_.graphs = graphs_.size();
    report_.runs = counts.search;
    report_.stage_runs = counts.stage;
    report_.narrowing_runs = counts.narrowing;
    report_.standalone_runs = counts.standalone;
    report_.repeat_runs = counts.repeats;
    report_.resumed_runs = counts.resumed;
    report_.logs = runs_.folder();
    return std::move(report_);
  }

 private:
  /// PyTorch refuses rules that overlap, so those that the user has set lose these ids.
  [[nodiscard]] std::string rules_with(const IdSet& eager, const IdSet& aot_eager = {}) const {
    std::vector<std::string> rules;
    const auto add = [&](const IdSet& ids, std::string_view backend) {
      if (!ids.empty()) rules.push_back(formatted("{}:{}", ids.text(), backend));
    };
    add(eager, "eager");
    add(aot_eager, "aot_eager");
    for (const Rule& rule : own_rules_) add(rule.ids.without(eager).without(aot_eager), rule.value);
    return join(rules, ";");
  }

  [[nodiscard]] std::vector<TracedGraph> traced(std::vector<std::string> names) const {
    for (std::string& name : names) name = join_path(runs_.folder(), name);
    return read_compile_traces(names);
  }

  [[nodiscard]] const TracedGraph& graph(uint64_t id) const {
    return *std::ranges::lower_bound(graphs_, id, {}, &TracedGraph::id);
  }

  bool conclude(BisectOutcome outcome, const std::string& explanation) {
    report_.outcome = outcome;
    report_.explanation = explanation;
    return false;
  }

  [[nodiscard]] std::string last_run() const {
    return formatted("{}; see {}", runs_.last_ending(), runs_.log_path(runs_.made()));
  }

  /// Whether the command fails compiled and passes eager.
  bool confirm() {
    const Trial compiled = runs_.result_of({"", "as it is", kCompiledTrace});
    graphs_ = traced({kCompiledTrace});
    if (compiled == Trial::Skipped)
      return conclude(BisectOutcome::Undecided,
                      formatted("The command was skipped as it is ({}).", last_run()));
    if (compiled == Trial::Passes && graphs_.empty())
      return conclude(BisectOutcome::NothingCompiled,
                      "The command passes, and compiles nothing: torch.compile made no graph.");
    if (compiled == Trial::Passes)
      return conclude(
          BisectOutcome::NeverFails,
          formatted(
              "The command never fails: it passes with its {} compiled. It must exit with a status "
              "other than 0 when it goes wrong; for a fault that comes and goes, raise --repeat.",
              counted(graphs_.size(), "graph")));

    const Trial eager =
        runs_.result_of({rules_with(IdSet::all()), "every graph eager", kEagerTrace});
    graphs_ = traced({kCompiledTrace, kEagerTrace});
    if (graphs_.empty())
      return conclude(
          BisectOutcome::NothingCompiled,
          formatted(
              "The command fails, and compiles nothing: torch.compile made no graph (see {}).",
              runs_.log_path(1)));
    if (eager == Trial::Passes) return true;
    if (eager == Trial::Skipped)
      return conclude(
          BisectOutcome::Undecided,
          formatted("The command was skipped with every graph eager ({}).", last_run()));
    if (std::ranges::any_of(traced({kEagerTrace}), &TracedGraph::reached_inductor))
      return conclude(
          BisectOutcome::Undecided,
          formatted(
              "Graphs still reached Inductor when all were to be eager. The program must leave {} "
              "alone, and run PyTorch 2.13 or newer.",
              kOverrideVariable));
    return conclude(BisectOutcome::AlwaysFails,
                    formatted("The command always fails, even with every graph eager ({}). So no "
                              "backend is at fault. "
                              "If it passes with TORCHDYNAMO_DISABLE=1, Dynamo's tracing is.",
                              last_run()));
  }

  /// The first run may have failed before it came to a culprit, so the runs of a few are traced
  /// too.
  static std::string trace_for(const GraphIds& ids) {
    constexpr size_t kFew = 3;
    return ids.size() > kFew ? "" : "willrun-trace-" + IdSet::of(ids).text();
  }

  Trial try_compiling(const GraphIds& ids) {
    const IdSet compiled = IdSet::of(ids);
    return runs_.result_of({rules_with(compiled.complement()),
                            formatted("{} of {} compiled ({})", ids.size(),
                                      counted(graphs_.size(), "graph"), compiled.text()),
                            trace_for(ids)});
  }

  Stage stage_of(uint64_t id, const GraphIds& group) {
    const Trial trial =
        runs_.result_of({.rules = rules_with(IdSet::of(group).complement(), IdSet::of({id})),
                         .label = formatted("graph {} under aot_eager", id),
                         .purpose = RunPlan::Purpose::Stage});
    if (trial == Trial::Skipped) return Stage::Unknown;
    if (trial == Trial::Fails) return Stage::AotEager;
    const auto is_inductors = [&](const TracedGraph& each) {
      return each.id == id && each.reached_inductor;
    };
    const bool reached = graph(id).reached_inductor ||
                         (!trace_for(group).empty() &&
                          std::ranges::any_of(traced({trace_for(group)}), is_inductors));
    return reached ? Stage::Inductor : Stage::OwnBackend;
  }

  /// Adds one failing set to the report, and says whether it is a whole one.
  bool add_failing_set(const GraphIds& among) {
    const FailingSet found =
        find_failing_set(among, [this](const GraphIds& ids) { return try_compiling(ids); });
    if (!found.is_reproduced)
      return conclude(BisectOutcome::Undecided,
                      "The command does not fail reliably: it passed with the same graphs "
                      "compiled. Raise --repeat.");
    const size_t group = report_.culprits.empty() ? 0 : report_.culprits.back().group + 1;
    for (const uint64_t id : found.culprits)
      report_.culprits.push_back(
          {graph(id), group,
           found.suspects.empty() ? stage_of(id, found.culprits) : Stage::Unknown});
    for (const uint64_t id : found.suspects) report_.suspects.push_back(graph(id));
    append(avoided_, found.culprits);
    append(avoided_, found.suspects);
    if (!found.suspects.empty())
      return conclude(BisectOutcome::Undecided,
                      "Skipped runs hide which of the suspects is at fault.");
    if (!found.is_minimal)
      report_.explanation = "Runs were skipped, so a smaller set may fail too.";
    return true;
  }

  void search() {
    GraphIds remaining;
    for (const TracedGraph& each : graphs_) remaining.push_back(each.id);
    // With one set made eager the command may still fail, for another.
    for (Trial trial = Trial::Fails; trial == Trial::Fails;) {
      if (remaining.empty()) {
        conclude(BisectOutcome::Undecided,
                 "The command now fails with every graph eager, so something else changes between "
                 "runs.");
        return;
      }
      const bool is_whole = add_failing_set(remaining);
      if (avoided_.empty()) return;
      const IdSet eager = IdSet::of(avoided_);
      trial = runs_.result_of({rules_with(eager), formatted("all compiled but {}", eager.text())});
      report_.is_rule_verified = trial == Trial::Passes;
      report_.rule = eager.text() + ":eager";
      report_.workaround = {
          .actions = {SetVariable{std::string(kOverrideVariable), rules_with(eager)}},
          .shell = shell_for({})};
      if (!is_whole) return;
      std::erase_if(remaining, [&](uint64_t id) { return eager.contains(id); });
    }
    report_.outcome = BisectOutcome::Found;
    report_.stable_rule = stable_rule(report_.culprits, graphs_);
  }

  /// PyTorch numbers its steps across graphs, so only one that fails alone is looked into.
  void narrow() {
    for (Culprit& culprit : report_.culprits) {
      if (culprit.stage == Stage::Unknown ||
          std::ranges::count(report_.culprits, culprit.group, &Culprit::group) > 1)
        continue;
      const uint64_t id = culprit.graph.id;
      const IdSet others = IdSet::of({id}).complement();
      Narrowing found = narrow_down(culprit, rules_with(others), runs_);
      const std::string rules = formatted("{}:eager;{}:{}", others.text(), id, kCapturingBackend);
      found.standalone = save_standalone(id, rules, backend_at_fault(culprit), runs_);
      culprit.narrowing = std::move(found);
    }
  }

  /// Empty where only the program knows it.
  [[nodiscard]] std::string backend_at_fault(const Culprit& culprit) const {
    if (culprit.stage == Stage::AotEager) return "aot_eager";
    if (culprit.stage == Stage::Inductor) return "inductor";
    const auto rule = std::ranges::find_if(
        own_rules_, [&](const Rule& each) { return each.ids.contains(culprit.graph.id); });
    return rule == own_rules_.end() ? "" : rule->value;
  }

  std::vector<Rule> own_rules_;
  BisectRuns runs_;
  bool narrows_;
  std::vector<TracedGraph> graphs_;
  GraphIds avoided_;
  BisectReport report_;
};

}  // namespace

BisectReport bisect(const BisectRequest& request, const Catalog& catalog) {
  return Bisection(request, catalog).run();
}

}  // namespace willrun
