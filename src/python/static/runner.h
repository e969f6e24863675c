#pragma once

#include <chrono>
#include <memory>
#include <tuple>
#include <unordered_map>

#include "python/static/guard.h"
#include "python/static/program.h"

namespace willrun::python {

/// Calls a model by the plan for these arguments, and decides when to make one. Its Python subclass
/// has `_plan`, which traces, `_eager`, and the `_note_` methods.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  nb::object call(nb::handle self, nb::handle positional, nb::handle keywords);
  /// Plans for these arguments, and leaves no sign of having run.
  void prepare(nb::handle self, nb::handle positional, nb::handle keywords);

  /// While it does, a call with gradients on goes to `_note_training`.
  void expect_training(bool expects) { expects_training_ = expects; }
  /// Hits, misses, traces, the plans that were derived, and the seconds that those took.
  [[nodiscard]] std::tuple<int64_t, int64_t, int64_t, int64_t, double> counts() const {
    return {hits_, misses_, traces_, derived_, deriving_.count()};
  }
  /// For the garbage collector.
  int visit(const std::function<int(PyObject*)>& visitor) const;
  void forget_plans();
  [[nodiscard]] size_t plan_count() const { return plans_; }

 private:
  /// What is known of calls that differ only in their sizes and integers.
  struct Family {
    int64_t unserved_calls = 0;  // since its last trace
    int barren = 0;              // traces in a row that have served no other shape
    int misses = 0;              // as for an entry, of derived plans
  };
  /// What one trace gave. Each has its own guard, since threads may plan at once and under
  /// different state.
  struct Source {
    Guard guard;
    std::shared_ptr<Family> family;
    std::shared_ptr<GenericProgram> generic;  // null if it holds for its own shapes only
    int64_t number = 0;
    bool has_served = false;  // another shape
  };
  struct GuardedProgram {
    std::shared_ptr<Program> program;
    std::shared_ptr<Source> source;
    bool is_derived = false;
  };
  /// What is cached for one key of arguments.
  struct Entry {
    std::shared_ptr<Family> family;
    /// One for each data-dependent path through the model, the most recently used first.
    std::vector<GuardedProgram> programs;
    std::vector<int64_t> tried;  // the numbers of the sources that were asked for a plan
    int64_t unserved_calls = 0;  // calls that no plan served
    int64_t last_used = 0;
    int failures = 0;  // failed attempts to plan
    int misses = 0;    // calls on which every plan deviated, less those that went well
  };
  struct KeyHash {
    size_t operator()(const std::vector<int64_t>& key) const;
  };
  class Lease;

  std::shared_ptr<Entry> entry_for(const Arguments& arguments);
  [[nodiscard]] bool is_worth_planning(const Entry& entry) const;
  /// Records and plans a call. Returns its result, or null if the plan must still be run for that.
  nb::object plan(nb::handle self, Entry& entry, const Arguments& arguments, nb::handle positional,
                  nb::handle keywords, bool is_dry_run);
  /// Adds a plan from a generic source that the entry has not tried. False if none fits.
  bool derive(Entry& entry, const Arguments& arguments);
  /// Tries each plan in turn, and then derives more. The outcome is Deviated if none fits.
  Program::Outcome run(nb::handle self, Entry& entry, Workspace& workspace, nb::object& result);
  [[nodiscard]] std::vector<GuardedProgram> all_programs() const;
  /// Grows the arena for `program`, or shrinks one that recent calls have not needed.
  void fit_arena(Workspace& workspace, Program& program);
  void resize_arena(Workspace& workspace, int64_t bytes);
  void forget_stale_plans(nb::handle self);
  void keep_within_limits(const Entry& spared);
  void note_served(Source& source);
  void note_miss(nb::handle self, Entry& entry);
  void drop_plans(Entry& entry);

  std::unordered_map<std::vector<int64_t>, std::shared_ptr<Entry>, KeyHash> entries_;
  std::unordered_map<std::vector<int64_t>, std::shared_ptr<Family>, KeyHash> families_;
  std::vector<std::shared_ptr<Source>> generics_;  // the most recently used first
  std::vector<int64_t> last_key_;
  std::shared_ptr<Entry> last_entry_;
  std::vector<std::unique_ptr<Workspace>> idle_;
  size_t workspaces_ = 0;
  size_t plans_ = 0;
  int64_t clock_ = 0;
  int64_t traces_ = 0;
  int64_t refunds_ = 0;  // traces that do not count against the immediate ones
  int64_t derived_ = 0;
  std::chrono::duration<double> deriving_{};
  int64_t hits_ = 0;
  int64_t misses_ = 0;
  int64_t next_trace_ = 0;  // the number of calls from which another is allowed
  int64_t changes_ = 0;     // how often a guard has failed
  bool expects_training_ = false;
};

}  // namespace willrun::python
