// Where Python's site module would look, worked out from the files alone.

#include "pyenv/install.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "pyenv/known/nvidia.h"
#include "pyenv/known/torch.h"
#include "pyenv/uv_project.h"

namespace willrun {
namespace {

std::optional<Version> minor_release(std::string_view text) {
  auto version = Version::leading(text);
  if (!version || version->minor == 0) return std::nullopt;
  version->patch = 0;
  return version;
}

bool is_site_name(std::string_view name) {
  return name == "site-packages" || name == "dist-packages";
}

bool is_package_record(const std::string& name) { return name.ends_with(".dist-info"); }

bool is_interpreter_name(std::string_view file) {
  const std::string name = lower(file);
  std::string_view rest = name;
  consume_suffix(rest, ".exe");
  return consume_prefix(rest, "python") &&
         rest.find_first_not_of("0123456789.tw") == std::string::npos;
}

std::vector<std::string> folders_in(const Target& target, const std::string& name) {
  const std::string list = value_in(target.variables, name);
  const auto folders = split(list, target.list_separator());
  return {folders.begin(), folders.end()};
}

std::string interpreter_in(const FileTree& files, const std::string& prefix) {
  for (const char* name : {"bin/python", "bin/python3", "Scripts/python.exe", "python.exe"}) {
    if (files.exists(join_path(prefix, name))) return join_path(prefix, name);
  }
  return {};
}

/// "python3.12", or "python3.13t" for a free-threaded one; the newest if `version` is not known.
std::string library_name(const FileTree& files, const std::string& prefix,
                         std::optional<Version>& version) {
  std::string best;
  std::optional<Version> found;
  for (const char* lib : {"lib", "lib64"}) {
    for (const std::string& name : files.names_in(join_path(prefix, lib))) {
      if (!name.starts_with("python3.")) continue;
      const auto its = minor_release(name.substr(name.find('3')));
      if (version ? its != version : its <= found) continue;
      best = name;
      found = its;
    }
  }
  if (found) version = found;
  return best;
}

std::optional<Version> windows_version(const FileTree& files, const std::string& prefix) {
  for (const std::string& name : files.names_in(prefix)) {
    if (matches_pattern(lower(name), "python3#*.dll"))
      return minor_release("3." + name.substr(name.find('3') + 1));
  }
  return std::nullopt;
}

/// Debian and Fedora keep what pip installs apart from their own packages.
std::vector<std::string> site_folders_of(const std::string& prefix, const std::string& library) {
  std::vector<std::string> folders = {prefix + "/Lib/site-packages"};
  if (library.empty()) return folders;
  for (const char* top : {"local/lib64", "local/lib", "lib64", "lib"}) {
    for (const char* site : {"site-packages", "dist-packages"})
      folders.push_back(formatted("{}/{}/{}/{}", prefix, top, library, site));
  }
  folders.push_back(prefix + "/lib/python3/dist-packages");
  return folders;
}

std::string user_site(const PythonInstall& install, const std::string& library,
                      const Target& target) {
  if (!value_in(target.variables, "PYTHONNOUSERSITE").empty() || !install.version ||
      install.is_portable)
    return {};
  std::string base = value_in(target.variables, "PYTHONUSERBASE");
  const std::string home = value_in(target.variables, install.windows ? "APPDATA" : "HOME");
  if (base.empty() && home.empty()) return {};
  if (base.empty()) base = home + (install.windows ? "/Python" : "/.local");
  return install.windows ? formatted("{}/Python{}{}/site-packages", base, install.version->major,
                                     install.version->minor)
                         : formatted("{}/lib/{}/site-packages", base, library);
}

/// A .pth file may name another folder of installed packages.
std::vector<std::string> sites_named_in(const FileTree& files, const std::string& site) {
  std::vector<std::string> folders;
  std::set<std::string> seen;
  for (const std::string& name : files.names_in(site)) {
    const std::string lines = name.ends_with(".pth") ? files.read_text(join_path(site, name)) : "";
    for (const std::string_view line : split(lines, "\r\n")) {
      const std::string folder = join_path(site, trim(line));
      if (!files.is_folder(folder) || !seen.insert(files.real_path(folder)).second) continue;
      if (std::ranges::any_of(files.names_in(folder), is_package_record)) folders.push_back(folder);
    }
  }
  return folders;
}

void add_sites(const FileTree& files, PythonInstall& install,
               const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    if (folder.empty() || !files.is_folder(folder) ||
        contains(install.site_folders, files.real_path(folder)))
      continue;
    install.site_folders.push_back(files.real_path(folder));
    for (const std::string& named : sites_named_in(files, folder))
      add_unique(install.site_folders, files.real_path(named));
  }
}

/// The program in the history's first command, as in "# cmd: /opt/bin/micromamba create".
std::string conda_tool(const FileTree& files, const std::string& prefix) {
  const std::string history = files.read_text(prefix + "/conda-meta/history");
  const auto words = split(value_of(history, "# cmd", ':'), " ");
  for (const char* tool : {"micromamba", "mamba"}) {
    if (!words.empty() && base_name(words.front()).starts_with(tool)) return tool;
  }
  return "conda";
}

/// What decides the commands that change it.
void find_tools(const FileTree& files, const std::string& library, PythonInstall& install) {
  const std::string& prefix = install.prefix;
  if (install.kind == EnvironmentKind::Conda) install.conda = conda_tool(files, prefix);
  if (install.kind == EnvironmentKind::Uv) install.uv_project = find_uv_project(files, prefix);
  install.is_managed = install.kind == EnvironmentKind::System &&
                       files.exists(formatted("{}/lib/{}/EXTERNALLY-MANAGED", prefix, library));
  install.is_portable =
      install.windows && std::ranges::any_of(files.names_in(prefix), [](const std::string& name) {
        return matches_pattern(lower(name), "python*._pth");
      });
}

std::optional<PythonInstall> install_at(const std::string& prefix, const std::string& interpreter,
                                        const Target& target) {
  const FileTree& files = *target.files;
  PythonInstall install{.prefix = prefix, .interpreter = interpreter};
  const std::string settings = files.read_text(prefix + "/pyvenv.cfg");
  const auto setting = [&](std::string_view key) { return value_of(settings, key, '='); };
  const bool is_venv = files.exists(prefix + "/pyvenv.cfg");
  if (files.is_folder(prefix + "/conda-meta")) install.kind = EnvironmentKind::Conda;
  if (is_venv) install.kind = setting("uv").empty() ? EnvironmentKind::Venv : EnvironmentKind::Uv;
  if (install.kind == EnvironmentKind::System && interpreter.empty()) return std::nullopt;

  install.version =
      minor_release(setting("version").empty() ? setting("version_info") : setting("version"));
  if (!install.version && !interpreter.empty()) {
    const std::string name(base_name(files.real_path(interpreter)));
    install.version = minor_release(name.substr(std::min(name.find('3'), name.size())));
  }
  const std::string library = library_name(files, prefix, install.version);
  install.is_free_threaded = library.ends_with('t');
  install.windows = library.empty() && files.is_folder(prefix + "/Lib");
  if (!install.version && install.windows) install.version = windows_version(files, prefix);
  std::vector<std::string> own = site_folders_of(prefix, library);
  // Debian's own Python leaves these to one that was built from source.
  if (prefix == "/usr" && files.exists("/etc/debian_version")) {
    std::erase_if(own, [](const std::string& each) {
      return matches_pattern(each, "/usr/local/*/site-packages");
    });
  }
  if (const std::string folder = formatted("{}/lib/{}", prefix, library); files.is_denied(folder))
    throw Error(formatted("{}: permission denied", tidy_path(folder)));
  const bool has_conda_records =
      std::ranges::any_of(files.names_in(prefix + "/conda-meta"),
                          [](const std::string& name) { return name.ends_with(".json"); });
  if (!is_venv && !has_conda_records &&
      std::ranges::none_of(own, [&](const std::string& each) { return files.is_folder(each); }))
    return std::nullopt;

  find_tools(files, library, install);
  const bool sees_base = is_venv && lower(setting("include-system-site-packages")) == "true";
  add_sites(files, install, folders_in(target, "PYTHONPATH"));
  if (is_venv) add_sites(files, install, own);
  if (!is_venv || sees_base) add_sites(files, install, {user_site(install, library, target)});
  add_sites(files, install, own);
  if (is_venv && !setting("home").empty()) {
    const std::string home = files.real_path(std::string(setting("home")));
    install.base = install.windows ? home : parent_path(home);
    if (sees_base) add_sites(files, install, site_folders_of(install.base, library));
  }
  return install;
}

std::optional<PythonInstall> install_of_interpreter(const std::string& path, const Target& target) {
  const FileTree& files = *target.files;
  const auto prefix_of = [](const std::string& interpreter) {
    const std::string folder = parent_path(interpreter);
    const std::string name = lower(base_name(folder));
    return name == "bin" || name == "scripts" ? parent_path(folder) : folder;
  };
  // A virtual environment's interpreter is a link out of it.
  std::string interpreter = files.path_in_real_folder(path);
  if (!files.exists(prefix_of(interpreter) + "/pyvenv.cfg")) interpreter = files.real_path(path);
  return install_at(prefix_of(interpreter), interpreter, target);
}

/// pyenv's shims are scripts that choose by a variable, the nearest .python-version, or a default.
std::string behind_shim(const std::string& shim, const Target& target) {
  const FileTree& files = *target.files;
  const std::string root = parent_path(parent_path(shim));
  std::string choice = value_in(target.variables, "PYENV_VERSION");
  for (std::string at = files.real_path(target.folder); choice.empty(); at = parent_path(at)) {
    choice = files.read_text(join_path(at, ".python-version"));
    if (at == "/" || at == ".") break;
  }
  if (choice.empty()) choice = files.read_text(root + "/version");
  const auto names = split(choice, ": \r\n");
  if (names.empty()) return {};
  std::string best(names.front());
  for (const std::string& name : files.names_in(root + "/versions")) {
    if (name.starts_with(std::string(names.front()) + ".") &&
        Version::leading(name) >= Version::leading(best))
      best = name;
  }
  return interpreter_in(files, formatted("{}/versions/{}", root, best));
}

}  // namespace

