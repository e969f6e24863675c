#include "app/session.h"

#include "app/pick.h"
#include "app/user_catalog.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "host/child.h"
#include "loader/rocm_install.h"

namespace willrun {
namespace {

constexpr const char* kRocmVariable = "WILLRUN_ROCM";

host::ProbeOptions embedded_probes() {
  constexpr const char* kVariable = "WILLRUN_TIMEOUT";
  host::ProbeOptions options{.program = host::probe_program()};
  if (const std::string seconds = host::variable_text(kVariable); !seconds.empty())
    options.deadline = with_error_context(kVariable, [&] { return parse_seconds(seconds); });
  return options;
}

}  // namespace

Session::Session(std::vector<std::string> names)
    : catalog_(std::make_shared<const Catalog>(load_user_catalog(""))), names_(std::move(names)) {
  if (names_.empty() || names_ == std::vector<std::string>{"here"}) {
    live_.emplace(*catalog_, embedded_probes());
    look_at_live_machine();
  } else {
    found_ = find_machines({.names = names_, .probes = embedded_probes()}, *catalog_);
  }
}

void Session::look_at_live_machine() {
  if (live_) found_.machines = {live_->machine()};
}

Session Session::with_fresh_memory() const {
  Session fresh = *this;
  if (fresh.live_) fresh.live_->refresh_free_memory();
  fresh.look_at_live_machine();
  return fresh;
}

const Machine& Session::machine() const {
  throw_if_any(found_.errors);
  if (found_.machines.size() != 1)
    throw Error("this is a question for one machine, and several are named");
  return found_.machines.front();
}

CheckRequest Session::request_for(std::vector<std::string> paths) const {
  CheckRequest request{.paths = std::move(paths), .machines = {.names = names_, .found = &found_}};
  request.target.rocm = value_in(request.target.variables, kRocmVariable);
  return request;
}

CheckReport Session::check(std::vector<std::string> paths, bool strict,
                           std::vector<std::string> packages, std::vector<std::string> ignored,
                           LockOptions locks) const {
  CheckRequest request = request_for(std::move(paths));
  request.strict = strict;
  request.packages = std::move(packages);
  request.ignored = std::move(ignored);
  request.locks = std::move(locks);
  if (request.paths.empty()) request.paths = {require_active_environment(request.target)};
  CheckReport report = willrun::check(request, *catalog_);
  // A fleet's bad snapshots stay in the report, as they stop nothing.
  throw_if_any(
      {report.errors.begin() + static_cast<ptrdiff_t>(found_.errors.size()), report.errors.end()});
  return report;
}

PickReport Session::pick(std::vector<std::string> candidates, LockOptions locks) const {
  CheckRequest request = request_for(std::move(candidates));
  request.locks = std::move(locks);
  PickReport report = willrun::pick(std::move(request), *catalog_);
  throw_if_any(report.errors);
  return report;
}

std::vector<RocmInstall> Session::rocm(std::string chosen, std::string application) const {
  const Target target = this_machine();
  if (chosen.empty()) chosen = value_in(target.variables, kRocmVariable);
  return find_rocm(
      {std::move(chosen), std::move(application), copied_root(machine().files_root.value_or(""))},
      target);
}

void throw_if_any(const std::vector<PathError>& errors) {
  if (!errors.empty()) throw Error(formatted("{}: {}", errors.front().path, errors.front().cause));
}

}  // namespace willrun
