#include "app/bisect_runs.h"

#include "base/format.h"
#include "base/json_document.h"
#include "base/paths.h"
#include "base/shell.h"
#include "base/text.h"
#include "host/files.h"
#include "model/routing.h"

namespace willrun {
namespace {

using Ending = host::CommandResult::Ending;

constexpr int kSkipStatus = 125;  // as in git
constexpr int kStateFormat = 1;
constexpr size_t kLargestState = 64U << 20U;
constexpr const char* kDefaultFolder = ".willrun-bisect";

std::string digest(std::string_view text) {
  return formatted("{:016x}", std::hash<std::string_view>{}(text));
}

/// What must be the same for earlier results to hold, as far as that can be seen.
std::string identity_of(const BisectRequest& request) {
  constexpr size_t kScriptSize = 1U << 20U;
  std::string text = formatted("{} {} {}", host::real_path("."), command_line(request.command),
                               request.limit.count());
  for (const std::string& word : request.command) {
    if (word.ends_with(".py") || word.ends_with(".sh"))
      text += host::read_front(word, kScriptSize).value_or("");
  }
  for (const auto& [name, value] : host::environment()) {
    if (name.starts_with("TORCH") || name.starts_with("WILLRUN_") || name == "VIRTUAL_ENV")
      text += formatted("\n{}={}", name, value);
  }
  return digest(text);
}

template <typename Work>
void in_logs_folder(const std::string& path, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(formatted("{}: {}; name another folder with --logs", path, error.what()));
  }
}

}  // namespace

std::string last_value(const std::string& path, const std::string& key) {
  const std::string text = host::read_text(path);
  std::string value;
  for (std::string_view line : split(text, "\r\n")) {
    if (consume_prefix(line, key + "=")) value = line;
  }
  return value;
}

BisectRuns::BisectRuns(const BisectRequest& request)
    : request_(&request), identity_(identity_of(request)), folder_(request.logs) {
  if (folder_.empty()) {
    folder_ = join_path(kDefaultFolder, digest(command_line(request.command)).substr(0, 8));
    in_logs_folder(kDefaultFolder, [] {
      host::make_folder(kDefaultFolder);
      host::write_file(join_path(kDefaultFolder, ".gitignore"), "*\n");
    });
  }
  in_logs_folder(folder_, [this] { host::make_folder(folder_); });
  if (!request.is_fresh) resume();
  save(false);
  for (const std::string& name : host::names_in(folder_)) {
    std::string_view number = name;
    if (consume_prefix(number, "willrun-run-") && consume_suffix(number, ".log") &&
        parse_number(number) > records_.size())
      host::remove_file(join_path(folder_, name));
  }
}

void BisectRuns::resume() {
  const std::string path = join_path(folder_, "willrun-search.json");
  if (!host::exists(path)) return;
  try {
    const Json state =
        parse_document(host::read_file(path, kLargestState), "a search", kStateFormat);
    if (state.at("finished").get<bool>()) return;
    if (state.at("identity") != identity_) {
      request_->tell("starting again: the command, its script or its settings have changed");
      return;
    }
    for (const Json& run : state.at("runs")) {
      const uint64_t ending = as_count(run.at("ending"));
      if (ending > static_cast<uint64_t>(Ending::TimedOut))
        throw Error("a run has no known ending");
      records_.push_back(
          {run.at("rules").get<std::string>(),
           {static_cast<Ending>(ending), static_cast<int64_t>(as_count(run.at("code")))}});
    }
  } catch (const std::exception& error) {
    throw Error(formatted("{}: {}; --fresh starts again", path, error.what()));
  }
  if (!records_.empty())
    request_->tell(
        formatted("resuming after {}; --fresh starts again", counted(records_.size(), "run")));
}