std::optional<PythonInstall> find_python_install(const std::string& path, const Target& target) {
  const FileTree& files = *target.files;
  std::optional<PythonInstall> install;
  const std::string real = files.real_path(path);
  if (!files.is_folder(path)) {
    if (!is_interpreter_name(base_name(path)) || !files.exists(path)) return std::nullopt;
    const bool is_shim = base_name(parent_path(real)) == "shims";
    const std::string interpreter = is_shim ? behind_shim(real, target) : path;
    if (!interpreter.empty()) install = install_of_interpreter(interpreter, target);
  } else if (is_site_name(base_name(real))) {
    install = find_python_around(real + "/", target);
    if (!install) install = {.prefix = real, .site_folders = {real}};
  } else {
    install = install_at(real, interpreter_in(files, real), target);
    if (install && install->kind == EnvironmentKind::System) install->around = real;
    // As `pip install --target` makes. One package alone may be an unpacked wheel.
    if (!install && std::ranges::count_if(files.names_in(real), is_package_record) > 1)
      install = {.prefix = real, .site_folders = {real}};
  }
  if (install) install->path = path;
  return install;
}

std::optional<PythonInstall> find_project_python(const std::string& folder, const Target& target) {
  const FileTree& files = *target.files;
  std::vector<std::string> names = files.names_in(folder);
  names.emplace_back(".pixi/envs/default");
  std::erase_if(names, [&](const std::string& name) {
    const std::string path = join_path(folder, name);
    return !files.exists(path + "/pyvenv.cfg") && !files.is_folder(path + "/conda-meta");
  });
  if (contains(names, ".venv")) names = {".venv"};
  if (names.size() != 1) return std::nullopt;
  auto install = find_python_install(join_path(folder, names.front()), target);
  if (!install) return std::nullopt;
  install->path = folder;
  install->around = files.real_path(folder);
  install->is_in_project = true;
  return install;
}

