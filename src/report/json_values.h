#pragma once

#include <string>
#include <string_view>

#include "base/encoding.h"
#include "base/json_document.h"
#include "model/reports.h"

// What the JSON of every command is made with.

namespace willrun {

inline constexpr int kJsonFormat = 1;

inline Json text(std::string_view value) { return valid_utf8(value); }

inline Json text_or_null(std::string_view value) { return value.empty() ? Json() : text(value); }

template <typename Values, typename Convert>
Json array_of(const Values& values, Convert convert) {
  Json array = Json::array();
  for (const auto& value : values) array.push_back(convert(value));
  return array;
}

/// Fields are set one by one, since a braced list copies each value.
class Object {
 public:
  Object&& add(const char* key, Json value) && {
    json_.emplace(key, std::move(value));
    return std::move(*this);
  }
  Json done() && { return std::move(json_); }

 private:
  Json json_ = Json::object();
};

inline Json error_json(const PathError& error) {
  return {{"path", text(error.path)}, {"message", text(error.cause)}};
}

/// ASCII only, so that no control character of a file's name reaches a terminal.
inline std::string dump(const Json& document) { return document.dump(2, ' ', true) + "\n"; }

}  // namespace willrun
