#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/verdict.h"

// How the results of a check are grouped and named in text.

namespace willrun {

using Results = std::span<const Result>;

/// The runs of neighbours that `alike` joins.
template <typename Alike>
std::vector<Results> runs_of(Results results, Alike alike) {
  std::vector<Results> runs;
  while (!results.empty()) {
    size_t length = 1;
    while (length < results.size() && alike(results.front(), results[length])) ++length;
    runs.push_back(results.first(length));
    results = results.subspan(length);
  }
  return runs;
}

std::vector<Results> by_path(Results results);
std::vector<Results> by_machine(Results results);

/// Devices of one machine that are alike and get the same answer are shown once.
bool same_answer(const Result& a, const Result& b);
std::string describe_devices(Results alike, bool is_a_group);

/// The other vendor's iGPU fails too when the card does, which would only bury the reason.
bool is_beside_the_point(const Result& result, Results machine);
bool is_unremarkable(const Result& result);

/// A machine, or where its devices get different answers, those that get one of them.
struct ResultGroup {
  std::string name;
  Results alike;

  [[nodiscard]] const Result& result() const { return alike.front(); }
};

/// Rising indices into a list of places.
using PlaceSet = std::vector<size_t>;

/// The places of one path. Those beside the point are left out unless `with_all`.
std::vector<ResultGroup> places_of(Results path, bool with_all);

/// "all", "all but v100" or "t4,l4".
std::string label_for(const PlaceSet& set, const std::vector<ResultGroup>& places);

}  // namespace willrun
