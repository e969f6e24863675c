#include "base/text.h"

#include <algorithm>
#include <bitset>
#include <charconv>
#include <memory>
#include <numeric>

#include "base/error.h"
#include "base/format.h"

namespace willrun {

std::vector<std::string_view> split(std::string_view text, std::string_view separators,
                                    EmptyParts empty) {
  std::vector<std::string_view> parts;
  // find_first_of would call memchr for each character.
  std::bitset<256> is_separator;
  for (const char c : separators) is_separator[static_cast<uint8_t>(c)] = true;
  const auto next_separator = [&] {
    if (separators.size() == 1) return text.find(separators[0]);
    for (size_t at = 0; at < text.size(); ++at) {
      if (is_separator[static_cast<uint8_t>(text[at])]) return at;
    }
    return std::string_view::npos;
  };
  while (true) {
    const size_t end = next_separator();
    const std::string_view part = text.substr(0, end);
    if (!part.empty() || empty == EmptyParts::Keep) parts.push_back(part);
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) joined += separator;
    joined += parts[i];
  }
  return joined;
}

std::string list_in_words(const std::vector<std::string>& parts, std::string_view last) {
  if (parts.size() < 2) return join(parts, "");
  return formatted("{} {} {}", join({parts.begin(), parts.end() - 1}, ", "), last, parts.back());
}

std::string counted(uint64_t count, std::string_view noun) {
  return formatted("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string> lower_words(std::string_view text) {
  std::vector<std::string> words;
  bool inside = false;
  for (const char c : lower(text)) {
    const bool was_inside = inside;
    inside = is_letter(c) || is_digit(c);
    if (inside && !was_inside) words.emplace_back();
    if (inside) words.back() += c;
  }
  return words;
}

char line_end_of(std::string_view text) {
  return text.find('\n') == std::string_view::npos ? '\r' : '\n';
}

std::string_view base_name(std::string_view path) {
  // find_last_of would call memchr for each character, and this is asked of every name.
  size_t start = path.size();
  while (start > 0 && path[start - 1] != '/' && path[start - 1] != '\\' && path[start - 1] != '!')
    --start;
  return path.substr(start);
}

std::string_view value_of(std::string_view lines, std::string_view key, char separator) {
  for (size_t at = lines.find(key); at != std::string_view::npos; at = lines.find(key, at + 1)) {
    if (at > 0 && lines[at - 1] != '\n') continue;
    std::string_view rest = lines.substr(at + key.size());
    rest = rest.substr(0, rest.find('\n'));
    if (separator != ' ') rest = trim(rest);
    if (rest.starts_with(separator)) return trim(rest.substr(1));
  }
  return {};
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '%' && at + 2 < text.size();
    const auto byte = is_escape ? parse_number(text.substr(at + 1, 2), 16) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return decoded;
}

bool consume_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool consume_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

std::optional<uint64_t> parse_number(std::string_view text, int base) {
  uint64_t value = 0;
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

std::chrono::milliseconds parse_seconds(const std::string& text) {
  constexpr double kLongest = 86400;
  double value = 0;
  const std::string_view number = trim(text);
  const char* end = std::to_address(number.end());
  if (std::from_chars(std::to_address(number.begin()), end, value).ptr != end || !(value > 0) ||
      value > kLongest)
    throw Error("expected seconds, above 0 and at most a day");
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(value));
}

bool matches_pattern(std::string_view text, std::string_view pattern) {
  size_t t = 0;
  size_t p = 0;
  size_t star = std::string_view::npos;
  size_t star_text = 0;
  while (t < text.size()) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      star_text = t;
    } else if (p < pattern.size() &&
               (pattern[p] == '#' ? is_digit(text[t]) : pattern[p] == text[t])) {
      ++p;
      ++t;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      t = ++star_text;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= from.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      row[j] = std::min({replace, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& known) {
  const std::string wanted = lower(name);
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, name.size() / 2) + 1;
  for (const std::string& each : known) {
    if (name.size() > 2 * (each.size() + 1)) continue;
    // A name that only lacks its group, as in "cudagraphs", is as near as a slip of one letter.
    const size_t distance = each.ends_with("." + wanted) ? 1 : edit_distance(wanted, lower(each));
    if (distance >= least) continue;
    least = distance;
    nearest = &each;
  }
  return nearest != nullptr ? "; did you mean " + *nearest + "?" : "";
}

}  // namespace willrun
