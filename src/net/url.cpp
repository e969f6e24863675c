// The host decides who gets credentials and whether TLS is needed, so curl must see the same host
// as we do. Only plain spellings are accepted, and curl is given a URL that is written anew from
// the parts.

#include "net/url.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr size_t kLongestUrl = 32U << 10U;

bool is_host(std::string_view host) {
  if (consume_prefix(host, "[")) {
    return consume_suffix(host, "]") && host.find(':') != std::string_view::npos &&
           host.find_first_not_of("0123456789abcdef:.") == std::string_view::npos;
  }
  return !host.empty() && host.size() <= 255 && std::ranges::all_of(host, [](char c) {
    return is_letter(c) || is_digit(c) || c == '.' || c == '-' || c == '_';
  });
}

std::string escaped_byte(char c) { return formatted("%{:02X}", static_cast<uint8_t>(c)); }

/// Without a fragment. Servers do put spaces and UTF-8 in a Location.
std::string request_target(std::string_view text) {
  std::string target = text.starts_with('/') ? "" : "/";
  for (const char c : text.substr(0, text.find('#'))) {
    const auto byte = static_cast<uint8_t>(c);
    target += byte > ' ' && byte < 0x7f ? std::string(1, c) : escaped_byte(c);
  }
  if (target.size() > kLongestUrl)
    throw Error(formatted("the URL passes the limit of {} KiB", kLongestUrl >> 10U));
  return target;
}

}  // namespace

Url Url::parse(std::string_view text) {
  const size_t mark = text.find("://");
  const std::string scheme = lower(text.substr(0, mark));
  if (mark == std::string_view::npos || (scheme != "http" && scheme != "https"))
    throw Error("the URL starts with neither https:// nor http://");
  text.remove_prefix(mark + 3);
  const std::string_view server = text.substr(0, text.find_first_of("/?#"));
  if (server.find('@') != std::string_view::npos) throw Error("the URL holds a user's name");

  const size_t colon = server.ends_with(']') ? std::string_view::npos : server.rfind(':');
  Url url{.is_secure = scheme == "https",
          .host = lower(server.substr(0, colon)),
          .target = request_target(text.substr(server.size()))};
  if (!is_host(url.host)) throw Error("the host's name is not valid");
  if (colon != std::string_view::npos) {
    const uint64_t port = parse_number(server.substr(colon + 1)).value_or(0);
    if (port == 0 || port > UINT16_MAX) throw Error("the port is not a number from 1 to 65535");
    if (port != (url.is_secure ? 443U : 80U)) url.port = static_cast<uint16_t>(port);
  }
  return url;
}

Url Url::resolve(std::string_view location) const {
  const size_t mark = location.find_first_of(":/?#");
  if (mark != std::string_view::npos && location[mark] == ':') return parse(location);
  if (location.starts_with("//"))
    return parse(formatted("{}:{}", is_secure ? "https" : "http", location));

  // curl removes the "." and ".." of a path.
  std::string base = target.substr(0, target.find('?'));
  if (location.starts_with('/')) {
    base.clear();
  } else if (!location.starts_with('?')) {
    base.resize(base.rfind('/') + 1);
  }
  Url url = *this;
  url.target = request_target(base.append(location));
  return url;
}

std::string Url::server() const { return port == 0 ? host : formatted("{}:{}", host, port); }

std::string Url::text() const {
  return formatted("{}://{}{}", is_secure ? "https" : "http", server(), target);
}

bool Url::has_origin_of(const Url& other) const {
  return is_secure == other.is_secure && host == other.host && port == other.port;
}

bool Url::is_loopback() const {
  if (host == "localhost" || host == "[::1]") return true;
  const auto parts = split(host, ".", EmptyParts::Keep);
  return parts.size() == 4 && parts[0] == "127" &&
         std::ranges::all_of(parts, [](std::string_view part) {
           // With a leading zero it is octal, or else a name to be looked up.
           return parse_number(part).value_or(256) < 256 && (part == "0" || part[0] != '0');
         });
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool is_plain =
        is_letter(c) || is_digit(c) || c == '-' || c == '.' || c == '_' || c == '~';
    encoded += is_plain ? std::string(1, c) : escaped_byte(c);
  }
  return encoded;
}

}  // namespace willrun
