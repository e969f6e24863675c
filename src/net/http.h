#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "model/variables.h"
#include "net/curl.h"

namespace willrun {

/// The pauses between the attempts at one thing. Each is about twice as long as the one before.
class Backoff {
 public:
  static constexpr int kMostAttempts = 5;

  /// Waits for at least `least`. Returns false at once where no attempt is left.
  bool wait(std::chrono::milliseconds least = {});

 private:
  int attempts_ = 1;
};

/// Requests over HTTP. Threads may share it.
class HttpClient {
 public:
  static constexpr int kMostRedirects = 10;
  static constexpr std::chrono::seconds kLongestRetryAfter{60};

  /// Throws Error if there is no curl, or a variable's value is not valid.
  explicit HttpClient(const Variables& variables);

  /// Follows redirects, and tries again after a 429, a 5xx or a dropped connection. Returns the
  /// last response, whatever its status. Throws Error where there is none.
  [[nodiscard]] HttpResponse send(const HttpRequest& request) const;

  /// For loopback, and for the servers in WILLRUN_PLAIN_HTTP.
  [[nodiscard]] bool allows_plain_http(const Url& url) const;

 private:
  [[nodiscard]] HttpResponse follow(HttpRequest request) const;

  CurlSettings settings_;
  std::vector<std::string> plain_servers_;
};

/// "host answered 503", and how long it asks us to wait if it says.
std::string describe_status(const HttpResponse& response);

/// The body, of at most `limit` bytes, of the response that `request` gives. It is asked for again
/// if the connection drops.
std::string read_whole(const std::function<HttpResponse()>& request, size_t limit);

}  // namespace willrun
