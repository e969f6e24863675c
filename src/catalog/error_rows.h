#pragma once

#include "catalog/rows.h"
#include "catalog/table.h"

// The rows of the tables of errors in logs.

namespace willrun {

KnownError to_known_error(const Row& row);
ErrorCase to_error_case(const Row& row);

}  // namespace willrun
