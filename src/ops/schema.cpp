#include "ops/schema.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun::ops {
namespace {

constexpr std::array kAugmented = {"iadd",    "isub",    "imul", "idiv", "imod", "ipow",
                                   "ilshift", "irshift", "iand", "ixor", "ior"};

bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : whole_(text), rest_(text) {}

  Schema schema() {
    Schema schema{.name = name()};
    expect("(");
    schema.arguments = parameters(true);
    expect("->");
    schema.results = take("(") ? parameters(false) : std::vector{parameter(false)};
    if (!trim(rest_).empty()) fail("the end");
    return schema;
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    throw Error(formatted("expected {} at column {} of \"{}\"", expected,
                          whole_.size() - rest_.size() + 1, whole_));
  }

  void skip_spaces() {
    take_while([](char c) { return c == ' '; });
  }

  bool take(std::string_view token) {
    skip_spaces();
    return consume_prefix(rest_, token);
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(formatted("\"{}\"", token));
  }

  template <typename Predicate>
  std::string_view take_while(Predicate predicate) {
    const std::string_view taken(rest_.begin(), std::ranges::find_if_not(rest_, predicate));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view word(std::string_view what) {
    skip_spaces();
    if (rest_.empty() || is_digit(rest_.front()) || !is_word_character(rest_.front())) fail(what);
    return take_while(is_word_character);
  }

  Name name() {
    consume_prefix(rest_, "aten::");
    std::string_view base = word("a name");
    Name name;
    if (consume_prefix(rest_, ".")) name.overload = word("an overload's name");
    name.is_dunder = base.size() > 4 && base.starts_with("__") && base.ends_with("__");
    if (name.is_dunder) {
      base = base.substr(2, base.size() - 4);
      name.is_inplace = contains(kAugmented, base) && consume_prefix(base, "i");
    } else {
      name.is_inplace = consume_suffix(base, "_");
      name.is_functional_twin = !name.is_inplace && consume_suffix(base, "_functional");
    }
    name.base = base;
    return name;
  }

  std::string alias() {
    const std::string_view text = take_while([](char c) {
      return is_letter(c) || std::string_view("|!-> *").find(c) != std::string_view::npos;
    });
    if (text.empty() || !is_letter(text.front())) fail("an alias annotation");
    expect(")");
    return std::string(text);
  }

  std::string suffixes() {
    const std::string_view start = rest_;
    while (rest_.starts_with('?') || rest_.starts_with('[')) {
      if (consume_prefix(rest_, "?")) continue;
      expect("[");
      take_while(is_digit);
      expect("]");
    }
    return std::string(start.substr(0, start.size() - rest_.size()));
  }

  /// Up to the comma or bracket that is inside neither a list nor quotes.
  std::string default_value() {
    char closing = 0;
    bool is_escaped = false;
    const std::string_view value = trim(take_while([&](char c) {
      if (closing == 0 && (c == ',' || c == ')')) return false;
      if (closing == 0 && (c == '[' || c == '"' || c == '\'')) {
        closing = c == '[' ? ']' : c;
      } else if (c == closing && !is_escaped) {
        closing = 0;
      }
      is_escaped = c == '\\' && !is_escaped;
      return true;
    }));
    if (value.empty()) fail("a default");
    return std::string(value);
  }

  Parameter parameter(bool is_argument) {
    Parameter parameter{.type = {std::string(word("a type"))}};
    while (consume_prefix(rest_, ".")) parameter.type.base.append(".").append(word("a class"));
    if (consume_prefix(rest_, "(")) parameter.alias = alias();
    parameter.type.suffixes = suffixes();
    skip_spaces();
    if (is_argument || (!rest_.empty() && is_word_character(rest_.front())))
      parameter.name = word("an argument's name");
    if (is_argument && take("=")) parameter.default_value = default_value();
    return parameter;
  }

  std::vector<Parameter> parameters(bool are_arguments) {
    constexpr size_t kMost = 256;
    std::vector<Parameter> list;
    if (take(")")) return list;
    bool is_keyword = false;
    do {
      if (are_arguments && !is_keyword && take("*")) {
        is_keyword = true;
        continue;
      }
      if (list.size() == kMost)
        throw Error(formatted("it has more than the limit of {} arguments or results", kMost));
      list.push_back(parameter(are_arguments));
      list.back().is_keyword = is_keyword;
    } while (take(","));
    expect(")");
    return list;
  }

  std::string_view whole_;
  std::string_view rest_;
};

std::string list_text(const std::vector<Parameter>& parameters) {
  std::vector<std::string> parts;
  bool is_past_star = false;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_keyword && !is_past_star) parts.emplace_back("*");
    is_past_star = parameter.is_keyword;
    parts.push_back(parameter.text());
  }
  return join(parts, ", ");
}

}  // namespace

size_t Type::list_size() const {
  const auto numbers = split(suffixes, "?[]");
  return numbers.empty() ? 0 : parse_number(numbers.front()).value_or(0);
}

std::string Parameter::text() const {
  std::string text = type.base;
  if (!alias.empty()) text += "(" + alias + ")";
  text += type.suffixes;
  if (!name.empty()) text += " " + name;
  return default_value ? text + "=" + *default_value : text;
}

std::string Name::without_overload() const {
  if (is_dunder) return (is_inplace ? "__i" : "__") + base + "__";
  if (is_inplace) return base + "_";
  return is_functional_twin ? base + "_functional" : base;
}

std::string Name::text() const {
  return overload.empty() ? without_overload() : without_overload() + "." + overload;
}

Schema Schema::parse(std::string_view text) { return Parser(text).schema(); }

std::string Schema::text() const {
  const std::string returned = list_text(results);
  return formatted("{}({}) -> {}", name.text(), list_text(arguments),
                   results.size() == 1 ? returned : "(" + returned + ")");
}

}  // namespace willrun::ops
