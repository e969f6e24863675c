#pragma once

#include <functional>

#include "fs/file_tree.h"
#include "fs/spool.h"

namespace willrun {

struct ArchivedFile {
  std::string name;
  uint64_t size = 0;
  bool is_executable = false;
};

/// What to keep of the files of an archive that is too costly to read twice.
struct Retention {
  enum class Keep : uint8_t { Nothing, Whole, Summary };

  /// `front` is the file's first few bytes.
  std::function<Keep(const ArchivedFile& file, Bytes front)> choose;
  /// Both sources are the whole file, cheap to read in any order until this returns. The parts
  /// that are read through `kept` can be read from the tree later. It may be called on any thread.
  std::function<std::shared_ptr<const FileSummary>(const ArchivedFile& file, Source& whole,
                                                   Source& kept)>
      summarise;
  /// For all that is kept, and for the one file that is being summarised. What does not fit goes
  /// to a temporary file.
  size_t memory = 128U << 20U;
  size_t memory_for_a_file = 32U << 20U;

  struct Kept {
    std::vector<Spool::Piece> pieces;
    std::shared_ptr<const FileSummary> summary;
  };

  [[nodiscard]] Keep choose_for(const ArchivedFile& file, Source& content) const;
  /// Reads `content` only forward, and adds what is to be kept of it to `spool`.
  [[nodiscard]] Kept apply(const ArchivedFile& file, Source& content, Spool& spool) const;
};

}  // namespace willrun
