#include "lock/fields.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "model/pep440.h"
#include "model/pep508.h"

namespace willrun {
namespace {

constexpr size_t kLongestLockName = 255;  // as of a file

/// Names and versions become parts of paths, and are shown.
bool is_plain_lock_word(std::string_view text) {
  return text.size() <= kLongestLockName && std::ranges::all_of(text, [](char c) {
           return is_letter(c) || is_digit(c) ||
                  std::string_view("._-+!").find(c) != std::string_view::npos;
         });
}

std::string checked_lock_name(const LockValue& value, std::string_view text) {
  auto name = parse_project_name(text);
  if (!name || name->size() > kLongestLockName)
    value.fail(R"(a name should be of letters, digits, "-", "_" and ".")");
  return std::move(*name);
}

std::string_view url_without_query(std::string_view url) {
  return url.substr(0, url.find_first_of("?#"));
}

std::string read_wheel_hash(const LockValue& table, const LockedFile& file) {
  constexpr size_t kDigits = 64;
  constexpr std::string_view kFragment = "#sha256=";
  std::string_view given = file.sha256;
  if (const size_t at = file.url.find(kFragment); given.empty() && at != std::string_view::npos) {
    given = file.url.substr(at + kFragment.size());
    given = given.substr(0, given.find('&'));
  }
  std::string hash = lower(given);
  if (!hash.empty() &&
      (hash.size() != kDigits || hash.find_first_not_of("0123456789abcdef") != std::string::npos))
    table.fail("a wheel's sha256 should be 64 hexadecimal digits");
  return hash;
}

}  // namespace

std::string read_lock_name(const LockValue& value) {
  return checked_lock_name(value, value.as_text());
}

std::string read_lock_key(const LockValue& value) { return checked_lock_name(value, value.key); }

std::vector<std::string> read_lock_names(std::span<const LockValue> list) {
  std::vector<std::string> names;
  for (const LockValue& each : list) names.push_back(read_lock_name(each));
  return names;
}

LockEntry read_lock_entry(const LockValue& table) {
  const LockValue& name = table.at("name");
  const std::string_view version = table.text_at("version");
  if (!is_plain_lock_word(version)) table.at("version").fail("the version is malformed");
  return {{read_lock_name(name), std::string(version), name.line}};
}

std::string read_lock_marker(const LockValue* value) {
  if (value == nullptr) return {};
  if (!is_sound_marker(value->as_text())) value->fail("the marker is malformed");
  return value->text;
}

PythonRange read_python_range(const LockValue* value) {
  if (value == nullptr || trim(value->as_text()).empty()) return {};
  if (value->text.size() > kLongestLockName || !satisfies("3", value->text).has_value())
    value->fail("the versions of Python should be specifiers such as \">=3.10\"");
  return {value->text, value->line};
}

void read_lock_environments(const LockValue* list, ParsedLock& lock) {
  if (list == nullptr) return;
  for (const LockValue& each : list->as_list())
    lock.environments.push_back(read_lock_marker(&each));
  lock.environments_line = list->line;
}

void check_lock_version(const LockValue& version, std::string_view what) {
  const std::string text =
      version.kind == LockValue::Kind::Count ? std::to_string(version.count) : version.as_text();
  const auto parsed = Version::parse(text);
  if (!parsed || parsed->major == 0) version.fail(formatted("this is no version of {}", what));
  if (parsed->major > 1) {
    version.fail(
        formatted("it is version {} of {}, which needs a newer willrun; this one reads version 1",
                  text, what));
  }
}

std::string LockedFile::file_name() const {
  if (!name.empty()) return std::string(name);
  const std::string whole =
      path.empty() ? percent_decoded(url_without_query(url)) : std::string(path);
  return whole.substr(whole.find_last_of("/\\") + 1);
}

bool LockedFile::is_wheel() const { return lower(file_name()).ends_with(".whl"); }

std::string path_in_file_url(std::string_view url) {
  if (!consume_prefix(url, "file:")) return {};
  url = url_without_query(url);
  // With any other host, it is a share of Windows.
  if (url.starts_with("///") || url.starts_with("//localhost/"))
    url.remove_prefix(url.find('/', 2));
  std::string path = percent_decoded(url);
  if (path.size() > 2 && path[0] == '/' && is_letter(path[1]) && path[2] == ':') path.erase(0, 1);
  return path;
}

void add_locked_wheel(const LockValue& table, const LockedFile& file, std::string_view folder,
                      LockEntry& entry) {
  if (file.url.empty() && file.path.empty()) table.fail("a wheel has neither a URL nor a path");
  WheelFile wheel{file.file_name()};
  auto tags = is_plain_lock_word(wheel.name) ? WheelTags::of_name(wheel.name) : std::nullopt;
  if (!tags) table.fail("a wheel's name should be like name-1.0-py3-none-any.whl");
  std::string path = path_in_file_url(file.url);
  if (path.empty()) wheel.url = file.url.substr(0, file.url.find('#'));
  if (!file.path.empty()) path = file.path;
  if (path.find('\0') != std::string::npos) table.fail("a wheel's path has a NUL character");
  if (!path.empty()) wheel.path = join_path(folder, path);
  wheel.sha256 = read_wheel_hash(table, file);
  if (const LockValue* size = table.find("size")) wheel.size = size->as_count();
  if (entry.package.version.empty()) entry.package.version = split(wheel.name, "-").at(1);
  entry.wheels.push_back({std::move(wheel), std::move(*tags)});
}

}  // namespace willrun
