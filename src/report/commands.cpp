// The only place that knows how pip, uv and conda spell an action. base/shell does the quoting.

#include "report/commands.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/text.h"
#include "model/pep508.h"

namespace willrun {
namespace {

using Words = std::vector<std::string>;
using ToolKind = PackageTool::Kind;

Words pip_words(const PackageTool& tool, const std::string& verb, Words pip_flags = {}) {
  Words words = {"uv", "pip", verb, "--python", tool.program};
  if (tool.kind == ToolKind::Pip) {
    words = {tool.program, "-m", "pip", verb};
    if (tool.ignores_user_site) words.insert(words.begin() + 1, "-s");
    append(words, std::move(pip_flags));
  }
  if (tool.is_managed) words.emplace_back("--break-system-packages");
  return words;
}

Words names_of(const Install& install) {
  Words names;
  names.reserve(install.requirements.size());
  for (const std::string& each : install.requirements) names.push_back(name_in_requirement(each));
  return names;
}

/// The project's own settings name any other index.
Words uv_add_words(const Install& install, Words flags) {
  using Mode = InstallOptions::Mode;
  const Mode mode = install.options.mode;
  Words words = {"uv", "add", "--project", install.tool.prefix};
  append(words, std::move(flags));
  for (const std::string& name : mode == Mode::Usual ? Words() : names_of(install)) {
    append(words, {mode == Mode::Upgrade ? "--upgrade-package" : "--reinstall-package", name});
    if (mode == Mode::FromSource) append(words, {"--no-binary-package", name});
  }
  if (mode == Mode::FromSource) words.emplace_back("--no-cache");
  if (install.options.allows_prerelease) append(words, {"--prerelease", "allow"});
  append(words, install.requirements);
  return words;
}

Words install_words(const Install& install, Words flags = {}) {
  using Mode = InstallOptions::Mode;
  const auto& [tool, requirements, options] = install;
  if (tool.kind == ToolKind::UvProject) return uv_add_words(install, std::move(flags));
  const bool is_conda = tool.kind == ToolKind::Conda;
  Words words = is_conda ? Words{tool.program, "install", "-y"} : pip_words(tool, "install");
  append(words, std::move(flags));
  switch (options.mode) {
    case Mode::Usual: break;
    case Mode::Upgrade: words.emplace_back(is_conda ? "--update-specs" : "--upgrade"); break;
    case Mode::Overwrite:
      words.emplace_back(tool.kind == ToolKind::Pip ? "--ignore-installed" : "--force-reinstall");
      break;
    case Mode::Reinstall:
    case Mode::FromSource: words.emplace_back("--force-reinstall"); break;
  }
  if (is_conda && !tool.prefix.empty()) append(words, {"-p", tool.prefix});
  if (!options.with_dependencies) words.emplace_back("--no-deps");
  if (options.allows_prerelease) words.emplace_back("--pre");
  if (options.mode == Mode::FromSource)
    append(words, {"--no-cache-dir", "--no-binary", join(names_of(install), ",")});
  append(words, requirements);
  if (!options.index.empty()) append(words, {"--index-url", options.index});
  return words;
}

/// Fails where the install would, and leaves the environment as it is.
Words trial_words(Install install) {
  if (install.tool.kind == ToolKind::UvProject) return install_words(install, {"--no-sync"});
  // What is installed must not count, since it is about to go.
  install.options.mode = InstallOptions::Mode::Reinstall;
  return install_words(install, {"--dry-run"});
}

Words removal_words(const Removal& removal) {
  const PackageTool& tool = removal.tool;
  Words words = pip_words(tool, "uninstall", {"-y"});
  if (tool.kind == ToolKind::UvProject)
    words = {"uv", "remove", "--project", tool.prefix, "--no-sync"};
  if (tool.kind == ToolKind::Conda) {
    // --force leaves the packages that need these, which the next command satisfies again.
    words = {tool.program, "remove", "-y", "--force"};
    if (!tool.prefix.empty()) append(words, {"-p", tool.prefix});
  }
  append(words, removal.names);
  return words;
}

/// One line, so that pasting it cannot run the rest after a failure. Windows PowerShell lacks &&.
std::string each_if_the_last_succeeds(const std::vector<Words>& commands, Shell shell) {
  Words lines;
  lines.reserve(commands.size());
  for (const Words& words : commands) lines.push_back(command_line(words, shell));
  if (shell != Shell::PowerShell) return join(lines, " && ");
  std::string line = join(lines, "; if ($?) { ");
  for (size_t i = 1; i < lines.size(); ++i) line += " }";
  return line;
}

std::vector<Words> system_install_words(const InstallSystemPackages& install) {
  constexpr std::array kPrograms = {"apt-get", "dnf", "zypper"};
  Words words = {kPrograms.at(static_cast<size_t>(install.manager)), "install", "-y"};
  append(words, install.names);
  if (!install.is_in_container) words.insert(words.begin(), "sudo");
  if (install.is_in_container && install.manager == InstallSystemPackages::Manager::Apt)
    return {{"apt-get", "update"}, words};
  return {words};
}

struct CommandWriter {
  Shell shell = Shell::Posix;

