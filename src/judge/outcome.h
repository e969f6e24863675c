#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/verdict.h"

namespace willrun {

/// What some files of a build mean for one device.
struct Outcome {
  bool has_code = false;            // for the device's vendor
  std::vector<std::string> linked;  // that vendor's libraries, which it is or links; with repeats
  std::set<Vendor> other_code;
  std::set<Vendor> other_links;
  std::vector<std::string> unjudged;  // APIs that may serve any vendor; with repeats

  Verdict verdict = Verdict::Runs;  // of the code and links for the device's vendor
  std::vector<Finding> findings;
  Version least_level;  // of the driver
  std::optional<Version> toolkit;
  bool toolkit_covers_device = true;
  bool blames_driver = false;
  bool lacks_code = false;  // of one file: it fails for want of an image

  [[nodiscard]] bool uses_vendor() const { return has_code || !linked.empty(); }
  [[nodiscard]] bool uses_gpu() const {
    return uses_vendor() || !other_code.empty() || !other_links.empty() || !unjudged.empty();
  }

  /// Adds a part that has to work as well.
  void require(Outcome part);
  /// Adds the findings of a part that does not decide, as notes that start with `preface`.
  void mention(Outcome part, std::string_view preface);
};

}  // namespace willrun
