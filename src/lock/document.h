#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace willrun {

/// A value of a TOML or JSON document, with its line. Asking for one kind where it is another
/// throws an Error that names the line. None quotes a value, since a URL may hold a login.
struct LockValue {
  enum class Kind : uint8_t { Table, List, Text, Count, True, False, Other };

  static constexpr int kDeepest = 32;

  Kind kind = Kind::Table;
  size_t line = 0;
  std::string key;  // in its table
  std::string text;
  uint64_t count = 0;
  std::vector<LockValue> items;  // of a list or a table

  [[nodiscard]] const std::string& as_text() const;
  [[nodiscard]] uint64_t as_count() const;
  [[nodiscard]] bool as_switch() const;
  [[nodiscard]] std::span<const LockValue> as_list() const;
  [[nodiscard]] std::span<const LockValue> as_table() const;

  /// Null where the table lacks it.
  [[nodiscard]] const LockValue* find(std::string_view name) const;
  [[nodiscard]] const LockValue& at(std::string_view name) const;

  /// Each is empty where the table lacks it.
  [[nodiscard]] std::string_view text_at(std::string_view name) const;
  [[nodiscard]] std::span<const LockValue> list_at(std::string_view name) const;
  [[nodiscard]] const LockValue& table_at(std::string_view name) const;
  [[nodiscard]] bool is_true_at(std::string_view name) const;

  [[noreturn]] void fail(std::string_view cause) const;
};

[[noreturn]] void fail_at_line(size_t line, std::string_view cause);

LockValue read_toml_document(std::string_view text);
/// A null is left out.
LockValue read_json_document(std::string_view text);

}  // namespace willrun
