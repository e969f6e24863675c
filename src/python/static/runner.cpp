// The plan cache. A call flattens its arguments into a key, finds a plan that was made for that
// key, checks the plan's guard on the model's Python state, and runs it. Without one it derives a
// plan from a trace that was made for other sizes. Failing that it traces the call, or runs the
// model eagerly if that is not worth it.
//
// Any call into Python can let another thread in, which may drop the very plan that is running. So
// entries and programs are held by shared pointers for as long as they are used.

#include "python/static/runner.h"

#include <algorithm>
#include <bit>
#include <set>
#include <string_view>

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/collections.h"

namespace willrun::python {
namespace {

// A trace costs some tens of eager calls, so shapes that never come again must not be planned.
constexpr int64_t kImmediateTraces = 8;
constexpr int64_t kCallsBeforePlanning = 3;
constexpr int64_t kCallsWhenFull = 32;
constexpr int64_t kCallsBetweenTraces = 32;  // so that no one request pays for many
constexpr int64_t kFewestCallsAfterFailing = 64;
constexpr int64_t kMostCallsAfterFailing = 4096;
constexpr int64_t kChangesBeforeWarning = 12;
constexpr size_t kMostPlans = 64;
constexpr size_t kMostGenerics = 32;
constexpr int kMostBarren = 8;
constexpr int64_t kMostRefunds = 24;
// Of more than kImmediateTraces plans. The second counts those that can be derived again.
constexpr int64_t kMostKeptBytes = int64_t{256} << 20;
constexpr int64_t kMostDerivableBytes = int64_t{32} << 20;
constexpr size_t kMostEntries = 1024;
constexpr int kMostFailures = 3;  // a model may fill a cache in its first call
constexpr size_t kMostBranches = 4;
constexpr int kMostMisses = 16;

/// glibc keeps freed memory that lies between live objects.
void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

nb::object or_none(nb::handle object) { return object ? nb::borrow(object) : nb::none(); }

}  // namespace

/// Borrows an idle workspace. Calls overlap when they come from several threads, or when a model
/// calls itself.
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
  // Freeing tensors can let another thread in, so the members are reset first.
  const auto entries = std::exchange(entries_, {});
  const auto last = std::exchange(last_entry_, nullptr);
  const auto generics = std::exchange(generics_, {});
  families_.clear();
  plans_ = 0;
}

void Runner::forget_stale_plans(nb::handle self) {
  forget_plans();
  if (++changes_ == kChangesBeforeWarning) self.attr("_note_changes")();
}

std::vector<Runner::GuardedProgram> Runner::all_programs() const {
  std::vector<GuardedProgram> programs;
  for (const auto& [key, entry] : entries_) append(programs, entry->programs);
  return programs;
}

int Runner::visit(const std::function<int(PyObject*)>& visitor) const {
  std::set<std::shared_ptr<Source>> sources(generics_.begin(), generics_.end());
  for (const GuardedProgram& each : all_programs()) sources.insert(each.source);
  for (const auto& each : sources) {
    if (const int status = each->guard.visit(visitor)) return status;
  }
  return 0;
}

std::shared_ptr<Runner::Entry> Runner::entry_for(const Arguments& arguments) {
  if (last_entry_ && arguments.key == last_key_) return last_entry_;
  if (entries_.size() >= kMostEntries) {
    std::erase_if(entries_, [](const auto& each) { return each.second->programs.empty(); });
    std::erase_if(families_, [](const auto& each) { return each.second.use_count() == 1; });
  }
  std::shared_ptr<Entry>& entry = entries_[arguments.key];
  if (!entry) {
    const std::span<const int64_t> structure = arguments.structure();
    std::shared_ptr<Family>& family = families_[{structure.begin(), structure.end()}];
    if (!family) family = std::make_shared<Family>();
    entry = std::make_shared<Entry>(Entry{family});
  }
  last_key_ = arguments.key;
  return last_entry_ = entry;
}

bool Runner::is_worth_planning(const Entry& entry) const {
  if (entry.programs.size() >= kMostBranches) return false;
  // Planning may have failed only because of another thread, so it is retried now and then.
  if (const int64_t calls = entry.unserved_calls; entry.failures >= kMostFailures) {
    return calls % kMostCallsAfterFailing == 0 ||
           (calls >= kFewestCallsAfterFailing && std::has_single_bit(static_cast<uint64_t>(calls)));
  }
  if (traces_ < kImmediateTraces + refunds_) return true;
  if (hits_ + misses_ < next_trace_) return false;
  // A model that keeps changing is traced ever more rarely, and so is one whose traces are barren.
  const int64_t patience = std::clamp<int64_t>(changes_ - 1, 1, kCallsWhenFull);
  const Family& family = *entry.family;
  return entry.unserved_calls >=
             (plans_ < kMostPlans ? kCallsBeforePlanning : kCallsWhenFull) * patience ||
         (family.barren < kMostBarren &&
          family.unserved_calls >= (kCallsBeforePlanning << (2 * family.barren)) * patience);
}

