#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace willrun {

/// One way to authenticate that a server offers.
struct Challenge {
  std::string scheme;                             // in lower case
  std::map<std::string, std::string> parameters;  // by their names in lower case

  /// Empty where it is not given.
  [[nodiscard]] std::string parameter(const std::string& name) const;
};

/// Which part of a file a response holds.
struct ContentRange {
  uint64_t offset = 0;
  std::optional<uint64_t> total;  // the whole file's size
};

/// The status line and the headers of a response.
struct ResponseHead {
  int status = 0;
  /// By their names in lower case. The values of a repeated one are joined by commas.
  std::map<std::string, std::string> headers;

  /// Throws Error unless it starts with a status line.
  static ResponseHead parse(std::string_view text);

  /// Empty where it is not given.
  [[nodiscard]] std::string header(const std::string& name) const;
  [[nodiscard]] std::vector<Challenge> challenges() const;
  /// Of a 200 or a 206. There is none where a 206 does not say.
  [[nodiscard]] std::optional<ContentRange> range() const;
  /// How long the server asks us to wait. `now` serves where the response has no date.
  [[nodiscard]] std::optional<std::chrono::seconds> retry_after(std::chrono::sys_seconds now) const;
};

/// The value of an Authorization header.
std::string basic_authorization(std::string_view user, std::string_view password);

}  // namespace willrun
