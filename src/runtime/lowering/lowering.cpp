#include "runtime/lowering/lowering.h"

#include "base/collections.h"
#include "runtime/lowering/site.h"

namespace willrun::runtime {

std::vector<Step> lower(Graph& graph, size_t node, const PlanOptions& options) {
  if (options.kernels != nullptr) {
    try {
      Site site(graph, node, options);
      for (const auto family :
           {lower_moves, lower_elementwise, lower_products, lower_rows, lower_sliding}) {
        family(site);
        if (!site.steps().empty()) return site.steps();
      }
    } catch (const Unsuited&) {  // NOLINT(bugprone-empty-catch): ATen has every case
    }
  }
  Step call{{node}, graph.nodes[node].writes, graph.nodes[node].reads};
  append(call.writes, graph.nodes[node].results);
  return {std::move(call)};
}

}  // namespace willrun::runtime