void Runner::drop_plans(Entry& entry) {
  const auto programs = std::exchange(entry.programs, {});
  plans_ -= std::min(plans_, programs.size());
  entry.tried.clear();
  entry.unserved_calls = 0;
  entry.misses = 0;
}

void Runner::note_served(Source& source) {
  Family& family = *source.family;
  if (family.misses > 0 && family.misses < kMostMisses) --family.misses;
  if (std::exchange(source.has_served, true)) return;
  family.barren = 0;
  // A trace that serves many shapes has paid for another, unless the model keeps changing.
  if (changes_ <= 1) refunds_ = std::min(refunds_ + 1, kMostRefunds);
}

void Runner::note_miss(nb::handle self, Entry& entry) {
  Family& family = *entry.family;
  ++entry.unserved_calls;
  ++family.unserved_calls;
  if (std::ranges::any_of(entry.programs, &GuardedProgram::is_derived) &&
      ++family.misses == kMostMisses) {
    family.barren = kMostBarren;
    const auto alive = generics_;  // until the list is whole again
    std::erase_if(generics_, [&](const auto& each) { return each->family == entry.family; });
    self.attr("_note_wrong_guesses")();
  }
  if (entry.programs.empty() || ++entry.misses < kMostMisses) return;
  std::vector<int64_t> tried = entry.tried;
  drop_plans(entry);
  entry.tried = std::move(tried);
  entry.failures = kMostFailures;
  entry.unserved_calls = 1;
  self.attr("_note_deviation")();
}

nb::object Runner::plan(nb::handle self, Entry& entry, const Arguments& arguments,
                        nb::handle positional, nb::handle keywords, bool is_dry_run) {
  const int64_t number = ++traces_;
  next_trace_ = hits_ + misses_ + kCallsBetweenTraces;
  Family& family = *entry.family;
  const bool is_generic = family.misses < kMostMisses;
  family.unserved_calls = 0;
  ++family.barren;
  const nb::object planned =
      self.attr("_plan")(positional, or_none(keywords), as_list(arguments.tensors),
                         as_list(arguments.containers), as_list(arguments.identities),
                         is_generic ? nb::cast(arguments.integers) : nb::none(), is_dry_run);
  if (planned.attr("program").is_none()) {
    ++entry.failures;
  } else {
    const auto program = nb::cast<std::shared_ptr<Program>>(planned.attr("program"));
    const auto source = std::make_shared<Source>(
        Source{nb::cast<Guard>(planned.attr("guard")), entry.family,
               nb::cast<std::shared_ptr<GenericProgram>>(planned.attr("generic")), number});
    constexpr int64_t kLargeTrace = int64_t{8} << 20;
    // Recording leaves small objects between large tensors, which keeps the heap from shrinking.
    if (program->arena_bytes() + program->kept_bytes() > kLargeTrace) release_free_memory();
    entry.programs.insert(entry.programs.begin(), {program, source});
    entry.tried.push_back(number);
    entry.unserved_calls = 0;
    entry.last_used = ++clock_;
    if (source->generic) generics_.insert(generics_.begin(), source);
    keep_within_limits(entry);
  }
  return nb::cast<bool>(planned.attr("has_run")) ? planned.attr("result") : nb::object();
}

bool Runner::derive(Entry& entry, const Arguments& arguments) {
  for (size_t i = 0; i < generics_.size() && entry.programs.size() < kMostBranches; ++i) {
    const std::shared_ptr<Source> source = generics_[i];
    if (source->family != entry.family || contains(entry.tried, source->number)) continue;
    const auto start = std::chrono::steady_clock::now();
    // Folding frozen weights costs as much as many calls, so it is kept for the first few shapes.
    auto program = source->generic->instantiate(arguments.numbers(), derived_ < kImmediateTraces);
    deriving_ += std::chrono::steady_clock::now() - start;
    entry.tried.push_back(source->number);
    if (!program) continue;
    ++derived_;
    if (const auto place = std::ranges::find(generics_, source); place != generics_.end())
      std::rotate(generics_.begin(), place, place + 1);
    entry.programs.push_back({std::move(program), source, true});
    keep_within_limits(entry);
    return true;
  }
  return false;
}

