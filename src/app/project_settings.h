#pragma once

#include <string>

#include "app/check.h"

namespace willrun {

/// Which [tool.willrun] a check takes.
struct SettingsChoice {
  std::string file;  // empty for the nearest, from the current folder upwards
  bool is_off = false;
  bool refuses_strict = false;
};

/// Fills in what the flags have left open, and notes that in `request.settings`. Throws Error for a
/// table that is wrong.
void apply_project_settings(const SettingsChoice& choice, const Catalog& catalog,
                            CheckRequest& request);

}  // namespace willrun
