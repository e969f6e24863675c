#include "app/lock_source.h"

#include <algorithm>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/without_login.h"
#include "host/files.h"
#include "model/pep508.h"
#include "pyenv/install.h"
#include "wheels/resolution.h"

namespace willrun {
namespace {

constexpr std::string_view kRequirementScheme = "pypi:";
constexpr size_t kTellingFrontOfLock = 4096;

/// Such a file has no mark of its own, so only its name tells.
bool is_named_as_requirements(const std::string& path) {
  const std::string name = lower(base_name(path));
  const bool is_about_them = matches_pattern(name, "*req*") || name.starts_with("constraints") ||
                             matches_pattern(lower(base_name(parent_path(path))), "req*");
  return is_about_them &&
         (name.ends_with(".txt") || name.ends_with(".in") || name.ends_with(".lock"));
}

std::string read_lock_text(const std::string& path) {
  constexpr size_t kLargestLockText = 256U << 20U;
  return decode_document(host::read_stream(path, kLargestLockText));
}

/// The resolver's lock is not the user's, so the lines to name are those of the requirements. Their
/// hashes are compared here, since uv does that only as it installs.
void relate_to_requirements(LockedPackage& package, const ResolvedRequirements& resolved) {
  const auto* asked =
      find_first(resolved.asked, [&](const auto& each) { return each.name == package.name; });
  package.line = asked != nullptr ? asked->line : 0;
  package.is_direct = asked != nullptr;
  if (asked == nullptr || !package.wheel || package.wheel->sha256.empty()) return;
  // Several lines, each with its marker, may name the package.
  const auto allows = [&](const ResolvedRequirements::Asked& each) {
    return each.name == package.name &&
           (each.sha256.empty() || contains(each.sha256, package.wheel->sha256));
  };
  if (std::ranges::none_of(resolved.asked, allows)) {
    throw Error(
        formatted("line {}: {} has the sha256 {}, which is not among the hashes given for it",
                  package.line, package.wheel->name, package.wheel->sha256));
  }
}

/// Files that people may take for a lock.
void refuse_other_tools_file(const std::string& path) {
  const std::string name = lower(base_name(path));
  if (name == "pyproject.toml")
    throw Error(
        "it names no wheels; check the project's uv.lock or pylock.toml, which uv lock or pip lock "
        "makes");
  if (name == "poetry.lock" || name == "pdm.lock" || name == "pipfile.lock")
    throw Error(
        "willrun does not read this tool's locks; export it as pylock.toml or requirements.txt, "
        "and check that");
}

}  // namespace

WheelAccess wheel_access(const CheckRequest& request, const Progress& progress) {
  WheelAccess access{.variables = request.target.variables,
                     .folders = request.locks.wheel_folders,
                     .may_download = request.locks.may_download,
                     .progress = progress};
  for (const std::string& folder : access.folders) {
    if (!host::is_folder(folder))
      throw Error(formatted("--find-links {} is no folder", without_login(folder)));
  }
  for (const auto& [name, separators] :
       {std::pair("UV_FIND_LINKS", ","), {"PIP_FIND_LINKS", " "}}) {
    const std::string list = value_in(access.variables, name);
    for (const std::string_view each : split(list, separators)) {
      if (host::is_folder(std::string(each))) access.folders.emplace_back(each);
    }
  }
  return access;
}

LockSource::LockSource(const std::string& path, const CheckRequest& request)
    : request_(&request), path_(without_login(path)) {
  if (std::string_view rest = path; consume_prefix(rest, kRequirementScheme)) {
    if (!Pep508Requirement::parse(trim(rest)))
      throw Error("a requirement must follow pypi:, as in pypi:torch==2.8.0");
    requirement_ = trim(rest);
  }
}

std::optional<LockSource> LockSource::find(const std::string& path, const CheckRequest& request) {
  const FileTree& files = *request.target.files;
  if (path.starts_with(kRequirementScheme) && !files.exists(path)) return LockSource(path, request);
  const std::optional<std::string> front = files.read_front(path, kTellingFrontOfLock);
  if (!front) return std::nullopt;
  refuse_other_tools_file(path);
  const std::optional<LockFormat> format = lock_format_of(path, decode_text(*front));
  if (!format && !is_named_as_requirements(path)) return std::nullopt;
  LockSource source(path, request);
  const std::string folder = parent_path(path);
  source.surroundings_ = {folder, files.read_text(join_path(folder, "pyproject.toml"))};
  if (format) source.lock_.emplace(*format, read_lock_text(path), source.surroundings_);
  return source;
}

LockSource LockSource::earlier(const std::string& path) const {
  LockSource source(path, *request_);
  if (source.names_network()) return source;
  source.surroundings_ = surroundings_;
  const std::string text = read_lock_text(path);
  if (const auto format =
          lock_format_of(path, std::string_view(text).substr(0, kTellingFrontOfLock))) {
    source.lock_.emplace(*format, text, surroundings_);
  } else if (lock_ && !is_named_as_requirements(path)) {
    throw Error("it is no pylock.toml, uv.lock or report of pip's");
  } else if (host::status(path).type != EntryType::File) {
    throw Error("requirements are read by uv or pip, so they must be in a file and not in a pipe");
  }
  return source;
}

EditRequirements::File LockSource::edited() const {
  const bool is_projects =
      lock_ && (lock_->format() == LockFormat::Uv ||
                (lock_->format() == LockFormat::Pylock && !surroundings_.pyproject.empty()));
  return is_projects ? EditRequirements::File::Pyproject : EditRequirements::File::Requirements;
}

std::optional<PythonAbi> LockSource::likely_python(bool takes_active) const {
  const Target& target = request_->target;
  std::optional<PythonInstall> install;
  if (!surroundings_.folder.empty()) {
    const std::string pinned =
        target.files->read_text(join_path(surroundings_.folder, ".python-version"));
    for (const std::string_view line : split(pinned, "\r\n")) {
      if (auto python = PythonAbi::parse(trim(line))) return python;
    }
    install = find_python_install(join_path(surroundings_.folder, ".venv"), target);
  }
  if (!install && takes_active) install = find_active_python(target);
  return install ? PythonAbi::parse(install->python_name()) : std::nullopt;
}

LockSource::Planned LockSource::resolve_for(HostInfo host) const {
  constexpr PythonAbi kUsualPython{{3, 12}};
  if (host.platform.os.empty()) host.platform.os = "linux";
  if (host.platform.cpu.empty()) host.platform.cpu = "x86_64";
  if (!host.python) host.python = likely_python(true).value_or(kUsualPython);
  ResolveRequest request{.file = file(),
                         .host = host,
                         .wheel_folders = request_->locks.wheel_folders,
                         .may_use_network = names_network() || request_->locks.may_download,
                         .variables = request_->target.variables};
  if (names_network()) request.requirements = {requirement_};
  std::optional<ResolvedRequirements> resolved = resolve_requirements(request);
  if (!resolved) return {.plan = {.host = std::move(host)}, .is_resolved = false};
  InstallPlan plan = LockFile(resolved->format, resolved->text, {.folder = "."}).plan_for(host, {});
  for (const std::string& name : resolved->source_only) {
    if (!contains(plan.packages, name, &LockedPackage::name))
      plan.packages.push_back({.name = name, .has_source = true});
  }
  std::ranges::sort(plan.packages, {}, &LockedPackage::name);
  for (LockedPackage& package : plan.packages) relate_to_requirements(package, *resolved);
  return {.plan = std::move(plan),
          .is_pips = resolved->format == LockFormat::PipReport,
          .index_urls = std::move(resolved->index_urls),
          .left_out = std::move(resolved->source_only)};
}

LockSource::Planned LockSource::plan_for(const Machine& machine) const {
  const LockChoice& choice = request_->locks.choice;
  if (lock_) {
    return {.plan = lock_->plan_for(machine.host, choice, likely_python(machine.is_here())),
            .is_pips = lock_->format() == LockFormat::PipReport,
            .index_urls = indexes_in_pyproject(surroundings_.pyproject)};
  }
  if (!choice.extras.empty() || !choice.groups.empty())
    throw Error("only a lock file has extras and groups; name a requirement's as in torch[opt]");
  return resolve_for(machine.host);
}

}  // namespace willrun