  std::string operator()(const SetVariable& set) const {
    return set_command(set.name, set.value, shell);
  }
  std::string operator()(const PrependToVariable& list) const {
    return list.is_empty ? set_command(list.name, list.entry, shell)
                         : prepend_command(list.name, list.entry, shell);
  }
  std::string operator()(const UnsetVariable& unset) const {
    return unset_command(unset.name, shell);
  }
  std::string operator()(const Install& install) const {
    return command_line(install_words(install), shell);
  }
  std::string operator()(const Uninstall& uninstall) const {
    std::vector<Words> commands = {trial_words(uninstall.replacement)};
    for (const Removal& removal : uninstall.removals) commands.push_back(removal_words(removal));
    return each_if_the_last_succeeds(commands, shell);
  }
  std::string operator()(const InstallSystemPackages& install) const {
    return each_if_the_last_succeeds(system_install_words(install), shell);
  }
  std::string operator()(const RunProgram& run) const { return command_line(run.words, shell); }
  std::string operator()(const RunScript& run) const { return run.line; }
  std::string operator()(const EditRequirements& /*edit*/) const { return {}; }

  std::string operator()(const SetBuildTargets& setting) const {
    const std::string list = join(setting.targets, ";");
    const bool is_cmakes = setting.through == SetBuildTargets::Through::CMake;
    // Even one target gets quotes, since people go on to edit the list.
    if (shell == Shell::Posix && list.find_first_of("\"$`\\!") == std::string::npos) {
      return is_cmakes ? formatted("cmake -D{}=\"{}\" .", setting.name, list)
                       : formatted("export {}=\"{}\"", setting.name, list);
    }
    return is_cmakes ? command_line({"cmake", formatted("-D{}={}", setting.name, list), "."}, shell)
                     : set_command(setting.name, list, shell);
  }
};

/// In a Dockerfile's double quotes, only these three are special.
std::string in_dockerfile(std::string_view value) {
  std::string text;
  for (const char c : printable(value))
    text.append(c == '"' || c == '$' || c == '\\' ? "\\" : "") += c;
  return text;
}

struct DockerfileWriter {
  std::string operator()(const SetVariable& set) const {
    return formatted("ENV {}=\"{}\"", set.name, in_dockerfile(set.value));
  }

  std::string operator()(const PrependToVariable& list) const {
    if (list.is_empty) return (*this)(SetVariable{list.name, list.entry});
    return formatted("ENV {0}=\"{1}:${{{0}}}\"", list.name, in_dockerfile(list.entry));
  }

  std::string operator()(const UnsetVariable& unset) const {
    return (*this)(SetVariable{unset.name});
  }

  std::string operator()(const SetBuildTargets& setting) const {
    if (setting.through == SetBuildTargets::Through::CMake)
      return "RUN " + CommandWriter{}(setting);
    return (*this)(SetVariable{setting.name, join(setting.targets, ";")});
  }

  template <typename Command>
  std::string operator()(const Command& command) const {
    return "RUN " + CommandWriter{}(command);
  }
};

/// A string of JSON's is one of TOML's too.
std::string toml_string(const std::string& text) { return Json(valid_utf8(text)).dump(); }

std::string toml_list(std::string_view key, Words values) {
  std::ranges::transform(values, values.begin(), toml_string);
  return formatted("{} = [{}]", key, join(values, ", "));
}

/// An explicit index serves only the packages that name it, and not all of the project's.
Words pyproject_lines(const EditRequirements& edit) {
  Words lines;
  if (!edit.requirements.empty())
    lines = {"[project]", toml_list("dependencies", edit.requirements)};
  Words settings;
  if (!edit.constraints.empty())
    settings.push_back(toml_list("constraint-dependencies", edit.constraints));
  if (!edit.excluded.empty()) settings.push_back(toml_list("exclude-dependencies", edit.excluded));
  if (edit.allows_prerelease) settings.emplace_back("prerelease = \"allow\"");
  if (!settings.empty()) lines.emplace_back("[tool.uv]");
  append(lines, std::move(settings));
  if (edit.index.empty()) return lines;
  const std::string name = toml_string("torch-" + join(lower_words(base_name(edit.index)), "-"));
  lines.emplace_back("[tool.uv.sources]");
  for (const std::string& each : edit.requirements)
    lines.push_back(formatted("{} = {{ index = {} }}", name_in_requirement(each), name));
  append(lines, {"[[tool.uv.index]]", "name = " + name, "url = " + toml_string(edit.index),
                 "explicit = true"});
  return lines;
}

}  // namespace

std::vector<std::string> lines_of(const EditRequirements& edit) {
  if (edit.file == EditRequirements::File::Pyproject) return pyproject_lines(edit);
  Words lines;
  if (!edit.index.empty()) lines.push_back("--extra-index-url " + edit.index);
  if (edit.allows_prerelease) lines.emplace_back("--pre");
  append(lines, edit.requirements);
  append(lines, edit.constraints);
  return lines;
}

std::vector<std::string> commands_of(const Fix& fix) {
  std::vector<std::string> commands;
  commands.reserve(fix.actions.size());
  for (const Action& action : fix.actions) {
    if (std::holds_alternative<EditRequirements>(action)) continue;
    commands.push_back(fix.is_for_dockerfile ? std::visit(DockerfileWriter{}, action)
                                             : std::visit(CommandWriter{fix.shell}, action));
  }
  return commands;
}

}  // namespace willrun
