#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "cache/fields.h"
#include "fs/spool.h"

// Many small items, compressed together in blocks, so that each can be read without the rest.

namespace willrun {

struct BlockItem {
  static constexpr size_t kCodedSize = 12;

  uint32_t block = 0;
  uint32_t offset = 0;
  uint32_t size = 0;

  void encode(std::string& out) const;
  static BlockItem decode(FieldReader& fields);
};

struct PackedBlock {
  Extent packed;  // in the body
  uint32_t crc32 = 0;
  uint32_t size = 0;
};

class BlockWriter {
 public:
  BlockWriter();

  /// Items of one shelf share blocks, so it is for those that are read at the same time. Both throw
  /// LimitError once there is more than a BlockReader takes.
  BlockItem add(size_t shelf, std::string_view bytes);
  BlockItem add_alone(std::string_view bytes);
  /// Adds the table of blocks to `index`, and returns the body.
  std::shared_ptr<Spool> finish(std::string& index) &&;

 private:
  struct Shelf {
    uint32_t block = 0;
    std::string bytes;
  };

  uint32_t start_block();
  void pack(uint32_t block, std::string_view bytes);

  std::shared_ptr<Spool> body_;
  std::vector<PackedBlock> blocks_;
  std::vector<Shelf> shelves_;
  uint64_t total_ = 0;
};

/// Threads may share it.
class BlockReader {
 public:
  /// Takes the table from `index`, and throws Error if that is none. `saved_as` is the file that
  /// the body lies in, if it does.
  BlockReader(FieldReader& index, std::shared_ptr<const Spool> body, std::string saved_as);

  // Damage throws DamagedFacts.

  /// Its block then stays in memory for as long as this does.
  [[nodiscard]] std::string_view view(BlockItem item) const;
  /// For what is large, and is read once.
  [[nodiscard]] std::string copy(BlockItem item) const;
  [[noreturn]] void throw_damaged() const;

  [[nodiscard]] bool is_intact() const;

 private:
  [[nodiscard]] std::string unpack(const PackedBlock& block) const;
  void require_inside(BlockItem item) const;

  std::shared_ptr<const Spool> body_;
  std::string saved_as_;
  std::vector<PackedBlock> blocks_;
  mutable std::mutex mutex_;
  mutable std::vector<std::string> unpacked_;  // one for each block; empty until it is viewed
};

}  // namespace willrun
