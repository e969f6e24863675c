// Some servers refuse HEAD, and some refuse a range that counts from the end. So only GET is used,
// with ranges that count from the front. Where the size is known, the first request is for the
// file's end. Otherwise it is for the front, whose answer gives the size, and all of a small file.

#include "net/remote_file.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "io/forward_source.h"
#include "net/download.h"
#include "net/logins.h"

namespace willrun {

class RemoteFile::Tail final : public Source {
 public:
  Tail(RemoteFile& file, uint64_t size)
      : Source(std::make_shared<ReadBudget>(size)), file_(&file), size_(size) {}

  uint64_t size() override { return size_; }

  std::string_view fetch(uint64_t offset, size_t /*least*/, size_t /*useful*/) override {
    if (offset >= size_) return {};
    if (offset < file_->tail_offset()) file_->extend_tail(offset);
    return std::string_view(file_->tail_).substr(offset - file_->tail_offset());
  }

 private:
  RemoteFile* file_;
  uint64_t size_;
};

RemoteFile::RemoteFile(const HttpClient& client, HttpRequest request,
                       std::optional<uint64_t> expected, std::function<void(uint64_t)> on_read)
    : client_(&client),
      request_(std::move(request)),
      on_read_(std::move(on_read)),
      size_(expected) {
  Extent asked{0, size_ ? 2 * kFirstBytes : kFirstBytes};
  if (size_ && *size_ > asked.size) asked = {*size_ - kFirstBytes, kFirstBytes};
  HttpResponse response = send({formatted("Range: bytes={}-{}", asked.offset, asked.end() - 1)});
  std::optional<ContentRange> range = response.head().range();
  has_ranges_ = response.status() == 206 && range && range->total && range->offset == asked.offset;
  if (!has_ranges_ && contains(std::array{206, 400, 405, 416, 501}, response.status())) {
    response = send({});
    range = response.head().range();
  }
  if (!has_ranges_ && response.status() != 200) throw_refusal(response);
  if (range && range->total) expect_size(*range->total);
  etag_ = response.head().header("etag");

  if (has_ranges_ && size_ > asked.end()) return;
  first_ = std::move(response);
  if (has_ranges_) extend_tail(asked.offset);
}

HttpResponse RemoteFile::send(const std::vector<std::string>& headers) const {
  HttpRequest request = request_;
  request.headers = headers;
  try {
    return client_->send(request);
  } catch (const NetworkError& error) {
    if (error.cause() != NetworkError::Cause::Stalled) throw;
  }
  return client_->send(request);  // among hundreds of requests, one may get lost
}

// Each request starts at the first URL, since one that it redirects to may expire.
HttpResponse RemoteFile::get(const std::vector<std::string>& headers) {
  if (first_) {
    HttpResponse response = std::move(*first_);
    first_.reset();
    return response;
  }
  HttpResponse response = send(headers);
  if (response.status() != 200 && (response.status() != 206 || headers.empty()))
    throw_refusal(response);
  return response;
}

void RemoteFile::throw_refusal(const HttpResponse& response) const {
  const std::string status = describe_status(response);
  if (!response.url().has_origin_of(request_.url)) {
    throw Error(formatted("{} redirects to a server that does not serve it ({})",
                          request_.url.server(), status));
  }
  if (response.status() == 401 || response.status() == 403)
    throw Error(formatted("{}; {}", status, advice_on_denial(request_)));
  throw Error(status);
}

void RemoteFile::throw_too_long(uint64_t limit) const {
  if (!size_) throw Error(formatted("it passes the limit of {} GiB", limit >> 30U));
  throw Error(formatted("{} has over {} bytes for it, where {} are expected", request_.url.server(),
                        limit, *size_));
}

void RemoteFile::expect_size(uint64_t size) {
  if (const uint64_t expected = size_.value_or(size); size != expected) {
    throw Error(formatted("{} has {} bytes for it, where {} are expected", request_.url.server(),
                          size, expected));
  }
  size_ = size;
}

std::unique_ptr<Source> RemoteFile::open_ranges(std::vector<Extent> runs, std::string_view tail) {
  return open_download([this](const std::vector<std::string>& headers) { return get(headers); },
                       size_.value_or(0), on_read_, {std::move(runs), tail});
}

std::unique_ptr<Source> RemoteFile::open_runs(std::vector<Extent> runs) {
  return open_ranges(std::move(runs), tail_);
}

std::unique_ptr<Source> RemoteFile::open_tail() {
  return std::make_unique<Tail>(*this, size_.value_or(0));
}

void RemoteFile::extend_tail(uint64_t offset) {
  const uint64_t size = size_.value_or(0);
  if (size - offset > kLongestTail)
    throw LimitError(formatted("its directory passes the limit of {} MiB", kLongestTail >> 20U));
  // What lies just before is wanted next: a wheel's metadata, and between them its RECORD, which is
  // about half as long as its directory.
  if (!first_) offset = size - std::min(size, std::max((size - offset) / 2 * 3, kFirstBytes));
  const Extent missing{offset, tail_offset() - offset};
  const auto download = open_ranges({missing}, {});
  std::string longer;
  longer.reserve(size - offset);
  while (longer.size() < missing.size)
    longer += download->chunk({offset + longer.size(), missing.size - longer.size()});
  longer += tail_;
  tail_ = std::move(longer);
}

void RemoteFile::read_body(const std::function<void(Source&)>& use) {
  constexpr uint64_t kLargestOfUnknownSize = uint64_t{16} << 30U;
  constexpr uint64_t kLargestExcess = 16U << 20U;  // which is read only to name the real size
  const uint64_t limit = size_ ? std::max(*size_, *size_ + kLargestExcess) : kLargestOfUnknownSize;
  Backoff backoff;
  bool has_stalled = false;
  while (true) {
    HttpResponse response = get({});
    uint64_t received = 0;
    const auto read = [&](std::span<char> out) {
      const size_t length = response.read(out);
      received += length;
      if (received > limit) throw_too_long(limit);
      if (on_read_) on_read_(length);
      return length;
    };
    try {
      ForwardSource body(blocks_of(read), std::make_shared<ReadBudget>(limit));
      use(body);
      // Without a Content-Length, a dropped connection looks like the end.
      if (received < size_.value_or(0) && backoff.wait()) continue;
      expect_size(received);
      return;
    } catch (const NetworkError& error) {
      const bool is_stall = error.cause() == NetworkError::Cause::Stalled;
      if (is_stall ? std::exchange(has_stalled, true)
                   : error.cause() != NetworkError::Cause::Dropped || !backoff.wait()) {
        throw Error(formatted("after {} bytes, {}; the server has no ranges to resume with",
                              received, error.what()));
      }
    }
  }
}

}  // namespace willrun
