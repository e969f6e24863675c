#include "lock_targets.h"

#include <stdexcept>
#include <string>

#include "base/encoding.h"
#include "base/text.h"
#include "lock/lock_file.h"
#include "tree.h"
#include "wheels/resolvers/requirements_file.h"

namespace willrun::fuzz {
namespace {

/// It is shown, and may become part of a path.
void require_plain_name(const std::string& name) {
  if (printable(name) != name || name.find_first_of("/\\") != std::string::npos)
    throw std::logic_error("no plain name: " + printable(name));
}

void check_plan(const InstallPlan& plan) {
  if (plan.host.platform.os.empty() || plan.host.platform.cpu.empty() || !plan.host.python)
    throw std::logic_error("the plan leaves its host open");
  for (const LockedPackage& package : plan.packages) {
    if (package.name.empty() || package.line == 0)
      throw std::logic_error("a package has no name or no line");
    require_plain_name(package.name + package.version + join(package.dependencies, " ") +
                       join(package.other_wheels, " "));
    if (package.wheel) require_plain_name(package.wheel->name + package.wheel->sha256);
  }
}

void read_and_plan(LockFormat format, std::string_view text, std::string_view pyproject = {}) {
  static_cast<void>(lock_format_of("input", text));
  const LockFile lock(format, text, {"/project", std::string(pyproject)});
  const HostInfo windows{.platform = {"windows", "x86_64"}, .python = PythonAbi::parse("3.13t")};
  const HostInfo mac{
      .platform = {"macos"}, .os_version = Version{14}, .python = PythonAbi::parse("3.12")};
  for (const HostInfo& host : {HostInfo{}, windows, mac}) check_plan(lock.plan_for(host, {}));
  check_plan(lock.plan_for({}, {.extras = {"cpu"}}, PythonAbi::parse("3.12")));
  check_plan(lock.plan_for(mac, {.has_all_extras = true, .has_default_groups = false}));
}

}  // namespace

void pylocks(std::string_view input) { read_and_plan(LockFormat::Pylock, input); }

void uv_locks(std::string_view input) {
  const std::string_view lock = input.substr(0, input.find(kTreeMark));
  input.remove_prefix(lock.size());
  consume_prefix(input, kTreeMark);
  require_plain_name(join(uv_project_dependencies(lock), " "));
  read_and_plan(LockFormat::Uv, lock, input);
}

void pip_reports(std::string_view input) { read_and_plan(LockFormat::PipReport, input); }

void requirements(std::string_view input) {
  static_cast<void>(urls_in(without_url_secrets(input)));
  for (auto& [number, text] : logical_lines(decode_document(input), {{"TOKEN", "secret"}})) {
    const RequirementLine line = classify_requirement(std::move(text));
    require_plain_name(line.name);
    if (line.name.starts_with('-')) throw std::logic_error("a name is an option: " + line.name);
  }
  const RequirementLine single = single_requirement(input);
  if (logical_lines(single.text + "\nnext", {}).size() != 2)
    throw std::logic_error("a requirement is not one line");
}

}  // namespace willrun::fuzz
