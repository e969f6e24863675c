#include "lock/lock_file.h"

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "lock/parsed_lock.h"
#include "lock/plan.h"

namespace willrun {
namespace {

/// The keys before the first table, if it is TOML.
std::set<std::string_view> top_keys_in(std::string_view front) {
  std::set<std::string_view> keys;
  for (std::string_view line : split(front, "\r\n")) {
    line = trim(line);
    if (line.starts_with('[')) break;
    if (const size_t end = line.find('='); end != std::string_view::npos)
      keys.insert(trim(line.substr(0, end)));
  }
  return keys;
}

ParsedLock parse_lock(LockFormat format, std::string_view text,
                      const LockSurroundings& surroundings) {
  if (trim(text).empty()) throw Error("it is empty");
  if (format == LockFormat::PipReport)
    return read_pip_report(read_json_document(text), surroundings);
  const LockValue document = read_toml_document(text);
  return format == LockFormat::Uv ? read_uv_lock(document, surroundings)
                                  : read_pylock(document, surroundings);
}

}  // namespace

std::optional<LockFormat> lock_format_of(std::string_view path, std::string_view front) {
  const std::string name = lower(base_name(path));
  if (name == "uv.lock" || name.ends_with(".py.lock")) return LockFormat::Uv;
  if (name == "pylock.toml" || matches_pattern(name, "pylock.*.toml")) return LockFormat::Pylock;
  consume_prefix(front, "\xef\xbb\xbf");
  // An archive that is not compressed may show the text of a lock inside it.
  if (front.find('\0') != std::string_view::npos) return std::nullopt;
  if (trim(front).starts_with('{')) {
    const auto has = [&](std::string_view key) {
      return front.find(key) != std::string_view::npos;
    };
    const bool is_report =
        has("\"install\"") && (has("\"pip_version\"") || has("\"download_info\""));
    return is_report ? std::optional(LockFormat::PipReport) : std::nullopt;
  }
  const std::set<std::string_view> keys = top_keys_in(front);
  if (keys.contains("lock-version")) return LockFormat::Pylock;
  if (keys.contains("version") && keys.contains("requires-python")) return LockFormat::Uv;
  return std::nullopt;
}

std::vector<std::string> indexes_in_pyproject(std::string_view text) try {
  std::vector<std::string> indexes;
  const LockValue settings = read_toml_document(text);
  for (const LockValue& index : settings.table_at("tool").table_at("uv").list_at("index")) {
    const std::string name(index.text_at("name"));
    indexes.push_back((name.empty() ? "" : name + "=") + std::string(index.text_at("url")));
  }
  return indexes;
} catch (const Error&) {
  return {};  // a server that wants a login will say so
}

LockFile::LockFile(LockFormat format, std::string_view text, const LockSurroundings& surroundings)
    : lock_(std::make_shared<const ParsedLock>(parse_lock(format, text, surroundings))) {}

LockFormat LockFile::format() const { return lock_->format; }

InstallPlan LockFile::plan_for(const HostInfo& host, const LockChoice& choice,
                               std::optional<PythonAbi> likely_python) const {
  return plan_install(*lock_, host, choice, likely_python);
}

}  // namespace willrun
