// A squashfs compresses each block by itself, so any one can be read without the others (Linux's
// Documentation/filesystems/squashfs.rst). There are two kinds:
//
// - A data block holds up to `block_size` bytes of one file. Its stored size is a word in the
//   file's inode. A fragment is a data block that the ends of several files share.
// - A metadata block holds up to 8 KiB of a table, and starts with its own 16-bit stored size. A
//   record may run on from one such block into the next.
//
// In both, one more bit of the size says that the block was stored as it is.

#include "fs/squashfs_volume.h"

#include <algorithm>
#include <bit>

#include "base/format.h"
#include "io/decoder.h"

namespace willrun {
namespace {

constexpr size_t kMetadataBlockSize = 8192;

enum class SquashfsCompressor : uint8_t { Gzip = 1, Lzma, Lzo, Xz, Lz4, Zstd };

void require_known_compressor(uint16_t number) {
  if (number == 0 || number > static_cast<uint16_t>(SquashfsCompressor::Zstd))
    throw Error(formatted("corrupt squashfs: there is no compressor {}", number));
  const auto compressor = static_cast<SquashfsCompressor>(number);
  if (compressor != SquashfsCompressor::Lzo && compressor != SquashfsCompressor::Lzma) return;
  throw UnsupportedError(formatted(
      "its squashfs is compressed with {}, and willrun reads only gzip, zstd, lz4 and xz; unpack "
      "it with unsquashfs",
      compressor == SquashfsCompressor::Lzo ? "lzo" : "lzma"));
}

SquashfsSuperblock read_superblock(Source& file, uint64_t offset) {
  constexpr uint32_t kSmallestBlock = 4U << 10U;
  constexpr uint32_t kLargestBlock = 1U << 20U;
  const Bytes bytes = file.read(offset, 96, "the squashfs superblock");
  if (!bytes.starts_with("hsqs")) throw FormatError("corrupt: there is no squashfs", offset);
  if (bytes.u16(28) != 4 || bytes.u16(30) != 0) {
    throw UnsupportedError(formatted("its squashfs has version {}.{}, and willrun reads only 4.0",
                                     bytes.u16(28), bytes.u16(30)));
  }
  const SquashfsSuperblock superblock{.block_size = bytes.u32(12),
                                      .fragment_count = bytes.u32(16),
                                      .compressor = bytes.u16(20),
                                      .root_inode = bytes.u64(32),
                                      .size = bytes.u64(40),
                                      .inode_table = bytes.u64(64),
                                      .folder_table = bytes.u64(72),
                                      .fragment_table = bytes.u64(80)};
  require_known_compressor(superblock.compressor);
  file.require({offset, superblock.size}, "the squashfs");
  if (!std::has_single_bit(superblock.block_size) || superblock.block_size < kSmallestBlock ||
      superblock.block_size > kLargestBlock || superblock.inode_table >= superblock.size ||
      superblock.folder_table > superblock.size) {
    throw FormatError("corrupt squashfs superblock", offset);
  }
  return superblock;
}

std::string decode_block(SquashfsCompressor compressor, Source& stored, size_t most) {
  const Extent all{0, stored.size()};
  switch (compressor) {
    case SquashfsCompressor::Xz: return decode_front(Codec::Xz, stored, all, most);
    case SquashfsCompressor::Zstd: return decode_front(Codec::ZstdFrame, stored, all, most);
    case SquashfsCompressor::Lz4: {
      std::string block = decode_lz4_front(stored, all, most);
      stored.budget()->spend(block.size());
      return block;
    }
    default: return decode_front(Codec::Zlib, stored, all, most);
  }
}

}  // namespace

SquashfsVolume::SharedBlock SquashfsVolume::Cache::find(Key key) {
  const std::scoped_lock lock(mutex_);
  const auto found = places_.find(key);
  if (found == places_.end()) return nullptr;
  blocks_.splice(blocks_.begin(), blocks_, found->second);
  return found->second->second;
}

SquashfsVolume::SharedBlock SquashfsVolume::Cache::add(Key key, Block block) {
  const auto cost = [](const SharedBlock& each) {
    constexpr size_t kBookkeeping = 256;
    return each->bytes.capacity() + kBookkeeping;
  };
  auto shared = std::make_shared<const Block>(std::move(block));
  const std::scoped_lock lock(mutex_);
  if (places_.contains(key)) return shared;  // another thread was quicker
  blocks_.emplace_front(key, shared);
  places_[key] = blocks_.begin();
  bytes_ += cost(shared);
  while (bytes_ > most_bytes_) {
    bytes_ -= cost(blocks_.back().second);
    places_.erase(blocks_.back().first);
    blocks_.pop_back();
  }
  return shared;
}

SquashfsVolume::SquashfsVolume(const Source& file, uint64_t offset)
    : file_(file.clone()), start_(offset) {
  if (!file_) throw UnsupportedError("a squashfs cannot be read as a stream; save it to a file");
  superblock_ = read_superblock(*file_, offset);
}

std::string SquashfsVolume::read_stored(Extent extent) const {
  if (!fits(extent.offset, extent.size, superblock_.size))
    throw Error("corrupt squashfs: a block lies outside it");
  const std::scoped_lock lock(file_mutex_);
  return std::string(file_->read(start_ + extent.offset, extent.size, "a squashfs block").text());
}

SquashfsVolume::Block SquashfsVolume::unpack(Extent extent, bool is_compressed, size_t most) const {
  const auto corrupt = [&] {
    return FormatError("corrupt squashfs block", start_ + extent.offset);
  };
  if (extent.size > most) throw corrupt();
  Block block{read_stored(extent), extent.end()};
  if (is_compressed) {
    MemorySource stored(std::move(block.bytes), budget());
    try {
      // One byte more shows a block that runs on, and brings the decoder to its checksum.
      block.bytes =
          decode_block(static_cast<SquashfsCompressor>(superblock_.compressor), stored, most + 1);
    } catch (const FormatError&) {
      throw corrupt();  // its own offset counts from the block
    }
  }
  if (block.bytes.empty() || block.bytes.size() > most) throw corrupt();
  return block;
}

SquashfsVolume::SharedBlock SquashfsVolume::metadata_block(uint64_t offset) const {
  constexpr unsigned kStoredAsItIs = 0x8000;
  if (SharedBlock cached = metadata_.find({offset, 0})) return cached;
  const std::string header = read_stored({offset, 2});
  const unsigned word = Bytes(header).u16(0);
  return metadata_.add({offset, 0}, unpack({offset + 2, word % kStoredAsItIs}, word < kStoredAsItIs,
                                           kMetadataBlockSize));
}

std::string SquashfsVolume::read_metadata(SquashfsCursor& cursor, size_t size) const {
  budget()->spend(size);
  std::string bytes;
  while (bytes.size() < size) {
    const SharedBlock block = metadata_block(cursor.block);
    if (cursor.offset >= block->bytes.size())
      throw FormatError("corrupt squashfs: a record lies outside its block", start_ + cursor.block);
    const std::string_view part =
        std::string_view(block->bytes).substr(cursor.offset, size - bytes.size());
    bytes += part;
    cursor.offset += part.size();
    if (cursor.offset == block->bytes.size()) cursor = {block->next, 0};
  }
  return bytes;
}

SquashfsVolume::SharedBlock SquashfsVolume::data_block(uint64_t offset, uint32_t word) const {
  if (SharedBlock cached = data_.find({offset, word})) return cached;
  return data_.add({offset, word}, unpack({offset, stored_size(word)}, (word & kNotCompressed) == 0,
                                          superblock_.block_size));
}

// The table is a list of the offsets of metadata blocks, whose records are an offset and a word.
SquashfsVolume::SharedBlock SquashfsVolume::fragment(uint32_t index) const {
  constexpr size_t kRecordSize = 16;
  constexpr size_t kInABlock = kMetadataBlockSize / kRecordSize;
  if (index >= superblock_.fragment_count || superblock_.fragment_table > superblock_.size)
    throw Error("corrupt squashfs: a file names a fragment that is not there");
  const std::string place = read_stored({superblock_.fragment_table + (index / kInABlock * 8), 8});
  SquashfsCursor cursor{Bytes(place).u64(0), index % kInABlock * kRecordSize};
  const std::string record = read_metadata(cursor, kRecordSize);
  return data_block(Bytes(record).u64(0), Bytes(record).u32(8));
}

}  // namespace willrun
