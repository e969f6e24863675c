#pragma once

#include <string>
#include <string_view>

#include "base/encoding.h"
#include "base/json_document.h"
#include "model/reports.h"
#include "report/commands.h"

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

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json version_or_null(const std::optional<Version>& version) {
  return version ? text(version->text()) : Json();
}

inline Json edit_json(const EditRequirements& edit) {
  return {{"file", edit.file == EditRequirements::File::Pyproject ? "pyproject" : "requirements"},
          {"lines", array_of(lines_of(edit), text)},
          {"remove", array_of(edit.removed, text)}};
}

inline Json fix_json(const Fix& fix) {
  const auto* edit = fix.find<EditRequirements>();
  return {{"text", text(fix.text)},
          {"commands", array_of(commands_of(fix), text)},
          {"edit", edit != nullptr ? edit_json(*edit) : Json()}};
}

inline Json origin_json(const LockOrigin& origin) {
  return {{"file", text_or_null(origin.file)},
          {"line", origin.line != 0 ? Json(origin.line) : Json()},
          {"chain", array_of(origin.chain, text)}};
}

inline Json layer_json(const ImageLayer& layer) {
  return {{"number", layer.number},
          {"digest", text_or_null(layer.digest)},
          {"step", text_or_null(layer.step)}};
}

inline Json finding_json(const Finding& finding) {
  return {{"code", code_id(finding.code)},
          {"severity", severity_id(finding.severity)},
          {"file", text_or_null(finding.file)},
          {"message", text(finding.message)},
          {"fixes", array_of(finding.fixes, fix_json)},
          {"package", text_or_null(finding.package)},
          {"subject", text_or_null(finding.subject)},
          {"device_id", text_or_null(finding.device)},
          {"effect", effect_id(finding.effect)},
          {"layer", finding.layer ? layer_json(*finding.layer) : Json()},
          {"origin", finding.origin ? origin_json(*finding.origin) : Json()}};
}

inline Json error_json(const PathError& error) {
  return {{"path", text(error.path)}, {"message", text(error.cause)}};
}

/// ASCII only, so that no control character of a file's name reaches a terminal.
inline std::string dump(const Json& document) { return document.dump(2, ' ', true) + "\n"; }

}  // namespace willrun
