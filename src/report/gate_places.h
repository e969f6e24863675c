#pragma once

#include <vector>

#include "model/reports.h"
#include "report/page.h"
#include "report/places.h"

// What a job's summary and its annotations have in common.

namespace willrun {

/// Others will read it, and in a browser.
inline constexpr TextStyle kGateStyle{.is_public = true, .width = 110};

inline constexpr std::string_view kSurveyIsNoGate =
    "The runner has no GPU, so this is a survey, which no verdict can fail. Name machines with "
    "--on, or in [tool.willrun].";

/// The places of one path. A fleet's group goes by all its members, and not by the first.
std::vector<ResultGroup> gate_places(Results path, const CheckReport& report);

}  // namespace willrun