void BisectRuns::save(bool finished) const {
  Json runs = Json::array();
  for (const Record& record : records_) {
    runs.push_back(
        {{"rules", record.key}, {"ending", record.result.ending}, {"code", record.result.code}});
  }
  const Json state = {{"format", kStateFormat},
                      {"identity", identity_},
                      {"finished", finished},
                      {"runs", std::move(runs)}};
  in_logs_folder(folder_, [&] {
    host::write_file(join_path(folder_, "willrun-search.json"),
                     state.dump(1, ' ', true, Json::error_handler_t::replace));
  });
}

void BisectRuns::finish() { save(true); }

std::string BisectRuns::log_path(size_t run) const {
  return join_path(folder_, formatted("willrun-run-{:02}.log", run));
}

std::string BisectRuns::last_ending() const {
  const host::CommandResult& result = records_.at(made_ - 1).result;
  if (result.ending == Ending::TimedOut)
    return formatted("no end within {:g} s",
                     std::chrono::duration<double>(request_->limit).count());
  return formatted("{} {}", result.ending == Ending::Exited ? "exit status" : "signal",
                   result.code);
}

host::CommandResult BisectRuns::execute(const RunPlan& plan) {
  Variables variables = host::environment();
  for (const auto& [name, value] : plan.variables) variables[name] = value;
  for (const auto& [path, text] : plan.files) host::write_file(path, text);
  if (!plan.rules.empty())
    variables[std::string(names_of(RuleKind::Backends).pytorch_variable)] = plan.rules;
  if (!plan.trace.empty()) {
    const std::string trace = host::real_path(join_path(folder_, plan.trace));
    for (const std::string& name : host::names_in(trace)) {
      if (name.ends_with(".log")) host::remove_file(join_path(trace, name));
    }
    variables["TORCH_TRACE"] = trace;
  }
  const auto result = host::run_command(plan.command.empty() ? request_->command : plan.command,
                                        variables, log_path(made_ + 1), request_->limit);
  if (result.ending == Ending::Interrupted)
    throw Interrupted(
        formatted("stopped after {}; the same command goes on from there", counted(made_, "run")));
  return result;
}

Trial BisectRuns::run_once(const RunPlan& plan) {
  const bool is_recorded = made_ < records_.size() && records_[made_].key == plan.key();
  const auto start = std::chrono::steady_clock::now();
  if (is_recorded) {
    ++counts_.resumed;
  } else {
    request_->tell(formatted("run {}: {}", made_ + 1, plan.label));
    records_.resize(made_);
    records_.push_back({plan.key(), execute(plan)});
    save(false);
  }
  const auto [ending, code] = records_[made_++].result;
  Trial trial = ending == Ending::Exited && code == 0 ? Trial::Passes : Trial::Fails;
  if (ending == Ending::TimedOut ? request_->skips_on_timeout
                                 : ending == Ending::Exited && code == kSkipStatus)
    trial = Trial::Skipped;
  if (!is_recorded) {
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    request_->tell(trial == Trial::Passes
                       ? formatted("  passes in {:.1f} s", taken.count())
                       : formatted("  {} in {:.1f} s, with {}",
                                   trial == Trial::Fails ? "fails" : "is skipped", taken.count(),
                                   last_ending()));
  }
  return trial;
}

Trial BisectRuns::result_of(const RunPlan& plan) {
  if (const auto found = known_.find(plan.key()); found != known_.end()) return found->second;
  switch (plan.purpose) {
    case RunPlan::Purpose::Search: ++counts_.search; break;
    case RunPlan::Purpose::Stage: ++counts_.stage; break;
    case RunPlan::Purpose::Narrowing: ++counts_.narrowing; break;
    case RunPlan::Purpose::Standalone: ++counts_.standalone; break;
  }
  Trial trial = run_once(plan);
  // The run that captures a graph is given eager's results, so its passing says nothing.
  const bool is_capturing = plan.purpose == RunPlan::Purpose::Standalone && plan.command.empty();
  for (size_t done = 1; !is_capturing && done < request_->repeats && trial == Trial::Passes;
       ++done) {
    ++counts_.repeats;
    trial = run_once(plan);
  }
  return known_[plan.key()] = trial;
}

}  // namespace willrun
