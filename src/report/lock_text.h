#pragma once

#include "model/reports.h"
#include "report/page.h"

namespace willrun {

/// A line for each lock, on what it is judged for.
void write_locks(Page& page, const CheckReport& report);

/// With --since: what has got worse, or that nothing has.
void write_regressions(Page& page, const CheckReport& report, std::span<const Result> results);

}  // namespace willrun
