// curl knows the system's proxies and certificates, so it makes each exchange. Its command line is
// always the same, since any user can read that. The URL and the headers go to its stdin as a
// configuration file, and it writes the response's head and then the body to stdout.
//
// It follows no redirect and repeats nothing by itself. What it says on stderr may quote a URL or a
// proxy's password, so failures are described from its exit status.

#include "net/curl.h"

#include <algorithm>
#include <array>

#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr size_t kLargestHead = 256U << 10U;

std::string curl_option(std::string_view name, std::string_view value) {
  std::string line = formatted("{} = \"", name);
  for (const char c : value) {
    // A line break would start another header or another option.
    if (static_cast<uint8_t>(c) < ' ' || c == '\x7f')
      throw Error("a token or another part of the request holds a control character");
    if (c == '"' || c == '\\') line += '\\';
    line += c;
  }
  return line + "\"\n";
}

std::string curl_configuration(const CurlSettings& settings, const HttpRequest& request) {
  std::string text = "silent\nshow-error\ngloboff\nno-buffer\nsuppress-connect-headers\n";
  text += curl_option("dump-header", "-");
  text += curl_option("user-agent", "willrun");
  text += curl_option("url", request.url.text());
  // We notice a stall first. These end a curl that outlives us because we were killed.
  const std::string seconds =
      std::to_string(std::chrono::ceil<std::chrono::seconds>(settings.stall_limit).count() + 1);
  text += curl_option("connect-timeout", seconds) + curl_option("speed-time", seconds);
  if (request.url.is_loopback()) text += curl_option("noproxy", "*");
  for (const std::string& header : request.headers) text += curl_option("header", header);
  if (!request.authorization.empty())
    text += curl_option("header", "Authorization: " + request.authorization);
  if (!request.netrc.empty()) text += "netrc-optional\n" + curl_option("netrc-file", request.netrc);
  if (request.form) text += curl_option("data-raw", *request.form);
  return text;
}

[[noreturn]] void throw_stalled(const Url& url, std::chrono::milliseconds limit) {
  throw NetworkError(NetworkError::Cause::Stalled,
                     formatted("{} stalled for {} s; WILLRUN_NETWORK_TIMEOUT sets this limit",
                               url.server(), std::chrono::duration<double>(limit).count()));
}

/// What the TLS library said, from "curl: (60) SSL certificate problem: ...". It knows no URL.
std::string tls_reason(std::string_view errors) {
  const std::string_view line = value_of(errors, "curl", ':');
  const size_t start = line.find(") ");
  if (start == std::string_view::npos) return {};
  return formatted(" ({})", printable(line.substr(start + 2, 200)));
}

/// The numbers are those of the EXIT CODES in curl's manual.
[[noreturn]] void throw_curl_failure(const host::PipedChild& curl, const Url& url) {
  using enum NetworkError::Cause;
  const std::string server = url.server();
  // A proxy's failures have the same numbers as a server's, and only curl's words tell them apart.
  if (curl.errors().find("CONNECT") != std::string::npos)
    throw NetworkError(Other, formatted("the proxy refuses to connect to {}", server));
  switch (curl.status()) {
    case 2:
    case 4:
    case 26: throw NetworkError(Other, "curl refused its options; version 7.54 or later is needed");
    case 1:
    case 8: throw NetworkError(Other, formatted("curl cannot understand what {} answers", server));
    case 5:
    case 97: throw NetworkError(Other, formatted("the proxy for {} cannot be used", server));
    case 6: throw NetworkError(Other, formatted("cannot find the host {}", url.host));
    case 7:
      throw NetworkError(Unreachable,
                         formatted("cannot connect to {}{}", server,
                                   url.is_loopback() ? "" : ", or to its proxy if it has one"));
    case 35:
      throw NetworkError(
          NoTls, formatted("cannot set up TLS with {}{}", server, tls_reason(curl.errors())));
    case 51:
    case 60:
    case 77:
      throw NetworkError(Other, formatted("cannot verify the certificate of {}{}; CURL_CA_BUNDLE "
                                          "can name a file of certificates to trust",
                                          server, tls_reason(curl.errors())));
    case 16:
    case 18:
    case 28:
    case 52:
    case 55:
    case 56:
    case 92: throw NetworkError(Dropped, formatted("the connection to {} was dropped", server));
    default:
      throw NetworkError(
          Other, formatted("curl ended with status {} on a request to {}", curl.status(), server));
  }
}

