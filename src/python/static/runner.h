#pragma once

#include <memory>
#include <unordered_map>

#include "python/static/program.h"
#include "python/static/watch.h"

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

  /// From now on, plans last only while this holds.
  void watch(Watch watch) { watch_ = std::move(watch); }
  [[nodiscard]] const Watch& watched() const { return watch_; }
  void forget_plans();
  [[nodiscard]] size_t plan_count() const { return plans_; }

 private:
  struct Entry {
    /// One for each way that the data has gone, the last that served first.
    std::vector<std::shared_ptr<Program>> programs;
    int64_t sightings = 0;  // that no plan served
    int64_t last_used = 0;
    int failures = 0;  // to plan
    int misses = 0;    // of all its plans, less the runs that went well
  };
  struct KeyHash {
    size_t operator()(const std::vector<int64_t>& key) const;
  };
  class Lease;

  std::shared_ptr<Entry> entry_for(const Arguments& arguments);
  [[nodiscard]] bool is_worth_planning(const Entry& entry) const;
  /// Gives the call's result too, or null where it is still to be made.
  nb::object plan(nb::handle self, Entry& entry, const Arguments& arguments, nb::handle positional,
                  nb::handle keywords, bool is_rehearsal);
  /// Tries each plan. With none, it has deviated.
  Program::Outcome run(Entry& entry, Workspace& workspace, nb::object& result);
  void make_room(Workspace& workspace, const std::shared_ptr<Program>& program);
  void note_miss(nb::handle self, Entry& entry);
  void drop_plans(Entry& entry);

  Watch watch_;
  std::unordered_map<std::vector<int64_t>, std::shared_ptr<Entry>, KeyHash> entries_;
  std::vector<int64_t> last_key_;
  std::shared_ptr<Entry> last_entry_;
  std::vector<std::unique_ptr<Workspace>> idle_;
  size_t workspaces_ = 0;
  size_t plans_ = 0;
  int64_t clock_ = 0;
  int64_t traces_ = 0;
  int64_t changes_ = 0;  // of the model
};

}  // namespace willrun::python
