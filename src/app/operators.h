#pragma once

#include <string>
#include <vector>

#include "model/operators.h"

namespace willrun {

struct OperatorRequest {
  std::vector<std::string> names;  // none: every group with an out variant, and every view
  std::string yaml;                // empty: the active environment's
  OperatorPolicy policy = OperatorPolicy::Willrun;
  std::string generate_into;  // a folder for the wrappers; empty for none
};

/// Throws Error where the table cannot be read. Unknown names are in the report.
OperatorReport list_operators(const OperatorRequest& request);

}  // namespace willrun
