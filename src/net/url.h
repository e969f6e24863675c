#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace willrun {

/// An http or https URL. Its target may hold a signature, so messages name only its server.
struct Url {
  bool is_secure = true;
  std::string host;    // in lower case; an IPv6 address keeps its brackets
  uint16_t port = 0;   // 0 for the scheme's own
  std::string target;  // the path and the query

  /// Throws Error, which does not quote `text`. A URL with a user's name in it is refused.
  static Url parse(std::string_view text);

  /// Where a Location header of this URL's response leads. Throws like `parse`.
  [[nodiscard]] Url resolve(std::string_view location) const;

  /// "host" or "host:port".
  [[nodiscard]] std::string server() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool has_origin_of(const Url& other) const;
  /// By its spelling alone; no name is looked up.
  [[nodiscard]] bool is_loopback() const;
};

/// As a value in a query or a form.
std::string percent_encoded(std::string_view text);

}  // namespace willrun