std::optional<PythonInstall> find_active_python(const Target& target) {
  const FileTree& files = *target.files;
  for (const std::string& path :
       {value_in(target.variables, "VIRTUAL_ENV"), value_in(target.variables, "CONDA_PREFIX"),
        tidy_path(join_path(target.folder, ".venv"))}) {
    if (auto install = path.empty() ? std::nullopt : find_python_install(path, target))
      return install;
  }
  for (const std::string& place : folders_in(target, "PATH")) {
    for (const char* name : {"python", "python3", "python.exe"}) {
      std::string path = join_path(place, name);
      if (!files.exists(path)) continue;
      if (base_name(place) == "shims") path = behind_shim(path, target);
      if (auto install = path.empty() ? std::nullopt : find_python_install(path, target))
        return install;
    }
  }
  return std::nullopt;
}

std::optional<PythonInstall> find_python_around(const std::string& file, const Target& target) {
  const FileTree& files = *target.files;
  constexpr int kMostLevels = 4;  // from prefix/local/lib/python3.12/dist-packages
  std::string site = parent_path(file);
  while (!is_site_name(base_name(site)) && site != parent_path(site)) site = parent_path(site);
  if (!is_site_name(base_name(site))) return std::nullopt;
  site = files.real_path(site);
  std::string prefix = site;
  for (int level = 0; level < kMostLevels; ++level) {
    prefix = parent_path(prefix);
    auto install = install_at(prefix, interpreter_in(files, prefix), target);
    if (!install || !contains(install->site_folders, site)) continue;
    install->path = prefix;
    return install;
  }
  return std::nullopt;
}

std::optional<PythonInstall> find_python_around_any(const std::vector<std::string>& files,
                                                    const Target& target) {
  for (const std::string& file : files) {
    if (auto install = find_python_around(file, target)) return install;
  }
  return std::nullopt;
}

std::vector<std::string> wheel_library_folders(const FileTree& files,
                                               const PythonInstall& install) {
  std::vector<std::string> folders = {install.prefix + "/lib", install.prefix + "/Library/bin"};
  for (const std::string& site : install.site_folders) {
    folders.push_back(torch_library_folder(site));
    append(folders, nvidia_library_folders(files, site, install.windows));
  }
  return folders;
}

}  // namespace willrun
