#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A schema is "name.overload(Type name=default, *, Tensor(a!) out) -> (Type name, ...)". What
// follows the star is passed by keyword. "(a)" after Tensor names the memory that it shares with
// others so marked, "!" says that it is written, and "(a -> *)" that it ends up in a list.

namespace willrun::ops {

struct Type {
  std::string base;      // "Tensor", "SymInt"
  std::string suffixes;  // as written: "?", "[2]", "?[]", "[]?"

  [[nodiscard]] std::string text() const { return base + suffixes; }
  [[nodiscard]] bool is_tensor() const { return base == "Tensor" && suffixes.empty(); }
  [[nodiscard]] bool is_list() const { return suffixes.find('[') != std::string::npos; }
  [[nodiscard]] bool is_optional() const { return suffixes.ends_with('?'); }
  /// The 2 of "int[2]"; 0 where there is none.
  [[nodiscard]] size_t list_size() const;
};

/// An argument or a result.
struct Parameter {
  Type type;
  std::string alias;  // "a!", "a -> *"; empty for none
  std::string name;
  std::optional<std::string> default_value;
  bool is_keyword = false;

  [[nodiscard]] bool is_written() const { return alias.find('!') != std::string::npos; }
  [[nodiscard]] bool is_out() const { return is_keyword && is_written(); }
  [[nodiscard]] std::string text() const;
};

struct Name {
  std::string base;  // "add" for add_, __add__ and add_functional
  std::string overload;
  bool is_inplace = false;
  bool is_dunder = false;
  bool is_functional_twin = false;  // of one that writes to its arguments

  /// "add_.Tensor".
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string without_overload() const;
};

struct Schema {
  Name name;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;

  /// Throws Error for text that is no schema.
  static Schema parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

}  // namespace willrun::ops
