// A file of either kind may hold several streams, one after another, as pbzip2 and `cat` make
// them. Anything else that follows a stream is ignored, as it is after gzip.

#include "io/xz_bzip2.h"

#include <algorithm>
#include <new>

#include <lzma.h>
#define BZ_NO_STDIO
#include <bzlib.h>

#include "base/format.h"

namespace willrun {
namespace {

class XzDecoder final : public Decoder {
 public:
  explicit XzDecoder(CompressedInput input) : input_(input) { start_stream(); }
  ~XzDecoder() override { lzma_end(&state_); }

  size_t read(std::span<char> out) override {
    state_.next_out = reinterpret_cast<uint8_t*>(out.data());
    state_.avail_out = out.size();
    while (state_.avail_out > 0 && !ended_) {
      const std::string_view bytes = input_.next();
      state_.next_in = reinterpret_cast<const uint8_t*>(bytes.data());
      state_.avail_in = bytes.size();
      const lzma_ret status = lzma_code(&state_, LZMA_RUN);
      input_.consume(bytes.size() - state_.avail_in);
      if (status == LZMA_STREAM_END) {
        skip_padding();
        ended_ = !input_.next(kXzMagic.size()).starts_with(kXzMagic);
        if (!ended_) start_stream();
      } else if (status != LZMA_OK) {
        fail(status);
      }
    }
    return out.size() - state_.avail_out;
  }

 private:
  // Twice that of xz -9, and the same as zstd's window.
  static constexpr uint64_t kLargestDictionary = 128U << 20U;

  void start_stream() {
    constexpr uint64_t kForItsState = 1U << 20U;
    if (lzma_stream_decoder(&state_, kLargestDictionary + kForItsState, 0) != LZMA_OK)
      throw std::bad_alloc();
  }

  void skip_padding() {
    for (std::string_view bytes = input_.next(); bytes.starts_with('\0'); bytes = input_.next())
      input_.consume(std::min(bytes.find_first_not_of('\0'), bytes.size()));
  }

  [[noreturn]] void fail(lzma_ret status) const {
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status == LZMA_BUF_ERROR) input_.throw_truncated();
    if (status == LZMA_MEMLIMIT_ERROR) {
      throw UnsupportedError(
          formatted("its xz dictionary passes the limit of {} MiB", kLargestDictionary >> 20U));
    }
    if (status == LZMA_OPTIONS_ERROR)
      throw UnsupportedError("it uses an xz filter that this build of willrun does not have");
    input_.throw_corrupt("xz");
  }

  CompressedInput input_;
  lzma_stream state_{};
  bool ended_ = false;
};

/// The format itself keeps its memory under 4 MB.
class Bzip2Decoder final : public Decoder {
 public:
  explicit Bzip2Decoder(CompressedInput input) : input_(input) { start_stream(); }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&state_); }

  size_t read(std::span<char> out) override {
    state_.next_out = out.data();
    state_.avail_out = static_cast<unsigned>(out.size());
    while (state_.avail_out > 0 && !ended_) {
      const std::string_view bytes = input_.next();
      // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): libbz2 only reads it
      state_.next_in = const_cast<char*>(bytes.data());
      state_.avail_in = static_cast<unsigned>(bytes.size());
      const unsigned room_before = state_.avail_out;
      const int status = BZ2_bzDecompress(&state_);
      input_.consume(bytes.size() - state_.avail_in);
      if (status == BZ_MEM_ERROR) throw std::bad_alloc();
      if (status == BZ_STREAM_END) {
        ended_ = !input_.next(kBzip2Magic.size()).starts_with(kBzip2Magic);
        if (!ended_) start_stream();
      } else if (status != BZ_OK) {
        input_.throw_corrupt("bzip2");
      } else if (bytes.empty() && state_.avail_out == room_before) {
        input_.throw_truncated();
      }
    }
    return out.size() - state_.avail_out;
  }

 private:
  void start_stream() {
    if (state_.state != nullptr) BZ2_bzDecompressEnd(&state_);
    if (BZ2_bzDecompressInit(&state_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  CompressedInput input_;
  bz_stream state_{};
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Decoder> make_xz_decoder(CompressedInput input) {
  return std::make_unique<XzDecoder>(input);
}

std::unique_ptr<Decoder> make_bzip2_decoder(CompressedInput input) {
  return std::make_unique<Bzip2Decoder>(input);
}

}  // namespace willrun
