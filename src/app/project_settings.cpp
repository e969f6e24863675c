// Every key is checked, even one that a flag replaces, so that a mistake shows on the first run.

#include "app/project_settings.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "app/package_names.h"
#include "base/collections.h"
#include "base/encoding.h"
#include "base/paths.h"
#include "host/process.h"
#include "lock/document.h"
#include "model/pep508.h"

namespace willrun {
namespace {

constexpr size_t kLargestPyproject = 4U << 20U;
constexpr std::string_view kPyprojectName = "pyproject.toml";

struct SettingsFile {
  std::string path;
  LockValue table;
};

/// For text that is not TOML, and so can only be looked over.
bool seems_to_have_settings(std::string_view text) {
  bool is_in_tool = false;
  for (const std::string_view written : split(text, "\r\n")) {
    std::string line = lower(written.substr(0, written.find('#')));
    std::erase_if(line, [](char c) {
      return !is_letter(c) && !is_digit(c) && !contains(std::string_view("[.="), c);
    });
    const bool is_header = line.starts_with('[');
    std::erase(line, '[');
    const std::string key =
        (is_in_tool && !is_header ? "tool." : "") + line.substr(0, line.find('='));
    if (key == "tool.willrun" || key.starts_with("tool.willrun.")) return true;
    if (is_header) is_in_tool = key == "tool";
  }
  return false;
}

std::optional<LockValue> settings_in(std::string_view text) {
  const LockValue document = read_toml_document(text);
  const LockValue& tools = document.table_at("tool");
  if (tools.find("willrun") != nullptr) return tools.table_at("willrun");
  // Passing over such a table would turn a gate into a survey, which never fails.
  for (const LockValue& tool : tools.items) {
    if (join(lower_words(tool.key), "") == "willrun")
      tool.fail(formatted("[tool.{}] should be spelt [tool.willrun]", tool.key));
  }
  return std::nullopt;
}

/// Another tool's mistake is not ours to report.
std::optional<LockValue> settings_unless_unrelated(const std::string& path) {
  const std::string text = host::read_text(path, kLargestPyproject + 1);
  if (lower(text).find("will") == std::string::npos) return std::nullopt;
  try {
    if (text.size() > kLargestPyproject) throw Error("larger than the limit of 4 MiB");
    return settings_in(text);
  } catch (const Error& error) {
    if (!seems_to_have_settings(text)) return std::nullopt;
    throw Error(formatted("{}: {}", path, error.what()));
  }
}

std::optional<SettingsFile> nearest_settings() {
  std::string above;  // "../../"
  const size_t depth = split(host::real_path("."), "/").size();
  for (size_t level = 0; level <= depth; ++level, above += "../") {
    const std::string path = join_path(above, kPyprojectName);
    if (auto table = settings_unless_unrelated(path)) return SettingsFile{path, std::move(*table)};
  }
  return std::nullopt;
}

SettingsFile named_settings(const std::string& path) {
  return with_error_context("--config " + path, [&] {
    auto table = settings_in(decode_document(host::read_stream(path, kLargestPyproject)));
    if (!table) throw Error("it has no table [tool.willrun]");
    return SettingsFile{path, std::move(*table)};
  });
}

std::string text_of_setting(const LockValue& value, const std::string& key) {
  // Without quotes, Python 3.10 would be the number 3.1.
  if (value.kind != LockValue::Kind::Text)
    value.fail(formatted("a value of \"{}\" should be a string in quotes", key));
  if (trim(value.text).empty()) value.fail(formatted("a value of \"{}\" is empty", key));
  return value.text;
}

/// A string stands for a list of one.
std::vector<std::string> texts_of_setting(const LockValue& value) {
  if (value.kind != LockValue::Kind::List) return {text_of_setting(value, value.key)};
  std::vector<std::string> texts;
  texts.reserve(value.items.size());
  for (const LockValue& item : value.items) texts.push_back(text_of_setting(item, value.key));
  return texts;
}

/// Takes the keys of one table into a request.
class SettingsReader {
 public:
  SettingsReader(const SettingsChoice& choice, const Catalog& catalog, CheckRequest& request)
      : choice_(&choice),
        catalog_(&catalog),
        request_(&request),
        is_for_here_(contains(request.machines.names, "here")) {}

