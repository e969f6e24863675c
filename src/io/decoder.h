#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "io/source.h"

namespace willrun {

enum class Codec : uint8_t {
  Deflate,  // raw, as in a zip
  Zlib,
  Gzip,       // any number of members
  Zstd,       // any number of frames
  ZstdFrame,  // one frame, whatever follows it
  ZstdFront,  // the same, of which so little is decoded that its window may be far larger
  Xz,         // any number of streams
  Bzip2,      // the same
};

inline constexpr std::string_view kXzMagic = "\3757zXZ";
inline constexpr std::string_view kBzip2Magic = "BZh";

/// The compressed bytes that a decoder has not used yet.
class CompressedInput {
 public:
  CompressedInput(Source& source, Extent extent) : source_(&source), left_(extent) {}

  [[nodiscard]] uint64_t size() const { return left_.size; }
  /// Fetched anew for each step, since other readers of the source invalidate the view.
  std::string_view next(size_t least = 1) {
    return source_->chunk(left_, least).substr(0, Source::kLargestRead);
  }
  void consume(size_t length) { left_ = {left_.offset + length, left_.size - length}; }

  [[noreturn]] void throw_truncated() const {
    throw FormatError("truncated: the compressed data ends early", left_.offset);
  }
  [[noreturn]] void throw_corrupt(const std::string& detail) const {
    throw FormatError("corrupt compressed data (" + detail + ")", left_.offset);
  }

 private:
  Source* source_;
  Extent left_;
};

/// Decompresses an extent of a source, which must outlive it, from front to back.
class Decoder {
 public:
  Decoder() = default;
  virtual ~Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  Decoder(Decoder&&) = delete;
  Decoder& operator=(Decoder&&) = delete;

  /// Fills `out`, or as much of it as is left, and returns the length.
  virtual size_t read(std::span<char> out) = 0;
};

std::unique_ptr<Decoder> make_decoder(Codec codec, Source& source, Extent compressed);

/// The first `most` bytes that `compressed` unpacks to.
std::string decode_front(Codec codec, Source& source, Extent compressed, size_t most);

/// The same for a raw LZ4 block.
std::string decode_lz4_front(Source& source, Extent compressed, size_t most);

/// The length of the zstd frame at `offset`, from its block headers alone.
uint64_t zstd_frame_size(Source& source, uint64_t offset);

}  // namespace willrun
