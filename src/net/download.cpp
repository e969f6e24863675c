// The bytes go from curl's pipe straight into one buffer, of which readers get views. Only the few
// bytes that a reader has left over are moved, when the buffer is filled again.

#include "net/download.h"

#include <algorithm>
#include <exception>
#include <optional>
#include <utility>

#include "base/format.h"
#include "net/http.h"

namespace willrun {
namespace {

class Download final : public Source {
 public:
  Download(RequestFile request, uint64_t size, std::function<void(uint64_t)> on_read,
           DownloadPlan plan)
      : Source(std::make_shared<ReadBudget>(size)),
        request_(std::move(request)),
        size_(size),
        on_read_(std::move(on_read)),
        plan_(std::move(plan)) {}

  uint64_t size() override { return size_; }
  [[nodiscard]] uint64_t lookback() const override { return 0; }

  std::string_view fetch(uint64_t offset, size_t least, size_t /*useful*/) override {
    if (offset >= size_) return {};
    least = std::clamp<uint64_t>(least, 1, size_ - offset);
    if (offset < held_.offset || !fits(offset - held_.offset, least, held_.size)) {
      if (failure_) std::rethrow_exception(failure_);
      try {
        fill(offset, least);
      } catch (const Error&) {
        failure_ = std::current_exception();
        response_.reset();
        throw;
      }
    }
    return std::string_view(buffer_).substr(offset - held_.offset, held_.end() - offset);
  }

 private:
  static constexpr size_t kBufferSize = 1U << 20U;
  // Up to here, reading on is quicker than a new connection.
  static constexpr uint64_t kLongestSkip = 4U << 20U;
  // A connection that brings less counts as a failed attempt, so that none can go on for ever.
  static constexpr uint64_t kWorthwhileBytes = 64U << 10U;

  void fill(uint64_t offset, size_t least) {
    const bool overlaps = offset >= held_.offset && offset < held_.end();
    const size_t kept = overlaps ? held_.end() - offset : 0;
    if (overlaps)
      std::char_traits<char>::move(buffer_.data(), &buffer_[offset - held_.offset], kept);
    held_ = {offset, kept};
    const size_t room = std::min<uint64_t>(std::max(least, kBufferSize), size_ - offset);
    if (buffer_.size() < room) buffer_.resize(room);

    while (held_.size < least) {
      const std::span<char> out(&buffer_[held_.size], room - held_.size);
      if (held_.end() >= tail_offset()) {
        held_.size += plan_.tail.copy(out.data(), out.size(), held_.end() - tail_offset());
        continue;
      }
      const size_t length = receive(held_.end(), out);
      held_.size += length;
      if (on_read_) on_read_(length);
      if (position_ >= end_) response_.reset();
    }
  }

  [[nodiscard]] uint64_t tail_offset() const { return size_ - plan_.tail.size(); }

  /// Where a request that starts at `offset` should end.
  [[nodiscard]] uint64_t planned_end(uint64_t offset) const {
    if (plan_.runs.empty()) return tail_offset();
    const auto run = std::ranges::upper_bound(plan_.runs, offset, {}, &Extent::end);
    const bool is_planned = run != plan_.runs.end() && run->offset <= offset;
    return std::min(is_planned ? run->end() : offset + kWorthwhileBytes, tail_offset());
  }

  /// Some bytes from `offset`, over as many connections as that takes.
  size_t receive(uint64_t offset, std::span<char> out) {
    if (offset < position_ || offset >= end_ || offset - position_ > kLongestSkip)
      response_.reset();
    while (true) {
      HttpResponse& response = response_ ? *response_ : connect(offset);
      try {
        while (position_ < offset)
          advance(response, out.first(std::min<uint64_t>(out.size(), offset - position_)));
        const size_t length =
            advance(response, out.first(std::min<uint64_t>(out.size(), end_ - offset)));
        gained_ += length;
        return length;
      } catch (const NetworkError& error) {
        response_.reset();
        if (!may_resume(error.cause()))
          throw Error(formatted("after {} of {} bytes, {}", offset, size_, error.what()));
      }
    }
  }

  HttpResponse& connect(uint64_t offset) {
    std::vector<std::string> headers;
    end_ = planned_end(offset);
    if (end_ < size_) {
      headers.push_back(formatted("Range: bytes={}-{}", offset, end_ - 1));
    } else if (offset > 0) {
      headers.push_back(formatted("Range: bytes={}-", offset));
    }
    HttpResponse response = request_(headers);
    // A server that ignores the range starts again at 0, and what we have had is passed over.
    const std::optional<ContentRange> range = response.head().range();
    if (!range || range->offset > offset)
      throw Error(formatted("{} sent another range than was asked for", response.url().server()));
    if (const uint64_t total = range->total.value_or(size_); total != size_) {
      throw Error(formatted("{} has {} bytes for it, where {} are expected",
                            response.url().server(), total, size_));
    }
    position_ = range->offset;
    if (response.status() == 200) end_ = tail_offset();
    return response_.emplace(std::move(response));
  }

  size_t advance(HttpResponse& response, std::span<char> out) {
    const size_t length = response.read(out);
    if (length == 0) {
      throw NetworkError(NetworkError::Cause::Dropped,
                         formatted("{} ended the download early", response.url().server()));
    }
    budget()->spend(length);
    position_ += length;
    return length;
  }

  /// Waits first. A stall has cost its whole limit, so a second one in a row is the last.
  bool may_resume(NetworkError::Cause cause) {
    if (std::exchange(gained_, 0) >= kWorthwhileBytes) {
      backoff_ = {};
      has_stalled_ = false;
    }
    if (cause == NetworkError::Cause::Stalled) return !std::exchange(has_stalled_, true);
    return cause == NetworkError::Cause::Dropped && backoff_.wait();
  }

  RequestFile request_;
  uint64_t size_;
  std::function<void(uint64_t)> on_read_;
  DownloadPlan plan_;

  std::string buffer_;
  Extent held_;                 // what the buffer's front holds
  std::exception_ptr failure_;  // a reader that is only probing may have swallowed it

  std::optional<HttpResponse> response_;
  uint64_t position_ = 0;  // of the response's next byte
  uint64_t end_ = 0;       // of what is wanted of the response
  uint64_t gained_ = 0;    // new bytes since the last failure
  Backoff backoff_;
  bool has_stalled_ = false;
};

}  // namespace

std::unique_ptr<Source> open_download(RequestFile request, uint64_t size,
                                      std::function<void(uint64_t)> on_read, DownloadPlan plan) {
  return std::make_unique<Download>(std::move(request), size, std::move(on_read), std::move(plan));
}

}  // namespace willrun
