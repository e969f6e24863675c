#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "io/source.h"

namespace willrun {

namespace host {
class File;
}

/// Bytes that are put aside to be read again: the first `memory` of them in memory, and the rest
/// in a temporary file that has no name. Threads may share it.
class Spool {
 public:
  /// Where a run of a file's bytes was put.
  struct Piece {
    Extent extent;  // in the file
    uint64_t at = 0;
    uint32_t crc32 = 0;  // only with Checksums::On
  };

  enum class Checksums : uint8_t { Off, On };

  explicit Spool(size_t memory, Checksums checksums = Checksums::Off)
      : most_in_memory_(memory), checksums_(checksums) {}
  /// One that was saved in `file`. Nothing may be added to it.
  explicit Spool(std::shared_ptr<host::File> file) : overflow_(std::move(file)) {}

  [[nodiscard]] uint64_t size() const;

  /// Reads `extent` from front to back.
  Piece add(Source& source, Extent extent);
  void read(uint64_t at, std::span<char> out) const;

 private:
  size_t most_in_memory_ = 0;
  Checksums checksums_ = Checksums::Off;
  mutable std::mutex mutex_;
  std::string memory_;
  std::shared_ptr<host::File> overflow_;
};

/// A file of which `pieces` were spooled, in their order. Reading any other part throws Error.
std::unique_ptr<Source> open_spooled(std::shared_ptr<const Spool> spool, uint64_t size,
                                     std::vector<Spool::Piece> pieces,
                                     std::shared_ptr<ReadBudget> budget);

}  // namespace willrun
