#pragma once

#include "model/environment.h"
#include "report/page.h"
#include "report/places.h"

namespace willrun {

/// The places' names, then their verdicts under `title`, and then a row for each package.
CellGrid verdict_grid(const std::string& title, const std::vector<ResultGroup>& places,
                      bool with_all);

/// The verdicts of a Python environment: a row for each package and a column for each place.
void write_package_table(Page& page, const PythonInstall& install,
                         const std::vector<ResultGroup>& places);

}  // namespace willrun
