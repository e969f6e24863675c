#pragma once

#include <string>
#include <string_view>

#include "host/capture.h"

namespace willrun::host {

/// Sorts a child's output into its records and what the library printed.
class Transcript {
 public:
  /// Returns whether the probe has finished.
  bool add(std::string_view output);

  Record library;
  Capture records;

 private:
  void take_line();

  std::string line_;
  bool done_ = false;
};

}  // namespace willrun::host
