#include "fs/spool.h"

#include <algorithm>

#include "base/format.h"
#include "host/files.h"
#include "io/inflate.h"

namespace willrun {
namespace {

class SpooledSource final : public Source {
 public:
  SpooledSource(std::shared_ptr<const Spool> spool, uint64_t size, std::vector<Spool::Piece> pieces,
                std::shared_ptr<ReadBudget> budget)
      : Source(std::move(budget)),
        spool_(std::move(spool)),
        size_(size),
        pieces_(std::move(pieces)) {}

  uint64_t size() override { return size_; }

  std::string_view fetch(uint64_t offset, size_t least, size_t useful) override {
    if (offset >= size_ || std::max(least, useful) == 0) return {};
    least = std::min<uint64_t>(least, size_ - offset);
    if (offset < buffered_.offset || !fits(offset - buffered_.offset, least, buffered_.size)) {
      const auto piece = std::ranges::upper_bound(
          pieces_, offset, {}, [](const Spool::Piece& each) { return each.extent.end(); });
      if (piece == pieces_.end() || offset < piece->extent.offset ||
          piece->extent.end() - offset < least)
        throw Error("this part of it was not kept when its archive was read; unpack that first");
      const size_t length =
          std::min<uint64_t>(std::max(least, useful), piece->extent.end() - offset);
      budget()->spend(length);
      if (buffer_.size() < length) buffer_.resize(length);
      buffered_ = {};
      spool_->read(piece->at + (offset - piece->extent.offset), {buffer_.data(), length});
      buffered_ = {offset, length};
    }
    return std::string_view(buffer_).substr(offset - buffered_.offset, buffered_.end() - offset);
  }

 private:
  std::shared_ptr<const Spool> spool_;
  uint64_t size_;
  std::vector<Spool::Piece> pieces_;
  std::string buffer_;
  Extent buffered_;
};

}  // namespace

Spool::Piece Spool::add(Source& source, Extent extent) {
  const std::scoped_lock lock(mutex_);
  Piece piece{extent, memory_.size() + (overflow_ ? overflow_->size() : 0)};
  // Growing by steps would hold two copies at once. A page costs nothing until it is written.
  if (memory_.empty()) memory_.reserve(most_in_memory_);
  for (uint64_t at = extent.offset; at < extent.end();) {
    std::string_view bytes = source.chunk({at, extent.end() - at});
    if (bytes.empty()) throw FormatError("truncated: the file ends early", at);
    at += bytes.size();
    if (checksums_ == Checksums::On) piece.crc32 = update_crc32(piece.crc32, bytes);
    const size_t room = std::min(bytes.size(), most_in_memory_ - memory_.size());
    memory_.append(bytes.substr(0, room));
    bytes.remove_prefix(room);
    if (bytes.empty()) continue;
    with_error_context(
        "a temporary file cannot be written in the folder that TMPDIR (on Windows, TEMP) names",
        [&] {
          if (!overflow_) overflow_ = std::make_shared<host::File>(host::File::Temporary{});
          overflow_->append(bytes);
        });
  }
  return piece;
}

uint64_t Spool::size() const {
  const std::scoped_lock lock(mutex_);
  return memory_.size() + (overflow_ ? overflow_->size() : 0);
}

void Spool::read(uint64_t at, std::span<char> out) const {
  const std::scoped_lock lock(mutex_);
  const size_t copied = at < memory_.size() ? memory_.copy(out.data(), out.size(), at) : 0;
  out = out.subspan(copied);
  if (!out.empty() && overflow_->read_at(at + copied - memory_.size(), out) < out.size())
    throw Error("a temporary file shrank while it was being read");
}

std::unique_ptr<Source> open_spooled(std::shared_ptr<const Spool> spool, uint64_t size,
                                     std::vector<Spool::Piece> pieces,
                                     std::shared_ptr<ReadBudget> budget) {
  return std::make_unique<SpooledSource>(std::move(spool), size, std::move(pieces),
                                         std::move(budget));
}

}  // namespace willrun
