#include "route/python_text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <locale>
#include <sstream>

#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr std::array<std::string_view, 29> kSpaces = {
    " ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\x1c",   "\x1d",
    "\x1e",   "\x1f",   "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002",
    "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
    "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"};

/// Unicode 17 keeps each script's ten decimal digits together, from these.
constexpr auto kZeros = std::to_array<uint32_t>(
    {0x30,    0x660,   0x6f0,   0x7c0,   0x966,   0x9e6,   0xa66,   0xae6,   0xb66,   0xbe6,
     0xc66,   0xce6,   0xd66,   0xde6,   0xe50,   0xed0,   0xf20,   0x1040,  0x1090,  0x17e0,
     0x1810,  0x1946,  0x19d0,  0x1a80,  0x1a90,  0x1b50,  0x1bb0,  0x1c40,  0x1c50,  0xa620,
     0xa8d0,  0xa900,  0xa9d0,  0xa9f0,  0xaa50,  0xabf0,  0xff10,  0x104a0, 0x10d30, 0x10d40,
     0x11066, 0x110f0, 0x11136, 0x111d0, 0x112f0, 0x11450, 0x114d0, 0x11650, 0x116c0, 0x116d0,
     0x116da, 0x11730, 0x118e0, 0x11950, 0x11bf0, 0x11c50, 0x11d50, 0x11da0, 0x11de0, 0x11f50,
     0x16130, 0x16a60, 0x16ac0, 0x16b50, 0x16d70, 0x1ccf0, 0x1d7ce, 0x1d7d8, 0x1d7e2, 0x1d7ec,
     0x1d7f6, 0x1e140, 0x1e2f0, 0x1e4f0, 0x1e5f1, 0x1e950, 0x1fbf0});

/// Python refuses to convert more.
constexpr size_t kMostDigits = 4300;

/// Takes one decimal digit of any script from the front of `text`.
std::optional<char> take_digit(std::string_view& text) {
  if (text.empty()) return std::nullopt;
  const auto [code, length] = first_character(text);
  const auto* after = std::ranges::upper_bound(kZeros, code);
  if (after == kZeros.begin() || code - after[-1] > 9) return std::nullopt;
  text.remove_prefix(length);
  return static_cast<char>('0' + (code - after[-1]));
}

/// Takes digits, with single underscores between them where those are allowed.
std::string take_digits(std::string_view& text, bool underscores) {
  std::string digits;
  while (true) {
    std::string_view rest = text;
    if (underscores && !digits.empty()) consume_prefix(rest, "_");
    const auto digit = take_digit(rest);
    if (!digit) return digits;
    digits += *digit;
    text = rest;
  }
}

std::string take_sign(std::string_view& text) {
  if (consume_prefix(text, "-")) return "-";
  consume_prefix(text, "+");
  return "";
}

std::optional<std::string> whole_number(std::string_view text, bool underscores) {
  const std::string digits = take_digits(text, underscores);
  if (digits.empty() || digits.size() > kMostDigits || !text.empty()) return std::nullopt;
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

SettingValue float_value(double number) {
  std::string text = formatted("{}", number);
  if (std::isinf(number)) text = number < 0 ? "-1e999" : "1e999";
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  const bool is_whole = std::isfinite(number) && number == std::floor(number);
  // Adding zero turns a negative zero into the plain one.
  return {SettingValue::Type::Float, text, is_whole ? formatted("{:.0f}", number + 0.0) : text};
}

}  // namespace

std::string_view python_strip(std::string_view text) {
  const auto at_front = [&](std::string_view space) { return consume_prefix(text, space); };
  const auto at_back = [&](std::string_view space) { return consume_suffix(text, space); };
  while (std::ranges::any_of(kSpaces, at_front) || std::ranges::any_of(kSpaces, at_back)) {
  }
  return text;
}

std::optional<std::string> python_digits(std::string_view text) {
  return whole_number(text, false);
}

std::optional<std::string> python_int(std::string_view text) {
  const std::string sign = take_sign(text);
  const auto digits = whole_number(text, true);
  return digits && *digits != "0" ? sign + *digits : digits;
}

std::optional<double> python_float(std::string_view text) {
  const std::string sign = take_sign(text);
  const std::string whole = take_digits(text, true);
  const std::string fraction = consume_prefix(text, ".") ? take_digits(text, true) : "";
  if (whole.empty() && fraction.empty()) return std::nullopt;
  std::string exponent = "0";
  if (consume_prefix(text, "e") || consume_prefix(text, "E")) {
    exponent = take_sign(text);
    const std::string digits = take_digits(text, true);
    if (digits.empty()) return std::nullopt;
    exponent += digits;
  }
  if (!text.empty()) return std::nullopt;

  // Not strtod, since a host program may have chosen a locale with a decimal comma.
  std::istringstream stream(formatted("0{}.{}0e{}", whole, fraction, exponent));
  stream.imbue(std::locale::classic());
  double number = 0;
  if (!(stream >> number) && number > 1) number = HUGE_VAL;
  return sign.empty() ? number : -number;
}

SettingValue typed_value(std::string_view text) {
  using Type = SettingValue::Type;
  const std::string word = lower(text);
  if (word == "true") return {Type::Bool, "True", "1"};
  if (word == "false") return {Type::Bool, "False", "0"};
  if (word == "none") return {Type::None, "None", "None"};
  if (text.find('.') != std::string_view::npos) {
    if (const auto number = python_float(text)) return float_value(*number);
  } else if (const auto number = python_int(text)) {
    return {Type::Int, *number, *number};
  }
  return {Type::Text, std::string(text), "'" + std::string(text)};
}

}  // namespace willrun
