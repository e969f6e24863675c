// The headers of RFC 9110 that a download needs. The hard one is WWW-Authenticate, whose commas
// part both the challenges and each one's parameters, and may also stand inside quotes:
//
//   Basic realm="a, b", Bearer realm="https://host/token",scope="repository:x:pull,push"
//
// A word that no "=" follows starts the next challenge.

#include "net/headers.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view front = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(front.size());
  return front;
}

void skip_any(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

std::string take_parameter_value(std::string_view& text) {
  if (!consume_prefix(text, "\"")) return std::string(take_until(text, ", \t"));
  std::string value;
  while (!text.empty() && !consume_prefix(text, "\"")) {
    if (text.size() > 1) consume_prefix(text, "\\");
    value += text.front();
    text.remove_prefix(1);
  }
  return value;
}

/// "Sun, 06 Nov 1994 08:49:37 GMT".
std::optional<std::chrono::sys_seconds> parse_http_date(std::string_view text) {
  namespace chrono = std::chrono;
  static constexpr auto kMonths = std::to_array<std::string_view>(
      {"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"});
  const auto words = split(text, " ,:");
  if (words.size() != 8 || words[7] != "GMT") return std::nullopt;
  bool is_valid = true;
  const auto number = [&](size_t index, uint64_t most) {
    const uint64_t value = parse_number(words[index]).value_or(most + 1);
    is_valid = is_valid && value <= most;
    return static_cast<int>(std::min(value, most));
  };
  const auto month = static_cast<int>(std::ranges::find(kMonths, words[2]) - kMonths.begin()) + 1;
  const chrono::year_month_day day = chrono::year(number(3, 9999)) / month / number(1, 31);
  const chrono::seconds time = chrono::hours(number(4, 23)) + chrono::minutes(number(5, 59)) +
                               chrono::seconds(number(6, 60));
  if (!is_valid || !day.ok()) return std::nullopt;
  return chrono::sys_days(day) + time;
}

}  // namespace

std::string Challenge::parameter(const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? std::string() : found->second;
}

ResponseHead ResponseHead::parse(std::string_view text) {
  const auto words = split(take_until(text, "\r\n"), " ");
  const uint64_t status =
      words.size() > 1 && words[0].starts_with("HTTP/") ? parse_number(words[1]).value_or(0) : 0;
  if (status < 100 || status > 999) throw Error("the answer is not HTTP");

  ResponseHead head{.status = static_cast<int>(status)};
  std::string* last = nullptr;
  for (const std::string_view line : split(text, "\r\n")) {
    const size_t colon = line.find(':');
    if (line.front() == ' ' || line.front() == '\t') {  // a folded line
      if (last != nullptr) last->append(" ").append(trim(line));
    } else if (colon != std::string_view::npos) {
      last = &head.headers[lower(trim(line.substr(0, colon)))];
      last->append(last->empty() ? "" : ", ").append(trim(line.substr(colon + 1)));
    }
  }
  return head;
}

std::string ResponseHead::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string() : found->second;
}

std::vector<Challenge> ResponseHead::challenges() const {
  const std::string value = header("www-authenticate");
  std::string_view text = value;
  std::vector<Challenge> found;
  for (skip_any(text, ", \t"); !text.empty(); skip_any(text, ", \t")) {
    std::string word = lower(take_until(text, "=, \t"));
    skip_any(text, " \t");
    if (!consume_prefix(text, "=")) {
      found.push_back({.scheme = std::move(word)});
      continue;
    }
    skip_any(text, " \t");
    std::string parameter = take_parameter_value(text);
    if (!found.empty()) found.back().parameters.emplace(std::move(word), std::move(parameter));
  }
  return found;
}

std::optional<ContentRange> ResponseHead::range() const {
  if (status != 206) return ContentRange{.total = parse_number(header("content-length"))};
  const std::string value = header("content-range");
  const auto words = split(value, " -/");  // bytes FIRST-LAST/TOTAL
  if (words.size() != 4 || lower(words[0]) != "bytes") return std::nullopt;
  const auto offset = parse_number(words[1]);
  if (!offset) return std::nullopt;
  return ContentRange{.offset = *offset, .total = parse_number(words[3])};
}

std::optional<std::chrono::seconds> ResponseHead::retry_after(std::chrono::sys_seconds now) const {
  using std::chrono::seconds;
  const std::string value = header("retry-after");
  if (const auto count = parse_number(value))
    return seconds(static_cast<int64_t>(std::min<uint64_t>(*count, INT32_MAX)));
  const auto then = parse_http_date(value);
  if (!then) return std::nullopt;
  return std::max(*then - parse_http_date(header("date")).value_or(now), seconds(0));
}

std::string basic_authorization(std::string_view user, std::string_view password) {
  constexpr std::string_view kBase64 =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string plain = formatted("{}:{}", user, password);
  std::string value = "Basic ";
  for (size_t at = 0; at < plain.size(); at += 3) {
    const size_t length = std::min<size_t>(plain.size() - at, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < length; ++i)
      bits |= uint32_t{static_cast<uint8_t>(plain[at + i])} << (16 - (8 * i));
    for (size_t i = 0; i < 4; ++i)
      value += i <= length ? kBase64[(bits >> (18 - (6 * i))) & 63U] : '=';
  }
  return value;
}

}  // namespace willrun
