#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "host/piped_child.h"
#include "model/variables.h"
#include "net/headers.h"
#include "net/url.h"

namespace willrun {

struct HttpRequest {
  Url url;
  std::vector<std::string> headers;  // "Name: value"; none of them secret
  std::string authorization;         // the header's value, for this URL's origin alone
  std::string netrc;                 // a file of logins, also for this origin alone
  std::optional<std::string> form;   // makes it a POST, also for this origin alone
};

/// An exchange that did not get through. Its message holds no secret.
class NetworkError : public Error {
 public:
  enum class Cause : uint8_t { Unreachable, NoTls, Dropped, Stalled, Other };

  NetworkError(Cause cause, const std::string& text) : Error(text), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

struct CurlSettings {
  std::string program;
  Variables variables;  // from which curl takes its proxies and certificates
  std::chrono::milliseconds stall_limit{};

  /// Throws Error if there is no curl on PATH, or WILLRUN_NETWORK_TIMEOUT is not valid.
  static CurlSettings from(const Variables& variables);
};

/// One exchange with a server, made by one run of curl, which ends when this is destroyed.
class HttpResponse {
 public:
  /// A server that sends less than this within the stall limit has stalled.
  static constexpr size_t kLeastProgress = 1024;

  /// Waits for the head. This and each read throw NetworkError.
  HttpResponse(const CurlSettings& settings, const HttpRequest& request);

  [[nodiscard]] const Url& url() const { return url_; }
  [[nodiscard]] const ResponseHead& head() const { return head_; }
  [[nodiscard]] int status() const { return head_.status; }

  /// Reads more of the body into `out`, which is not empty. Returns 0 at its end.
  size_t read(std::span<char> out);
  /// The rest of the body. Throws Error if that is longer than `limit`.
  std::string read_all(size_t limit);

 private:
  void read_head();
  size_t receive(std::span<char> out);

  Url url_;
  std::chrono::milliseconds stall_limit_;
  std::unique_ptr<host::PipedChild> curl_;
  ResponseHead head_;
  std::string unread_;  // what came along with the head
  // Since the server last made progress:
  std::chrono::steady_clock::duration waited_{};
  size_t received_ = 0;
};

}  // namespace willrun
