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
    {"it does not take dense CPU tensors", ""},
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
