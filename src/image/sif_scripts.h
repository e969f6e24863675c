#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/variables.h"

namespace willrun {

/// The variables of a shell that has run some scripts, as far as they can be known without running
/// anything. Whatever stands in a condition, a loop or a function is passed over, and so is an
/// assignment that needs a command's output.
class ShellScope {
 public:
  /// For one script, and for all the text that expanding variables adds.
  static constexpr size_t kMostBytes = 4U << 20U;

  explicit ShellScope(Variables exported);

  void run(std::string_view script);
  /// The words of one command, up to the first that cannot be known.
  [[nodiscard]] std::vector<std::string> words(std::string_view command);

  [[nodiscard]] std::string value(const std::string& name) const { return value_in(values_, name); }
  [[nodiscard]] Variables exported() const;

 private:
  /// One word of an `export` or `unset`, or with no verb an assignment.
  void apply(std::string_view verb, std::string_view word, bool is_known);

  Variables values_;
  std::set<std::string> exported_;
  std::set<std::string> unknown_;  // so that what is made from them is unknown too
  size_t expanded_bytes_ = 0;
};

}  // namespace willrun
