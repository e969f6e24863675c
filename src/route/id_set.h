#pragma once

#include <string>
#include <vector>

#include "model/routing.h"

namespace willrun {

/// Graph ids as ranges, so that their size costs nothing.
class IdSet {
 public:
  IdSet() = default;
  /// In any order; they may overlap.
  explicit IdSet(std::vector<IdRange> ranges);
  static IdSet of(const std::vector<uint64_t>& ids);
  static IdSet all() { return IdSet({{0, kLastGraphId}}); }

  /// Ascending, with a gap between each two.
  [[nodiscard]] const std::vector<IdRange>& ranges() const { return ranges_; }
  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] bool contains(uint64_t id) const;
  [[nodiscard]] IdSet complement() const;
  [[nodiscard]] IdSet without(const IdSet& other) const;
  /// As a filter that PyTorch reads too: "3,5-9,>=12".
  [[nodiscard]] std::string text() const;

 private:
  std::vector<IdRange> ranges_;
};

}  // namespace willrun
