#include "net/http.h"

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "base/cancellation.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

bool is_redirect(int status) { return contains(std::array{301, 302, 303, 307, 308}, status); }

/// 501 and 505 say that the server can never do it.
bool may_pass(int status) {
  return status == 408 || status == 429 || (status / 100 == 5 && status != 501 && status != 505);
}

std::chrono::seconds asked_wait(const HttpResponse& response) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return response.head().retry_after(now).value_or(std::chrono::seconds(0));
}

}  // namespace

bool Backoff::wait(std::chrono::milliseconds least) {
  using std::chrono::milliseconds;
  using std::chrono::steady_clock;
  if (attempts_ == kMostAttempts) return false;
  // The random part keeps the downloads that failed together from returning together.
  const milliseconds usual = milliseconds(100) * (1 << attempts_++);
  const milliseconds spread = usual * (std::random_device()() % 256) / 1024;
  const auto end = steady_clock::now() + std::max(least, usual) + spread;
  while (steady_clock::now() < end) {
    throw_if_cancelled();
    std::this_thread::sleep_for(milliseconds(20));
  }
  return true;
}

HttpClient::HttpClient(const Variables& variables) : settings_(CurlSettings::from(variables)) {
  const std::string listed = lower(value_in(variables, "WILLRUN_PLAIN_HTTP"));
  for (std::string_view server : split(listed, ", ")) {
    consume_prefix(server, "http://");
    consume_suffix(server, "/");
    plain_servers_.emplace_back(server);
  }
}

bool HttpClient::allows_plain_http(const Url& url) const {
  return url.is_loopback() || contains(plain_servers_, url.host) ||
         contains(plain_servers_, formatted("{}:{}", url.host, url.port == 0 ? 80 : url.port));
}

HttpResponse HttpClient::send(const HttpRequest& request) const {
  Backoff backoff;
  while (true) {
    try {
      HttpResponse response = follow(request);
      if (!may_pass(response.status())) return response;
      const std::chrono::seconds asked = asked_wait(response);
      if (asked > kLongestRetryAfter || !backoff.wait(asked)) return response;
    } catch (const NetworkError& error) {
      if (error.cause() != NetworkError::Cause::Dropped || !backoff.wait()) throw;
    }
  }
}

HttpResponse HttpClient::follow(HttpRequest request) const {
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    const std::string server = request.url.server();
    if (!request.url.is_secure && !allows_plain_http(request.url)) {
      throw Error(formatted(
          "{0} would be reached without TLS; set WILLRUN_PLAIN_HTTP={0} to allow that", server));
    }
    HttpResponse response(settings_, request);
    const std::string location = response.head().header("location");
    if (!is_redirect(response.status()) || location.empty()) return response;

    Url next = with_error_context(formatted("cannot follow a redirect from {}", server),
                                  [&] { return request.url.resolve(location); });
    if (response.status() < 307) request.form.reset();
    if (!next.has_origin_of(request.url)) {
      if (request.form) throw Error(formatted("{} redirects a login to {}", server, next.server()));
      request.authorization.clear();
      request.netrc.clear();
    }
    request.url = std::move(next);
  }
  throw Error(formatted("{} redirects more than the limit of {} times", request.url.server(),
                        kMostRedirects));
}

std::string describe_status(const HttpResponse& response) {
  std::string text = formatted("{} answered {}", response.url().server(), response.status());
  if (const auto wait = asked_wait(response).count(); wait > 0)
    text += formatted(" and asks for a wait of {} s", wait);
  return text;
}

std::string read_whole(const std::function<HttpResponse()>& request, size_t limit) {
  Backoff backoff;
  while (true) {
    HttpResponse response = request();
    try {
      return response.read_all(limit);
    } catch (const NetworkError& error) {
      if (error.cause() != NetworkError::Cause::Dropped || !backoff.wait()) throw;
    }
  }
}

}  // namespace willrun
