#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/reports.h"
#include "report/places.h"

namespace willrun {

/// A remark that GitHub shows on a run, and in a pull request beside the line.
struct Annotation {
  Severity severity = Severity::Error;
  std::string file;  // empty unless it is about a lock file or requirements
  size_t line = 0;   // 0: the whole file
  std::string title;
  std::string text;
};

/// What a verdict does to the gate: an error fails it, a warning leaves it open, and a note passes.
using GateWeight = std::function<Severity(Verdict)>;

/// One for each package of the path that keeps it from passing, or for the path as a whole.
std::vector<Annotation> annotate_results(Results path, const CheckReport& report,
                                         const GateWeight& weigh);
/// For what has no result: a path that cannot be read, a survey, and a need for a newer driver.
std::vector<Annotation> annotate_rest(const CheckReport& report, bool is_strict);

/// A line for each, as far as GitHub shows them.
std::string workflow_commands(const std::vector<Annotation>& annotations);

}  // namespace willrun
