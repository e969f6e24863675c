// toml++ is slow to compile, so only this file includes it, and it is left out of the unity build.
//
// The library limits how deep values nest, but not the parts of a dotted key, and it frees tables
// by recursion. So the text outside strings and comments is looked over first.

#include <algorithm>
#include <string>
#include <string_view>

#include <utf8.h>

#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"
#include "lock/document.h"

// Some of its assertions fail on malformed text, just before it reports the error. With NDEBUG it
// would let the compiler assume them.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_ENABLE_FORMATTERS 0
#define TOML_ENABLE_WINDOWS_COMPAT 0
#define TOML_MAX_NESTED_VALUES 32
#include <toml++/toml.h>

namespace willrun {
namespace {

enum class TomlPlane : uint8_t { Private, Basic };

/// The library's test for white space reaches __builtin_unreachable on letters such as "é" in a
/// key. It is right above U+FFFF, so it gets to see them in the last plane, which is for private
/// use.
std::string moved_to(TomlPlane plane, std::string_view text) {
  constexpr char32_t kPrivate = 0x100000;
  const auto is_surrogate = [](char32_t c) { return c >= 0xd800 && c <= 0xdfff; };
  if (std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; }))
    return std::string(text);
  std::u32string characters = utf8::utf8to32(valid_utf8(text));
  for (char32_t& c : characters) {
    if (plane == TomlPlane::Private && c >= 0x80 && c <= 0xffff) c += kPrivate;
    if (plane == TomlPlane::Basic && c >= kPrivate + 0x80 && !is_surrogate(c - kPrivate))
      c -= kPrivate;
  }
  return utf8::utf32to8(characters);
}

/// The place after the string that opens at `start`.
size_t end_of_toml_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const bool is_long = text.substr(start).starts_with(triple);
  for (size_t at = start + (is_long ? 3 : 1); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (!is_long && (text[at] == quote || text[at] == '\n')) {
      return at + 1;
    } else if (is_long && text.substr(at).starts_with(triple)) {
      return std::min(text.find_first_not_of(quote, at), text.size());
    }
  }
  return text.size();
}

std::string_view name_stray_character(std::string_view rest) {
  const uint32_t code = first_character(rest).code;
  if (code == 0xa0 || code == 0x202f)
    return "it has a no-break space; replace each with a plain space";
  if (code >= 0x2018 && code <= 0x201d)
    return "it has typographic quotes; replace them with plain ones (\")";
  return "not valid TOML: only a string or a comment may have characters outside ASCII";
}

[[noreturn]] void fail_in_toml(std::string_view text, size_t at, std::string_view cause) {
  fail_at_line(static_cast<size_t>(std::ranges::count(text.substr(0, at), '\n')) + 1, cause);
}

void check_toml_shape(std::string_view text) {
  constexpr size_t kMostValues = 2'000'000;
  int dots = 0;
  size_t values = 0;
  for (size_t at = 0; at < text.size();) {
    const auto fail = [&](std::string_view cause) { fail_in_toml(text, at, cause); };
    const char c = text[at];
    if (c == '"' || c == '\'') {
      at = end_of_toml_string(text, at);
      continue;
    }
    if (c == '#') {
      at = text.find('\n', at);
      continue;
    }
    if (c == '\n' || c == '=' || c == ',') dots = 0;
    if (c == '.' && ++dots >= LockValue::kDeepest)
      fail(formatted("a key has more than {} parts", LockValue::kDeepest));
    if ((c == '=' || c == ',' || c == '.' || c == '[') && ++values > kMostValues)
      fail(formatted("it passes the limit of {} values", kMostValues));
    if (static_cast<unsigned char>(c) >= 0x80) fail(name_stray_character(text.substr(at)));
    if (c == '<' && text.substr(at).starts_with("<<<<<<<"))
      fail("it has an unresolved merge conflict");
    ++at;
  }
}

void copy_toml(const toml::node& node, int depth, LockValue& value) {
  value.line = std::max<size_t>(node.source().begin.line, 1);
  if (depth > LockValue::kDeepest)
    value.fail(formatted("it is nested more than {} deep", LockValue::kDeepest));
  if (const auto* table = node.as_table()) {
    value.items.reserve(table->size());
    for (const auto& [key, member] : *table) {
      value.items.emplace_back().key = moved_to(TomlPlane::Basic, key.str());
      copy_toml(member, depth + 1, value.items.back());
    }
  } else if (const auto* array = node.as_array()) {
    value.kind = LockValue::Kind::List;
    value.items.reserve(array->size());
    for (const toml::node& item : *array) copy_toml(item, depth + 1, value.items.emplace_back());
  } else if (const auto* string = node.as_string()) {
    value.kind = LockValue::Kind::Text;
    value.text = moved_to(TomlPlane::Basic, string->get());
  } else if (const auto* integer = node.as_integer(); integer != nullptr && integer->get() >= 0) {
    value.kind = LockValue::Kind::Count;
    value.count = static_cast<uint64_t>(integer->get());
  } else if (const auto* flag = node.as_boolean()) {
    value.kind = flag->get() ? LockValue::Kind::True : LockValue::Kind::False;
  } else {
    value.kind = LockValue::Kind::Other;
  }
}

std::string describe_toml_error(std::string_view description) {
  // It quotes a key whole, and that may be a URL.
  if (description.find("://") != std::string_view::npos ||
      description.find('@') != std::string_view::npos)
    description = trim(description.substr(0, description.find('\'')));
  consume_suffix(description, ", saw");
  consume_prefix(description, "Error ");
  return "not valid TOML: " + printable(moved_to(TomlPlane::Basic, description));
}

}  // namespace

LockValue read_toml_document(std::string_view text) {
  consume_prefix(text, "\xef\xbb\xbf");
  if (const size_t at = utf8::find_invalid(text); at != std::string_view::npos)
    fail_in_toml(text, at, "it is not UTF-8");
  check_toml_shape(text);
  LockValue document;
  try {
    copy_toml(toml::parse(moved_to(TomlPlane::Private, text)), 0, document);
  } catch (const toml::parse_error& error) {
    fail_at_line(error.source().begin.line, describe_toml_error(error.description()));
  }
  return document;
}

}  // namespace willrun
