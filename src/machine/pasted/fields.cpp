#include "machine/pasted/fields.h"

#include <optional>
#include <vector>

#include "base/collections.h"
#include "base/text.h"

namespace willrun::pasted {
namespace {

constexpr char folded(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c; }
constexpr bool is_word_part(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; }

/// What the first `length` bytes of some text stand for.
struct Replacement {
  size_t length = 1;
  std::string_view text;
};

/// Characters that have a number in HTML or JSON. Only ASCII and the no-break space matter here.
std::string_view numbered_character(std::optional<uint64_t> code) {
  static constexpr auto kAscii = [] {
    std::array<char, 128> all{};
    for (size_t i = 0; i < all.size(); ++i) all.at(i) = static_cast<char>(i);
    return all;
  }();
  return code && *code < kAscii.size() ? std::string_view(&kAscii.at(*code), 1) : " ";
}

std::optional<Replacement> html_at(std::string_view text) {
  constexpr size_t kLongest = 12;
  constexpr std::array kTags = {"br", "br/", "br /", "p",       "pre",    "code",
                                "li", "div", "tr",   "details", "summary"};
  const size_t end = text.substr(0, kLongest).find(text.front() == '<' ? '>' : ';');
  if (end == std::string_view::npos) return std::nullopt;
  std::string_view name = text.substr(1, end - 1);
  if (text.front() == '<') {
    consume_prefix(name, "/");
    if (name == "b" || name == "strong") return Replacement{end + 1, ""};
    return contains(kTags, name) ? std::optional(Replacement{end + 1, "\n"}) : std::nullopt;
  }
  if (!consume_prefix(name, "#")) return std::nullopt;
  const int base = consume_prefix(name, "x") ? 16 : 10;
  return Replacement{end + 1, numbered_character(parse_number(name, base))};
}

/// Elsewhere than in JSON, "\n" is more likely a part of a Windows path.
std::optional<Replacement> escape_at(std::string_view text, bool is_in_json) {
  constexpr size_t kUnicodeEscape = 6;
  if (text.size() < 2) return std::nullopt;
  if (mentions("_|*[]-+=.()#>", text.substr(1, 1))) return Replacement{1, ""};
  if (!is_in_json) return std::nullopt;
  if (text[1] == 'u' && text.size() >= kUnicodeEscape)
    return Replacement{kUnicodeEscape, numbered_character(parse_number(text.substr(2, 4), 16))};
  if (text[1] == 'n' || text[1] == 'r') return Replacement{2, "\n"};
  return Replacement{2, text[1] == 't' ? " " : text.substr(1, 1)};
}

std::optional<Replacement> markup_at(std::string_view text, bool is_in_json) {
  constexpr auto kSpellings = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"&amp;nbsp;", " "}, {"&nbsp;", " "}, {"&ensp;", " "},  {"&emsp;", " "}, {"&gt;", ">"},
       {"&lt;", "<"},       {"&amp;", "&"},  {"&quot;", "\""}, {"&vert;", "|"}, {"&hellip;", "..."},
       {"\u2026", "..."},   {"\uff1a", ":"}, {"\u200b", ""},   {"\ufeff", ""},  {"\u2002", " "},
       {"\u2003", " "},     {"\u2007", " "}, {"\u2009", " "},  {"\u3000", " "}, {"\u2013", "-"},
       {"\u2022", "-"},     {"\u00ae", ""},  {"\u2122", ""}});
  const char first = text.front();
  if (first == '\\') return escape_at(text, is_in_json);
  if (first == '"' && is_in_json) return Replacement{1, "\n"};
  if (first == '<') return html_at(text);
  if (first != '&' && static_cast<uint8_t>(first) < 0x80) return std::nullopt;
  for (const auto& [spelling, plain] : kSpellings) {
    if (text.starts_with(spelling)) return Replacement{spelling.size(), plain};
  }
  return first == '&' ? html_at(text) : std::nullopt;
}

void add_plain(std::string& plain, char c) {
  const char last = plain.empty() ? '\n' : plain.back();
  if (c == '\r') c = '\n';
  if (c != '\n' && static_cast<uint8_t>(c) < ' ') c = ' ';
  if (c == '*' || c == '`' || (c == ' ' && last == ' ')) return;
  // A quotation's mark, or a list's.
  if (last == '\n' && (c == ' ' || c == '\n' || c == '>' || c == '-')) return;
  if (last == ' ' && (c == '\n' || c == ':')) plain.pop_back();
  plain += c;
}

