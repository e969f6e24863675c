#include "lock/document.h"

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "model/pep508.h"

namespace willrun {
namespace {

void require_kind(const LockValue& value, LockValue::Kind kind, std::string_view wanted) {
  if (value.kind == kind) return;
  const bool is_named = parse_project_name(value.key).has_value();
  value.fail(formatted("{} should be {}", is_named ? '"' + value.key + '"' : "a value", wanted));
}

}  // namespace

const std::string& LockValue::as_text() const {
  require_kind(*this, Kind::Text, "a string");
  return text;
}

uint64_t LockValue::as_count() const {
  require_kind(*this, Kind::Count, "a whole number");
  return count;
}

bool LockValue::as_switch() const {
  if (kind != Kind::False) require_kind(*this, Kind::True, "true or false, without quotes");
  return kind == Kind::True;
}

std::span<const LockValue> LockValue::as_list() const {
  require_kind(*this, Kind::List, "a list");
  return items;
}

std::span<const LockValue> LockValue::as_table() const {
  require_kind(*this, Kind::Table, "a table");
  return items;
}

const LockValue* LockValue::find(std::string_view name) const {
  const auto members = as_table();
  return find_first(members, [&](const LockValue& each) { return each.key == name; });
}

const LockValue& LockValue::at(std::string_view name) const {
  const LockValue* found = find(name);
  if (found == nullptr) fail(formatted("\"{}\" is missing", name));
  return *found;
}

std::string_view LockValue::text_at(std::string_view name) const {
  const LockValue* found = find(name);
  return found != nullptr ? found->as_text() : std::string_view();
}

std::span<const LockValue> LockValue::list_at(std::string_view name) const {
  const LockValue* found = find(name);
  return found != nullptr ? found->as_list() : std::span<const LockValue>();
}

const LockValue& LockValue::table_at(std::string_view name) const {
  static const LockValue empty;
  const LockValue* found = find(name);
  if (found == nullptr) return empty;
  require_kind(*found, Kind::Table, "a table");
  return *found;
}

bool LockValue::is_true_at(std::string_view name) const {
  const LockValue* found = find(name);
  return found != nullptr && found->kind == Kind::True;
}

void LockValue::fail(std::string_view cause) const { fail_at_line(line, cause); }

void fail_at_line(size_t line, std::string_view cause) {
  throw Error(formatted("line {}: {}", line, cause));
}

}  // namespace willrun
