#include "base/collections.h"
#include "base/text.h"
#include "report/findings_text.h"
#include "report/text.h"

namespace willrun {

void write_compile_readiness(Page& page, const std::vector<CompileReadiness>& devices) {
  if (devices.empty()) return;
  std::vector<std::string> ready;
  std::vector<std::string> blocked;
  std::vector<Finding> obstacles;
  for (const CompileReadiness& each : devices) {
    (each.obstacles.empty() ? ready : blocked).push_back(each.device);
    append(obstacles, each.obstacles);
  }
  std::vector<std::string> states;
  if (!ready.empty()) states.push_back("has what it needs for " + list_in_words(ready));
  if (!blocked.empty()) states.push_back("cannot use Inductor for " + list_in_words(blocked, "or"));
  page.gap();
  page.line({{"torch.compile", Ink::Bold}, {join(states, "; ")}});
  drop_repeats(obstacles);
  for (const Finding& obstacle : obstacles) write_findings(page, {}, {obstacle});
}

}  // namespace willrun
