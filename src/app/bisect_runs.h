#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "host/command.h"
#include "route/bisection.h"

namespace willrun {

struct BisectRequest {
  std::vector<std::string> command;
  std::chrono::milliseconds limit = std::chrono::hours(1);  // for each run
  bool skips_on_timeout = false;
  size_t repeats = 1;  // a run passes only if this many do
  bool is_fresh = false;
  bool narrows = false;  // goes on below the graph
  std::string logs;      // empty: a folder for this command under the current one
  std::function<void(const std::string&)> tell;  // a line of progress
};

/// The user stopped the search. The message says how to go on.
class Interrupted : public Error {
 public:
  using Error::Error;
};

struct RunPlan {
  enum class Purpose : uint8_t { Search, Stage, Narrowing, Standalone };

  std::string rules;  // for PyTorch's variable
  std::string label;
  std::string trace;  // a name for the folder that it is traced into; empty for none
  Purpose purpose = Purpose::Search;
  Variables variables;
  std::map<std::string, std::string> files;  // written just before it runs
  std::vector<std::string> command;          // empty for the user's

  /// Runs with the same key give the same result.
  [[nodiscard]] std::string key() const {
    return purpose == Purpose::Search || purpose == Purpose::Stage ? rules : rules + " " + label;
  }
};

/// What follows `key=` on the last line that has it, in a file that a run has written.
std::string last_value(const std::string& path, const std::string& key);

/// Runs a command once for each set of rules, and keeps a record on disk from which a search that
/// was stopped goes on. It borrows the request.
class BisectRuns {
 public:
  struct Counts {
    size_t search = 0;
    size_t stage = 0;
    size_t narrowing = 0;
    size_t standalone = 0;
    size_t repeats = 0;
    size_t resumed = 0;
  };

  explicit BisectRuns(const BisectRequest& request);

  /// Throws Interrupted.
  Trial result_of(const RunPlan& plan);
  /// How the last run that was made ended: "exit status 1".
  [[nodiscard]] std::string last_ending() const;
  /// So that the same command starts a new search.
  void finish();

  [[nodiscard]] const std::vector<std::string>& command() const { return request_->command; }
  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] std::string log_path(size_t run) const;
  [[nodiscard]] size_t made() const { return made_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  struct Record {
    std::string key;
    host::CommandResult result;
  };

  void resume();
  void save(bool finished) const;
  Trial run_once(const RunPlan& plan);
  host::CommandResult execute(const RunPlan& plan);

  const BisectRequest* request_;
  std::string identity_;
  std::string folder_;
  std::vector<Record> records_;  // those from made_ onward are an earlier start's
  size_t made_ = 0;
  std::map<std::string, Trial> known_;
  Counts counts_;
};

}  // namespace willrun