void Runner::keep_within_limits(const Entry& spared) {
  while (generics_.size() > kMostGenerics) {
    const std::shared_ptr<Source> alive = generics_.back();  // until the list is whole again
    generics_.pop_back();
  }
  for (;;) {
    int64_t bytes = 0;
    int64_t derivable_bytes = 0;
    plans_ = 0;
    // A plan that can be derived again goes first, and among those the one that was used least
    // lately.
    std::pair<bool, int64_t> lowest{true, clock_ + 1};
    std::shared_ptr<Entry> victim;
    for (const auto& [key, entry] : entries_) {
      for (const GuardedProgram& each : entry->programs) {
        const std::pair rank{!each.source->generic, entry->last_used};
        ++plans_;
        bytes += each.program->kept_bytes();
        derivable_bytes += rank.first ? 0 : each.program->kept_bytes();
        if (rank < lowest && entry.get() != &spared)
          std::tie(lowest, victim) = std::tie(rank, entry);
      }
    }
    const bool is_small = bytes <= kMostKeptBytes && derivable_bytes <= kMostDerivableBytes;
    if (!victim || (plans_ <= kMostPlans && (plans_ <= kImmediateTraces || is_small))) return;
    drop_plans(*victim);
  }
}

void Runner::resize_arena(Workspace& workspace, int64_t bytes) {
  for (const GuardedProgram& each : all_programs()) each.program->leave(workspace);
  workspace.resize(bytes);
}

void Runner::fit_arena(Workspace& workspace, Program& program) {
  constexpr int64_t kRecentCalls = 64;
  constexpr int64_t kWorthGivingBack = int64_t{4} << 20;
  const int64_t need = workspace.recent_need =
      std::max(workspace.recent_need, program.arena_bytes());
  bool is_too_large = false;
  if (++workspace.recent_calls == kRecentCalls) {
    is_too_large = workspace.bytes > std::max(4 * need, kWorthGivingBack);
    workspace.recent_calls = workspace.recent_need = 0;
  }
  if (workspace.bytes < program.arena_bytes() || is_too_large) {
    program.leave(workspace);  // another thread may have dropped it from the list
    // A cache that grows with each call would otherwise have the arena replaced in each.
    resize_arena(workspace, is_too_large ? need : std::max(need, workspace.bytes * 5 / 4));
  }
  if (is_too_large) release_free_memory();
}

Program::Outcome Runner::run(nb::handle self, Entry& entry, Workspace& workspace,
                             nb::object& result) {
  entry.last_used = ++clock_;
  // Another thread may change the list while one of them runs.
  for (size_t i = 0; i < entry.programs.size() || derive(entry, workspace.arguments); ++i) {
    if (i >= entry.programs.size()) break;
    const GuardedProgram guarded = entry.programs[i];
    if (!guarded.source->guard.accepts(workspace.arguments.tensors)) continue;
    Program::Outcome outcome = Program::Outcome::Stale;
    if (guarded.source->guard.is_unchanged()) {
      fit_arena(workspace, *guarded.program);
      outcome = guarded.program->run(workspace, result);
    }
    if (outcome == Program::Outcome::Deviated) continue;
    if (outcome == Program::Outcome::Stale) forget_stale_plans(self);
    if (i > 0 && i < entry.programs.size()) std::swap(entry.programs[0], entry.programs[i]);
    if (entry.misses > 0) --entry.misses;
    if (guarded.is_derived) note_served(*guarded.source);
    return outcome;
  }
  return Program::Outcome::Deviated;
}

nb::object Runner::call(nb::handle self, nb::handle positional, nb::handle keywords) {
  const Lease lease(*this);
  Arguments& arguments = (*lease).arguments;
  arguments.read(positional, keywords);
  nb::object result;
  Program::Outcome outcome = Program::Outcome::Raised;
  if (arguments.unsupported != nullptr) {
    self.attr("_note_unsupported")(nb::handle(arguments.unsupported));
  } else {
    outcome = run(self, *entry_for(arguments), *lease, result);
  }
  ++(result.is_valid() ? hits_ : misses_);
  if (outcome != Program::Outcome::Raised && !result.is_valid()) {
    const std::shared_ptr<Entry> entry = entry_for(arguments);  // a new one, if the model changed
    note_miss(self, *entry);
    if (is_worth_planning(*entry)) {
      result = plan(self, *entry, arguments, positional, keywords, false);
      if (!result.is_valid()) run(self, *entry, *lease, result);
    }
  }
  if (expects_training_ && python::call(TorchApi::get().is_grad_enabled, {}).ptr() == Py_True)
    self.attr("_note_training")();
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
