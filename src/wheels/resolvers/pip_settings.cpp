#include "wheels/resolvers/pip_settings.h"

#include <algorithm>
#include <vector>

#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/process.h"

namespace willrun {
namespace {

using PipSettings = std::map<std::string, std::string>;

std::string pip_setting_name(std::string_view spelling) { return join(lower_words(spelling), "-"); }

/// Each overrides those before it.
std::vector<std::string> pip_files(const Variables& variables, const std::string& prefix) {
  const std::string named = value_in(variables, "PIP_CONFIG_FILE");
  if (named == (host::kIsWindows ? "nul" : "/dev/null")) return {};
  std::vector<std::string> files;
  const auto add = [&](std::string_view folder, const std::string& below) {
    if (!folder.empty())
      files.push_back(join_path(folder, below + (host::kIsWindows ? "pip.ini" : "pip.conf")));
  };
  const auto value_or = [&](const char* name, const std::string& usual) {
    const std::string value = value_in(variables, name);
    return value.empty() ? usual : value;
  };
  if (host::kIsWindows) {
    add(value_or("PROGRAMDATA", "C:/ProgramData"), "pip/");
  } else {
    const std::string folders = value_or("XDG_CONFIG_DIRS", "/etc/xdg");
    for (const std::string_view folder : split(folders, ":")) add(folder, "pip/");
    add("/etc", "");
  }
  if (named.empty() || !host::exists(named)) {
    const std::string home = value_in(variables, host::kIsWindows ? "USERPROFILE" : "HOME");
    add(home, host::kIsWindows ? "pip/" : ".pip/");
    add(host::kIsWindows ? value_in(variables, "APPDATA")
                         : value_or("XDG_CONFIG_HOME", home.empty() ? "" : home + "/.config"),
        "pip/");
  }
  add(prefix, "");
  if (!named.empty()) files.push_back(named);
  return files;
}

/// A line that is indented further than the setting before it continues that one's value.
void read_pip_file(std::string_view text, std::map<std::string, PipSettings>& sections) {
  PipSettings* section = &sections[""];
  std::string* value = nullptr;
  size_t value_indent = 0;
  for (const std::string_view whole : split(text, "\r\n")) {
    const std::string_view line = trim(whole);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const size_t indent = whole.find_first_not_of(" \t");
    if (value != nullptr && indent > value_indent) {
      *value += " " + std::string(line);
    } else if (line[0] == '[') {
      section = &sections[pip_setting_name(line)];
      value = nullptr;
    } else if (const size_t end = line.find_first_of("=:"); end != std::string_view::npos) {
      value = &(*section)[pip_setting_name(line.substr(0, end))];
      *value = trim(line.substr(end + 1));
      value_indent = indent;
    }
  }
}

}  // namespace

PipSettings read_pip_settings(const Variables& variables, const std::string& prefix) {
  std::map<std::string, PipSettings> sections;
  for (const std::string& path : pip_files(variables, prefix))
    read_pip_file(host::read_text(path), sections);
  PipSettings settings = std::move(sections["global"]);
  for (const auto& [name, value] : sections["install"])
    if (!value.empty()) settings[name] = value;
  for (const auto& [name, value] : variables)
    if (name.starts_with("PIP_") && !value.empty())
      settings[pip_setting_name(name.substr(4))] = value;
  return settings;
}

}  // namespace willrun
