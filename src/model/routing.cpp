#include "model/routing.h"

#include "base/format.h"

namespace willrun {

std::string IdRange::text() const {
  if (first == last) return std::to_string(first);
  return last == kLastGraphId ? formatted(">={}", first) : formatted("{}-{}", first, last);
}

std::string SettingValue::shown() const { return type == Type::Text ? "'" + text + "'" : text; }

std::string RuleWarning::text() const {
  return formatted("{}{}: {}", source, column == 0 ? "" : formatted(", column {}", column),
                   message);
}

}  // namespace willrun