  void take(const LockValue& value) {
    const std::string& key = value.key;
    if (key == "on") {
      take_machines(value);
    } else if (key == "os") {
      take_host(value, &HostFlags::os);
    } else if (key == "cpu") {
      take_host(value, &HostFlags::cpu);
    } else if (key == "python") {
      take_host(value, &HostFlags::python);
    } else if (key == "ignore") {
      take_ignored(value);
    } else if (key == "strict") {
      if (value.as_switch() && !choice_->refuses_strict) switch_on(key, request_->strict);
    } else if (key == "with-toolkit") {
      if (value.as_switch()) switch_on(key, request_->locks.assumes_toolkit);
    } else {
      refuse(value);
    }
  }

 private:
  [[noreturn]] static void refuse(const LockValue& value) {
    if (value.key == "download")
      value.fail(
          "a file cannot let willrun use the network; remove \"download\", and pass --download");
    const std::vector<std::string> keys = {"on",     "os",     "cpu",         "python",
                                           "ignore", "strict", "with-toolkit"};
    const std::string hint = did_you_mean(value.key, keys);
    value.fail(formatted("[tool.willrun] has no key \"{}\"{} The keys are {}", value.key,
                         hint.empty() ? "." : hint, list_in_words(keys)));
  }

  void note(const std::string& key, std::vector<std::string> values) {
    request_->settings.keys.push_back({key, std::move(values)});
  }

  void switch_on(const std::string& key, bool& is_on) {
    if (!std::exchange(is_on, true)) note(key, {});
  }

  void take_machines(const LockValue& value) {
    const std::vector<std::string> names = texts_of_setting(value);
    // Otherwise the check would become a survey, which always passes.
    if (names.empty()) value.fail("\"on\" names no machine");
    MachineRequest& machines = request_->machines;
    if (!machines.names.empty()) return;
    const std::string& file = request_->settings.file;
    machines.names = names;
    machines.folder = file.substr(0, file.find_last_of(host::kIsWindows ? "/\\" : "/") + 1);
    machines.origin = formatted("{}: line {}", file, value.line);
    note(value.key, names);
  }

  void take_host(const LockValue& value, std::string HostFlags::* field) {
    HostFlags alone;
    alone.*field = text_of_setting(value, value.key);
    Machine trial;
    with_error_context(formatted("line {}", value.line),
                       [&] { assume_host(trial, alone, *catalog_); });
    std::string& flag = request_->machines.host.*field;
    if (!flag.empty() || is_for_here_) return;
    flag = alone.*field;
    note(value.key, {flag});
  }

  void take_ignored(const LockValue& value) {
    const std::vector<std::string> lists = texts_of_setting(value);
    std::vector<std::string> names = with_error_context(formatted("line {}", value.line),
                                                        [&] { return split_package_names(lists); });
    for (const std::string& name : names) {
      if (!parse_project_name(name))
        value.fail(formatted(
            "\"{}\" is not the name of a package; give it without a version or a pattern", name));
    }
    // What --package asks for is checked.
    std::erase_if(names, [&](const std::string& name) {
      return contains(request_->packages, parse_project_name(name), parse_project_name);
    });
    if (!request_->ignored.empty() || names.empty()) return;
    request_->ignored = names;
    note(value.key, std::move(names));
  }

  const SettingsChoice* choice_;
  const Catalog* catalog_;
  CheckRequest* request_;
  bool is_for_here_;  // the table's host is that of other machines
};

}  // namespace

void apply_project_settings(const SettingsChoice& choice, const Catalog& catalog,
                            CheckRequest& request) {
  if (choice.is_off) return;
  std::optional<SettingsFile> file =
      choice.file.empty() ? nearest_settings() : named_settings(choice.file);
  if (!file) return;
  request.settings.file = file->path;
  std::ranges::stable_sort(file->table.items, {}, &LockValue::line);
  SettingsReader reader(choice, catalog, request);
  with_error_context(file->path, [&] {
    for (const LockValue& value : file->table.items) reader.take(value);
  });
}

}  // namespace willrun
