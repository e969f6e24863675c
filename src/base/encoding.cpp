#include "base/encoding.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

bool is_continuation(char c) { return (static_cast<uint8_t>(c) & 0xC0U) == 0x80; }
bool is_surrogate(uint32_t code) { return code >= 0xD800 && code <= 0xDFFF; }

void append_utf8(std::string& text, uint32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const unsigned trailing = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>((0xFF80U >> trailing) | (code >> (6 * trailing)));
  for (unsigned i = trailing; i-- > 0;) {
    text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
  }
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) {
    const uint32_t first = static_cast<uint8_t>(bytes[at]);
    const uint32_t second = static_cast<uint8_t>(bytes[at + 1]);
    return big_endian ? (first << 8U) | second : (second << 8U) | first;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if ((code & 0xFC00U) == 0xD800 && at + 3 < bytes.size() && (unit(at + 2) & 0xFC00U) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U) + (unit(at) & 0x3FFU);
    }
    append_utf8(text, is_surrogate(code) ? 0xFFFD : code);
  }
  return text;
}

bool is_control(uint32_t code) {
  const bool changes_direction =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || changes_direction;
}

std::string escape(std::string_view text, bool controls) {
  std::string result;
  while (!text.empty()) {
    const Character character = first_character(text);
    const std::string_view bytes = text.substr(0, std::max<size_t>(character.length, 1));
    if (character.length == 0 || (controls && is_control(character.code))) {
      for (const char c : bytes)
        result += formatted("\\x{:02x}", unsigned{static_cast<uint8_t>(c)});
    } else {
      result += bytes;
    }
    text.remove_prefix(bytes.size());
  }
  return result;
}

/// Of the code that `text` starts with, or 0: a colour, `tput`'s reset of the font, or a link's
/// mark.
size_t terminal_code_length(std::string_view text) {
  constexpr size_t kLead = 2;
  if (text.starts_with("\033["))
    return std::min(text.find_first_not_of("0123456789;:?", kLead), text.size() - 1) + 1;
  if (text.starts_with("\033(B")) return kLead + 1;
  const size_t end = text.starts_with("\033]") ? text.find_first_of("\a\033", kLead) : text.size();
  if (end >= text.size()) return 0;
  if (text[end] == '\a') return end + 1;
  return text.substr(end).starts_with("\033\\") ? end + kLead : 0;
}

}  // namespace

Character first_character(std::string_view text) {
  constexpr std::array<uint32_t, 5> kLeastForLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  size_t length = 0;
  while (length < 8 && (lead & (0x80U >> length)) != 0) ++length;
  if (length < 2 || length > 4 || length > text.size()) return {};
  uint32_t code = lead & (0x7FU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if (!is_continuation(c)) return {};
    code = (code << 6U) | (static_cast<uint8_t>(c) & 0x3FU);
  }
  if (code < kLeastForLength.at(length) || code > 0x10FFFF || is_surrogate(code)) return {};
  return {code, length};
}

std::string decode_text(std::string_view bytes) {
  if (consume_prefix(bytes, "\xFF\xFE")) return from_utf16(bytes, false);
  if (consume_prefix(bytes, "\xFE\xFF")) return from_utf16(bytes, true);
  // Without a mark, UTF-16 shows in the zero half of its first ASCII character.
  if (bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0')) {
    return from_utf16(bytes, bytes[0] == '\0');
  }
  consume_prefix(bytes, "\xEF\xBB\xBF");
  return std::string(bytes);
}

std::string without_colour(std::string_view text) {
  std::string plain;
  for (size_t at = text.find('\033'); at != std::string_view::npos; at = text.find('\033')) {
    const size_t length = terminal_code_length(text.substr(at));
    plain += text.substr(0, length == 0 ? at + 1 : at);
    text.remove_prefix(at + std::max<size_t>(length, 1));
  }
  return plain.append(text);
}

std::string without_typography(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, char>, 8> kTypography = {{{"\u00a0", ' '},
                                                                             {"\u202f", ' '},
                                                                             {"\u2018", '\''},
                                                                             {"\u2019", '\''},
                                                                             {"\u201c", '"'},
                                                                             {"\u201d", '"'},
                                                                             {"\u2502", ' '},
                                                                             {"\n> ", '\n'}}};
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const bool is_ordinary = text.front() >= ' ' && text.front() <= '~';
    const auto* known = is_ordinary ? nullptr : find_first(kTypography, [&](const auto& each) {
      return text.starts_with(each.first);
    });
    plain += known != nullptr ? known->second : text.front();
    text.remove_prefix(known != nullptr ? known->first.size() : 1);
  }
  return plain;
}

std::string valid_utf8(std::string_view text) { return escape(text, false); }

std::string printable(std::string_view text) { return escape(text, true); }

size_t character_count(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

}  // namespace willrun