bool fits(char c, char wanted) {
  if (wanted == '#') return is_digit(c);
  if (wanted == '%') return is_digit(c) || (folded(c) >= 'a' && folded(c) <= 'f');
  return folded(c) == wanted;
}

bool starts_with_label(std::string_view text, std::string_view label) {
  return text.size() >= label.size() &&
         std::equal(label.begin(), label.end(), text.begin(),
                    [](char wanted, char c) { return fits(c, wanted); });
}

/// For each byte, the labels that may start with it.
std::vector<std::vector<size_t>> by_first_byte(std::span<const std::string_view> labels) {
  std::vector<std::vector<size_t>> index(256);
  for (size_t byte = 0; byte < index.size(); ++byte) {
    for (size_t i = 0; i < labels.size(); ++i) {
      if (fits(static_cast<char>(byte), labels[i].front())) index[byte].push_back(i);
    }
  }
  return index;
}

}  // namespace

std::string plain_text(std::string_view decoded) {
  std::string plain;
  plain.reserve(decoded.size() + 1);
  bool is_line_start = true;
  bool is_in_json = false;
  for (std::string_view text = decoded; !text.empty();) {
    const char c = text.front();
    if (is_line_start)
      is_in_json = c == '{' || c == '"' || text.starts_with("[{") || text.starts_with("[\"");
    is_line_start = c == '\n' || (is_line_start && c == ' ');
    const auto markup = is_word_part(c) ? std::nullopt : markup_at(text, is_in_json);
    for (const char each : markup ? markup->text : text.substr(0, 1)) add_plain(plain, each);
    text.remove_prefix(markup ? markup->length : 1);
  }
  add_plain(plain, '\n');
  return plain;
}

void for_each_field(std::string_view text, std::span<const std::string_view> labels,
                    const std::function<void(size_t, const Field&)>& visit) {
  constexpr size_t kMostBefore = 160;
  constexpr size_t kLongestValue = 4096;
  constexpr size_t kMostAfter = 512;
  const auto index = by_first_byte(labels);
  std::optional<size_t> open;  // the label whose value has not ended yet
  Field field;
  size_t line = 0;
  size_t value = 0;
  const auto close = [&](size_t end) {
    if (!open) return;
    field.value = trim(text.substr(value, std::min(end - value, kLongestValue)));
    field.after = text.substr(value, std::min(end - value, kLongestValue) + kMostAfter);
    visit(*open, field);
    open.reset();
  };
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\n') {
      close(at);
      line = at + 1;
    }
    if (at > 0 && is_word_part(text[at - 1])) continue;
    const size_t* found = find_first(index[static_cast<uint8_t>(text[at])], [&](size_t each) {
      return starts_with_label(text.substr(at), labels[each]);
    });
    if (found == nullptr) continue;
    close(at);
    const size_t reach = std::min(at - line, kMostBefore);
    value = at + labels[*found].size() - (labels[*found].ends_with('#') ? 1 : 0);
    field = {.before = trim(text.substr(at - reach, reach)), .label = text.substr(at, value - at)};
    open = *found;
    if (field.label.ends_with('\n')) line = value;
    at = value - 1;
  }
  close(text.size());
}

void for_each_row(std::string_view text, const std::function<void(std::string_view)>& visit) {
  constexpr size_t kLongestRow = 400;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    visit(text.substr(0, end <= kLongestRow ? end : 0));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

std::string_view first_word(std::string_view text) {
  text = trim(text);
  text = text.substr(0, text.find_first_of(" \n,;|)\"'"));
  consume_suffix(text, ".");
  return text;
}

std::string_view name_alone(std::string_view text) {
  for (const std::string_view end : {" on ", " at ", " in "}) text = text.substr(0, text.find(end));
  const size_t mark = text.find_first_of("=@");
  return trim(mark == std::string_view::npos ? text : text.substr(0, text.rfind(' ', mark) + 1));
}

std::string_view last_word(std::string_view text) { return text.substr(text.rfind(' ') + 1); }

std::string_view text_after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + mark.size());
}

}  // namespace willrun::pasted
