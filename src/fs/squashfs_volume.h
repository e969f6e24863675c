#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "io/source.h"

// The blocks of a squashfs, below its inodes and folders. Offsets count from its superblock.

namespace willrun {

struct SquashfsSuperblock {
  uint32_t block_size = 0;
  uint32_t fragment_count = 0;
  uint16_t compressor = 0;
  uint64_t root_inode = 0;
  uint64_t size = 0;
  uint64_t inode_table = 0;
  uint64_t folder_table = 0;
  uint64_t fragment_table = 0;
};

/// A place in the metadata: the offset of a block, and one in what that block unpacks to.
struct SquashfsCursor {
  uint64_t block = 0;
  size_t offset = 0;
};

/// Threads may share it.
class SquashfsVolume {
 public:
  struct Block {
    std::string bytes;
    uint64_t next = 0;  // the offset of what follows it
  };
  using SharedBlock = std::shared_ptr<const Block>;

  SquashfsVolume(const Source& file, uint64_t offset);

  [[nodiscard]] const SquashfsSuperblock& superblock() const { return superblock_; }
  [[nodiscard]] const std::shared_ptr<ReadBudget>& budget() const { return file_->budget(); }

  /// The next `size` bytes of metadata, past which it moves the cursor.
  std::string read_metadata(SquashfsCursor& cursor, size_t size) const;
  /// `word` is the block's entry in an inode or in the fragment table.
  [[nodiscard]] SharedBlock data_block(uint64_t offset, uint32_t word) const;
  [[nodiscard]] SharedBlock fragment(uint32_t index) const;

  static uint32_t stored_size(uint32_t word) { return word & (kNotCompressed - 1); }

 private:
  static constexpr uint32_t kNotCompressed = 1U << 24U;

  /// Drops the blocks that were used longest ago.
  class Cache {
   public:
    using Key = std::pair<uint64_t, uint32_t>;

    explicit Cache(size_t most_bytes) : most_bytes_(most_bytes) {}
    SharedBlock find(Key key);
    SharedBlock add(Key key, Block block);

   private:
    using Blocks = std::list<std::pair<Key, SharedBlock>>;

    size_t most_bytes_;
    size_t bytes_ = 0;
    std::mutex mutex_;
    Blocks blocks_;  // the latest comes first
    std::map<Key, Blocks::iterator> places_;
  };

  [[nodiscard]] SharedBlock metadata_block(uint64_t offset) const;
  [[nodiscard]] std::string read_stored(Extent extent) const;
  [[nodiscard]] Block unpack(Extent extent, bool is_compressed, size_t most) const;

  std::unique_ptr<Source> file_;
  mutable std::mutex file_mutex_;
  uint64_t start_;
  SquashfsSuperblock superblock_;
  mutable Cache metadata_{8U << 20U};
  mutable Cache data_{48U << 20U};
};

}  // namespace willrun
