#include "app/pick.h"

#include "model/node.h"
#include "query/pick.h"

namespace willrun {

PickReport pick(CheckRequest request, const Catalog& catalog, const Progress& progress) {
  request.are_candidates = true;
  Checker checker(request, catalog, false);
  // A cluster whose GPU nodes are all alike is as good as one.
  const std::vector<MachineGroup>& groups = checker.report().groups;
  if (groups.size() != 1 || (groups[0].size() > 1 && !is_node(checker.machines()[groups[0][0]])))
    throw Error("pick chooses for one machine, and --on names several");
  for (const std::string& path : request.paths) checker.add_path(path, progress);
  CheckReport checked = std::move(checker).finish();

  std::vector<Candidate> candidates;
  for (Result& result : checked.results) {
    if (candidates.empty() || candidates.back().path != result.path)
      candidates.push_back({result.path});
    candidates.back().results.push_back(std::move(result));
  }
  PickReport report =
      rank_candidates(std::move(candidates), checked.machines[checked.groups[0][0]]);
  report.errors = std::move(checked.errors);
  return report;
}

}  // namespace willrun