/// The length of the head that `text` starts with, with its empty line.
std::optional<size_t> head_length(std::string_view text) {
  for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    std::string_view rest = text.substr(at + 1);
    if (consume_prefix(rest, "\r\n") || consume_prefix(rest, "\n"))
      return text.size() - rest.size();
  }
  return std::nullopt;
}

}  // namespace

CurlSettings CurlSettings::from(const Variables& variables) {
  const auto program = host::find_program("curl", variables);
  if (!program)
    throw Error("willrun downloads with curl, which is not on PATH; install the package curl");
  CurlSettings settings{*program, variables, std::chrono::seconds(30)};
  const std::string name = "WILLRUN_NETWORK_TIMEOUT";
  if (const std::string limit = value_in(variables, name); !limit.empty())
    settings.stall_limit = with_error_context(name, [&] { return parse_seconds(limit); });
  return settings;
}

HttpResponse::HttpResponse(const CurlSettings& settings, const HttpRequest& request)
    : url_(request.url),
      stall_limit_(settings.stall_limit),
      // -q leaves out the user's .curlrc, which could follow redirects or send the output
      // elsewhere.
      curl_(std::make_unique<host::PipedChild>(
          settings.program, std::vector<std::string>{"-q", "--config", "-"}, settings.variables,
          curl_configuration(settings, request))) {
  read_head();
}

void HttpResponse::read_head() {
  std::array<char, 16384> block{};
  size_t total = 0;
  while (head_.status < 200) {  // a 1xx only announces the real one
    if (const auto length = head_length(unread_)) {
      head_ = with_error_context(url_.server(),
                                 [&] { return ResponseHead::parse(unread_.substr(0, *length)); });
      unread_.erase(0, *length);
      continue;
    }
    if (total > kLargestHead) {
      throw Error(formatted("the headers from {} pass the limit of {} KiB", url_.server(),
                            kLargestHead >> 10U));
    }
    const size_t length = receive(block);
    if (length == 0) {
      throw NetworkError(NetworkError::Cause::Dropped,
                         formatted("the connection to {} was dropped", url_.server()));
    }
    unread_.append(block.data(), length);
    total += length;
  }
}

size_t HttpResponse::read(std::span<char> out) {
  if (unread_.empty()) return receive(out);
  const size_t length = unread_.copy(out.data(), out.size());
  unread_.erase(0, length);
  return length;
}

std::string HttpResponse::read_all(size_t limit) {
  const auto check = [&](uint64_t size) {
    if (size <= limit) return;
    const bool is_large = limit >= 1U << 20U;
    throw Error(formatted("the answer from {} passes the limit of {} {}", url_.server(),
                          limit >> (is_large ? 20U : 10U), is_large ? "MiB" : "KiB"));
  };
  check(parse_number(head_.header("content-length")).value_or(0));
  std::string body;
  std::array<char, 16384> block{};
  while (const size_t length = read(block)) {
    body.append(block.data(), length);
    check(body.size());
  }
  return body;
}

// Only the time spent waiting counts, so a slow reader is not taken for a slow server.
size_t HttpResponse::receive(std::span<char> out) {
  const auto start = std::chrono::steady_clock::now();
  const std::optional<size_t> length = curl_->read(out, start + stall_limit_ - waited_);
  if (!length) throw_stalled(url_, stall_limit_);
  if (*length == 0 && curl_->status() != 0) throw_curl_failure(*curl_, url_);
  waited_ += std::chrono::steady_clock::now() - start;
  received_ += *length;
  if (received_ >= kLeastProgress) {
    waited_ = {};
    received_ = 0;
  }
  return *length;
}

}  // namespace willrun
