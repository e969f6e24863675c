#include "io/decoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <utility>

#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "io/inflate.h"
#include "io/xz_bzip2.h"

namespace willrun {
namespace {

/// Clang gives a bundle a window as large as the bundle. It is allocated whole, so it must be one
/// that the compressed bytes could fill.
int largest_window_log(Codec codec, uint64_t compressed_size) {
  constexpr int kUsual = 27;
  constexpr int kLargest = 31;
  constexpr int kRatioLog = 12;
  if (codec != Codec::ZstdFront) return kUsual;
  return std::clamp(64 - std::countl_zero(compressed_size) + kRatioLog, kUsual, kLargest);
}

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder(Codec codec, CompressedInput input)
      : codec_(codec), input_(input), context_(std::move(spare_context())) {
    if (!context_) context_.reset(ZSTD_createDCtx());
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           largest_window_log(codec, input.size()));
  }
  ~ZstdDecoder() override {
    constexpr size_t kLargestSpare = 4U << 20U;
    if (ZSTD_sizeof_DCtx(context_.get()) <= kLargestSpare) spare_context() = std::move(context_);
  }

  size_t read(std::span<char> out) override {
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    while (output.pos < output.size && !ended_) {
      const std::string_view bytes = input_.next();
      ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
      const size_t written_before = output.pos;
      const size_t status = ZSTD_decompressStream(context_.get(), &output, &input);
      if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        throw UnsupportedError("it requires too much memory: its zstd window passes the limit");
      if (ZSTD_isError(status) != 0) input_.throw_corrupt(ZSTD_getErrorName(status));
      input_.consume(input.pos);
      if (status == 0) {
        ended_ = codec_ != Codec::Zstd || input_.next().empty();
      } else if (bytes.empty() && output.pos == written_before) {
        input_.throw_truncated();
      }
    }
    return output.pos;
  }

 private:
  struct FreeContext {
    void operator()(ZSTD_DCtx* context) const { ZSTD_freeDCtx(context); }
  };
  using Context = std::unique_ptr<ZSTD_DCtx, FreeContext>;

  // A library holds thousands of small frames, and making a context costs more than one of them.
  static Context& spare_context() {
    thread_local Context context;
    return context;
  }

  Codec codec_;
  CompressedInput input_;
  Context context_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(Codec codec, Source& source, Extent compressed) {
  const CompressedInput input(source, compressed);
  if (codec == Codec::Zstd || codec == Codec::ZstdFrame || codec == Codec::ZstdFront) {
    return std::make_unique<ZstdDecoder>(codec, input);
  }
  if (codec == Codec::Xz) return make_xz_decoder(input);
  if (codec == Codec::Bzip2) return make_bzip2_decoder(input);
  return make_inflater(codec, input);
}

std::string decode_front(Codec codec, Source& source, Extent compressed, size_t most) {
  std::string front(most, '\0');
  front.resize(make_decoder(codec, source, compressed)->read(front));
  source.budget()->spend(front.size());
  return front;
}

std::string decode_lz4_front(Source& source, Extent compressed, size_t most) {
  const int room = static_cast<int>(most);
  const uint64_t enough = std::min(compressed.size, static_cast<uint64_t>(LZ4_compressBound(room)));
  const std::string_view bytes = source.read(compressed.offset, enough, "an LZ4 block").text();
  std::string front(most, '\0');
  const int length = LZ4_decompress_safe_partial(bytes.data(), front.data(),
                                                 static_cast<int>(bytes.size()), room, room);
  if (length < 0) throw FormatError("corrupt compressed data (LZ4)", compressed.offset);
  front.resize(static_cast<size_t>(length));
  return front;
}

// RFC 8878, section 3.1.1. zstd's own call for this needs the whole frame in memory.
uint64_t zstd_frame_size(Source& source, uint64_t offset) {
  constexpr std::array<unsigned, 4> kDictionaryIdSize = {0, 1, 2, 4};
  constexpr std::array<unsigned, 4> kContentSizeSize = {0, 2, 4, 8};
  constexpr unsigned kRunLengthBlock = 1;
  const unsigned descriptor = source.read(offset, 5, "a zstd frame").u8(4);
  const bool single_segment = (descriptor & 0x20U) != 0;
  const unsigned content_size = kContentSizeSize.at(descriptor >> 6U);
  uint64_t end = offset + 5 + kDictionaryIdSize.at(descriptor & 3U) +
                 (single_segment ? std::max(content_size, 1U) : content_size + 1);
  for (bool last = false; !last;) {
    const uint64_t header = source.read(end, 3, "a zstd block").integer(0, 3);
    last = (header & 1U) != 0;
    end += 3 + (((header >> 1U) & 3U) == kRunLengthBlock ? 1 : header >> 3U);
  }
  const bool has_checksum = (descriptor & 4U) != 0;
  return end + (has_checksum ? 4 : 0) - offset;
}

}  // namespace willrun
