#include "python/static/runner.h"

#include <algorithm>
#include <string_view>

#include <nanobind/stl/shared_ptr.h>

namespace willrun::python {
namespace {

// A trace costs some tens of eager calls, so shapes that never come again must not be planned.
constexpr int64_t kTracesAtFirstSight = 8;
constexpr int64_t kSightings = 3;
constexpr int64_t kSightingsWhenFull = 32;
constexpr size_t kMostPlans = 64;
constexpr size_t kMostEntries = 1024;
// A model may fill a cache in its first call, and an example may take a rare branch.
constexpr int kMostFailures = 3;
constexpr int kMostDeviations = 3;

nb::object or_none(nb::handle object) { return object ? nb::borrow(object) : nb::none(); }

}  // namespace

/// Calls overlap when they come from several threads, or when a model calls itself.
class Runner::Lease {
 public:
  explicit Lease(Runner& runner) : idle_(runner.idle_) {
    if (idle_.empty()) {
      workspace_ = std::make_unique<Workspace>();
      workspace_->index = runner.workspaces_++;
      idle_.reserve(runner.workspaces_);
    } else {
      workspace_ = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { idle_.push_back(std::move(workspace_)); }

  Workspace& operator*() const { return *workspace_; }

 private:
  std::vector<std::unique_ptr<Workspace>>& idle_;
  std::unique_ptr<Workspace> workspace_;
};

size_t Runner::KeyHash::operator()(const std::vector<int64_t>& key) const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(int64_t)});
}

void Runner::forget_plans() {
  // Freeing tensors can let another thread in, which must find all in order.
  const auto entries = std::exchange(entries_, {});
  const auto last = std::exchange(last_entry_, nullptr);
  const Watch watch = std::exchange(watch_, {});
  plans_ = 0;
  ++changes_;
}

std::shared_ptr<Runner::Entry> Runner::entry_for(const Arguments& arguments) {
  if (last_entry_ && arguments.key == last_key_) return last_entry_;
  if (entries_.size() >= kMostEntries)
    std::erase_if(entries_, [](const auto& each) { return !each.second->program; });
  std::shared_ptr<Entry>& entry = entries_[arguments.key];
  if (!entry) {
    entry = std::make_shared<Entry>();
    for (PyObject* object : arguments.identities) entry->identities.push_back(nb::borrow(object));
  }
  last_key_ = arguments.key;
  return last_entry_ = entry;
}

bool Runner::is_worth_planning(const Entry& entry) const {
  if (entry.failures >= kMostFailures) return false;
  if (traces_ < kTracesAtFirstSight) return true;
  // A model that keeps changing is traced ever more rarely.
  return entry.sightings >= (plans_ < kMostPlans ? kSightings : kSightingsWhenFull) *
                                std::clamp<int64_t>(changes_ - 1, 1, kSightingsWhenFull);
}

void Runner::drop_plan(Entry& entry) {
  entry.sightings = 0;
  entry.deviations = 0;
  if (const auto program = std::exchange(entry.program, nullptr); program && plans_ > 0) --plans_;
}

nb::object Runner::plan(nb::handle self, Entry& entry, const Arguments& arguments,
                        nb::handle positional, nb::handle keywords, bool is_rehearsal) {
  ++traces_;
  const nb::object planned = self.attr("_plan")(
      positional, or_none(keywords), as_list(arguments.tensors), as_list(arguments.containers),
      as_list(arguments.identities), is_rehearsal);
  const nb::object program = planned.attr("program");
  if (program.is_none()) {
    ++entry.failures;
  } else if (!entry.program) {
    entry.program = nb::cast<std::shared_ptr<Program>>(program);
    entry.last_used = ++clock_;
    if (++plans_ > kMostPlans && !entries_.empty()) {
      const auto oldest = std::ranges::min_element(entries_, {}, [](const auto& each) {
        return std::pair(!each.second->program, each.second->last_used);
      });
      drop_plan(*std::shared_ptr(oldest->second));
    }
  }
  return nb::cast<bool>(planned.attr("has_run")) ? planned.attr("result") : nb::object();
}

nb::object Runner::run(nb::handle self, Entry& entry, Workspace& workspace) {
  const std::shared_ptr<Program> program = entry.program;  // another thread may drop it meanwhile
  if (workspace.bytes < program->arena_bytes()) {
    std::vector<std::shared_ptr<Program>> programs = {program};
    for (const auto& [key, each] : entries_) {
      if (each->program) programs.push_back(each->program);
    }
    for (const auto& each : programs) each->leave(workspace);
    workspace.grow(program->arena_bytes());
  }
  entry.last_used = ++clock_;
  nb::object result;
  switch (program->run(workspace, result)) {
    case Program::Outcome::Done: entry.deviations = std::max(entry.deviations - 1, 0); break;
    case Program::Outcome::Stale: forget_plans(); break;
    case Program::Outcome::Deviated:
      if (++entry.deviations < kMostDeviations) break;
      drop_plan(entry);
      if (++entry.failures == kMostFailures) self.attr("_note_deviation")();
  }
  return result;
}

nb::object Runner::call(nb::handle self, nb::handle positional, nb::handle keywords) {
  if (!watch_.is_unchanged()) forget_plans();
  const Lease lease(*this);
  Arguments& arguments = (*lease).arguments;
  arguments.read(positional, keywords);
  nb::object result;
  if (arguments.unsupported != nullptr) {
    self.attr("_note_unsupported")(nb::handle(arguments.unsupported));
  } else {
    const std::shared_ptr<Entry> entry = entry_for(arguments);
    ++entry->sightings;
    if (!entry->program && is_worth_planning(*entry))
      result = plan(self, *entry, arguments, positional, keywords, false);
    if (!result.is_valid() && entry->program) result = run(self, *entry, *lease);
  }
  return result.is_valid() ? result : self.attr("_eager")(positional, or_none(keywords));
}

void Runner::prepare(nb::handle self, nb::handle positional, nb::handle keywords) {
  Arguments arguments;
  arguments.read(positional, keywords);
  if (arguments.unsupported != nullptr) {
    self.attr("_note_unsupported")(nb::handle(arguments.unsupported));
  } else {
    plan(self, *entry_for(arguments), arguments, positional, keywords, true);
  }
}

}  // namespace willrun::python
