#include "ops/blocked.h"

#include <array>

#include "base/collections.h"
#include "base/text.h"

namespace willrun::ops {
namespace {

struct Blocked {
  std::string_view reason;
  std::string_view names;
};

// tests/graphs/test_wrappers.py shows each reason for each name.
constexpr auto kBlocked = std::to_array<Blocked>({
    {"it takes only sparse tensors",
     "sspaddmm.out coalesce indices values crow_indices col_indices ccol_indices row_indices"},
    {"it gives a nested tensor", "_nested_view_from_buffer"},
    {"it is wrong in an out of the reduced shape", "binary_cross_entropy.out"},
    {"it adds to what its out holds", "_compute_linear_combination.out"},
});

}  // namespace

std::string_view why_blocked(std::string_view name) {
  const Blocked* row = find_first(kBlocked, [&](const Blocked& each) {
    return each.names.find(name) != std::string_view::npos &&
           contains(split(each.names, " "), name);
  });
  return row != nullptr ? row->reason : "";
}

}  // namespace willrun::ops
