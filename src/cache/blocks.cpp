// The table has a row for each block: where it lies in the body 8, its packed size 4, the CRC-32 of
// those bytes 4, and its own size 4. An item is its block 4, its offset there 4 and its size 4.

#include "cache/blocks.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "cache/facts_cache.h"
#include "io/inflate.h"
#include "io/zstd_block.h"

namespace willrun {
namespace {

constexpr uint64_t kLargestBlock = Source::kLargestRead;
constexpr uint64_t kMostBlockBytes = 1U << 30U;

}  // namespace

void BlockItem::encode(std::string& out) const {
  for (const uint32_t value : {block, offset, size}) put_integer(out, value, 4);
}

BlockItem BlockItem::decode(FieldReader& fields) {
  const auto next = [&] { return static_cast<uint32_t>(fields.integer(4)); };
  return {next(), next(), next()};
}

BlockWriter::BlockWriter() {
  constexpr size_t kSmallBody = 256U << 10U;  // which needs no temporary file
  body_ = std::make_shared<Spool>(kSmallBody, Spool::Checksums::On);
}

uint32_t BlockWriter::start_block() {
  blocks_.emplace_back();
  return static_cast<uint32_t>(blocks_.size() - 1);
}

void BlockWriter::pack(uint32_t block, std::string_view bytes) {
  total_ += bytes.size();
  if (bytes.size() > kLargestBlock || total_ > kMostBlockBytes) {
    throw LimitError(formatted("what is kept of it passes the limit of {} MiB, or {} MiB at once",
                               kMostBlockBytes >> 20U, kLargestBlock >> 20U));
  }
  MemorySource packed(pack_zstd(bytes));
  const Spool::Piece piece = body_->add(packed, {0, packed.size()});
  blocks_[block] = {{piece.at, packed.size()}, piece.crc32, static_cast<uint32_t>(bytes.size())};
}

BlockItem BlockWriter::add(size_t shelf, std::string_view bytes) {
  constexpr size_t kFullBlock = 32U << 10U;
  if (bytes.empty() || bytes.size() >= kFullBlock) return add_alone(bytes);
  shelves_.resize(std::max(shelves_.size(), shelf + 1));
  Shelf& open = shelves_[shelf];
  if (open.bytes.empty()) open.block = start_block();
  const BlockItem item{open.block, static_cast<uint32_t>(open.bytes.size()),
                       static_cast<uint32_t>(bytes.size())};
  open.bytes += bytes;
  if (open.bytes.size() >= kFullBlock) pack(open.block, std::exchange(open.bytes, {}));
  return item;
}

BlockItem BlockWriter::add_alone(std::string_view bytes) {
  if (bytes.empty()) return {};
  const uint32_t block = start_block();
  pack(block, bytes);
  return {block, 0, blocks_[block].size};
}

std::shared_ptr<Spool> BlockWriter::finish(std::string& index) && {
  for (const Shelf& open : shelves_) {
    if (!open.bytes.empty()) pack(open.block, open.bytes);
  }
  put_integer(index, blocks_.size(), 4);
  for (const PackedBlock& block : blocks_) {
    put_integer(index, block.packed.offset, 8);
    put_integer(index, block.packed.size, 4);
    put_integer(index, block.crc32, 4);
    put_integer(index, block.size, 4);
  }
  return std::move(body_);
}

BlockReader::BlockReader(FieldReader& index, std::shared_ptr<const Spool> body,
                         std::string saved_as)
    : body_(std::move(body)), saved_as_(std::move(saved_as)) {
  const uint64_t body_size = body_->size();
  uint64_t total = 0;
  uint64_t total_packed = 0;
  for (uint64_t left = index.integer(4); left > 0; --left) {
    const PackedBlock& block =
        blocks_.emplace_back(PackedBlock{{index.integer(8), index.integer(4)},
                                         static_cast<uint32_t>(index.integer(4)),
                                         static_cast<uint32_t>(index.integer(4))});
    total += block.size;
    total_packed += block.packed.size;
    if (!fits(block.packed.offset, block.packed.size, body_size) || total_packed > body_size ||
        block.size > kLargestBlock || block.packed.size > 2 * kLargestBlock ||
        total > kMostBlockBytes)
      throw Error("its table of blocks is damaged");
  }
  unpacked_.resize(blocks_.size());
}

void BlockReader::throw_damaged() const { throw DamagedFacts(saved_as_); }

std::string BlockReader::unpack(const PackedBlock& block) const try {
  std::string packed(block.packed.size, '\0');
  body_->read(block.packed.offset, packed);
  if (update_crc32(0, packed) != block.crc32) throw_damaged();
  return unpack_zstd(packed, block.size);
} catch (const Error&) {
  throw_damaged();
}

void BlockReader::require_inside(BlockItem item) const {
  if (item.block >= blocks_.size() || !fits(item.offset, item.size, blocks_[item.block].size))
    throw_damaged();
}

std::string_view BlockReader::view(BlockItem item) const {
  if (item.size == 0) return {};
  require_inside(item);
  const std::scoped_lock lock(mutex_);
  std::string& bytes = unpacked_[item.block];
  if (bytes.empty()) bytes = unpack(blocks_[item.block]);
  return std::string_view(bytes).substr(item.offset, item.size);
}

std::string BlockReader::copy(BlockItem item) const {
  if (item.size == 0) return {};
  require_inside(item);
  const PackedBlock& block = blocks_[item.block];
  return item.size == block.size ? unpack(block) : std::string(view(item));
}

bool BlockReader::is_intact() const try {
  for (const PackedBlock& block : blocks_) static_cast<void>(unpack(block));
  return true;
} catch (const DamagedFacts&) {
  return false;
}

}  // namespace willrun
