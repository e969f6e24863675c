#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/source.h"
#include "net/http.h"

namespace willrun {

/// A file on a server that may or may not serve ranges, of which the end is wanted first.
class RemoteFile {
 public:
  /// What the first request asks for. A file of twice this size is still taken whole.
  static constexpr uint64_t kFirstBytes = 128U << 10U;
  static constexpr uint64_t kLongestTail = 64U << 20U;

  /// Makes the first request. Throws Error if that is refused, or the file has another size than
  /// the `expected` one. It borrows the client. `on_read` is told of the bytes as they arrive.
  RemoteFile(const HttpClient& client, HttpRequest request, std::optional<uint64_t> expected,
             std::function<void(uint64_t)> on_read);

  [[nodiscard]] bool has_ranges() const { return has_ranges_; }
  /// There is one wherever there are ranges.
  [[nodiscard]] std::optional<uint64_t> size() const { return size_; }
  /// The server's name for this version of the file; it may be empty.
  [[nodiscard]] const std::string& etag() const { return etag_; }

  // With ranges. The sources borrow this.

  /// Keeps all from the earliest byte that is read to the end, and so suits a zip's directory.
  std::unique_ptr<Source> open_tail();
  /// Where what has been kept starts.
  [[nodiscard]] uint64_t tail_offset() const { return size_.value_or(0) - tail_.size(); }
  /// To be read from front to back, with one request for each of `runs`, and none for the tail.
  std::unique_ptr<Source> open_runs(std::vector<Extent> runs);

  /// Without ranges: hands the body to `use`, and does so again if the connection breaks. `use`
  /// reads it to its end.
  void read_body(const std::function<void(Source&)>& use);

 private:
  class Tail;

  [[nodiscard]] HttpResponse send(const std::vector<std::string>& headers) const;
  HttpResponse get(const std::vector<std::string>& headers);
  [[noreturn]] void throw_refusal(const HttpResponse& response) const;
  [[noreturn]] void throw_too_long(uint64_t limit) const;
  void expect_size(uint64_t size);
  std::unique_ptr<Source> open_ranges(std::vector<Extent> runs, std::string_view tail);
  void extend_tail(uint64_t offset);

  const HttpClient* client_;
  HttpRequest request_;
  std::function<void(uint64_t)> on_read_;
  std::optional<uint64_t> size_;
  bool has_ranges_ = false;
  std::string etag_;
  std::optional<HttpResponse> first_;  // until its body is wanted
  std::string tail_;
};

}  // namespace willrun
