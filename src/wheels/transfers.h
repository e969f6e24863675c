#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/content_reader.h"

namespace willrun {

/// How far the reading of one wheel has got. Threads may share it.
struct Transfer {
  std::atomic<uint64_t> size = 0;  // 0 until it is known
  std::atomic<uint64_t> read = 0;
  std::atomic<bool> is_finished = false;
};

/// Wheels that are read together, with one figure for their progress.
class Transfers {
 public:
  static constexpr size_t kMostAtOnce = 4;

  /// `name` is what `progress` is told that they are.
  Transfers(size_t count, std::string name, Progress progress);

  Transfer& operator[](size_t index) { return transfers_[index]; }

  /// Calls `job` for each that is not finished, the largest first. The first exception cancels the
  /// other jobs, and is thrown again here. They are cancelled together with the caller, too.
  void run(const std::function<void(size_t index)>& job);

 private:
  void report() const;

  std::vector<Transfer> transfers_;
  std::string name_;
  Progress progress_;
};

}  // namespace willrun
