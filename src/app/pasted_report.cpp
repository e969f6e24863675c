#include "app/pasted_report.h"

#include "app/shell.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "judge/listed_packages.h"
#include "machine/pasted/machine.h"
#include "machine/pasted/text.h"

namespace willrun {
namespace {

constexpr std::string_view kPastedMachine = "the pasted machine";
constexpr std::string_view kPastedPackages = "the pasted packages";

}  // namespace

PastedReport::PastedReport(std::string_view log, bool names_environment,
                           std::optional<PythonInstall>& python, CheckRequest& request,
                           const Catalog& catalog)
    : catalog_(&catalog) {
  MachineRequest& wanted = request.machines;
  // Every machine has a /usr/lib/python3, so only another environment proves a log to be from here.
  if (wanted.process != nullptr || (python && python->kind != EnvironmentKind::System)) return;
  const bool may_take_machine = wanted.names.empty() && wanted.found == nullptr;
  if (!may_take_machine && !request.paths.empty()) return;

  PastedText said = read_pasted_text(log);
  Machine machine = pasted_machine(said.capture, catalog, std::string(kPastedMachine));
  host_ = machine.host;
  const bool lists_packages = request.paths.empty() && is_worth_judging(said.packages, catalog);
  const bool may_be_foreign = request.paths.empty() && !python;
  const std::string& os = host_.platform.os;
  const bool is_foreign =
      may_be_foreign && (said.is_report || (!os.empty() && os != request.target.platform.os));
  const bool says_much = !machine.devices.empty() || lists_packages || is_foreign;
  if (may_take_machine &&
      (says_much || (may_be_foreign && (names_environment || said.mentions_gpu)))) {
    // Far more is known of this machine than a text can say, if it is the one.
    machines_ = find_machines(wanted, catalog);
    wanted.found = &machines_;
    const Machine& here = machines_.machines.front();
    const bool is_shown = !machine.devices.empty() || python.has_value();
    // An environment that is not here may be in a container, and a GPU that is mentioned may be
    // ours.
    has_machine_ =
        says_much ? !is_shown || !may_be_same_machine(machine, here) : here.devices.empty();
  }
  if (has_machine_) {
    assume_host(machine, wanted.host, catalog);
    set_shell(machine.findings, shell_for(machine));
    machines_ = {.machines = {std::move(machine)}};
    python.reset();
  }
  // PyTorch's warning lists only targets, and a local environment that printed it would say more.
  const bool has_versions =
      said.packages.packages.contains(kTorchPackage) || said.packages.torch_targets.empty();
  if (lists_packages && !python && (has_machine_ || has_versions))
    packages_ = std::move(said.packages);
}

void PastedReport::complete(CheckReport& check) const {
  if (!is_used()) return;
  if (packages_) {
    PythonInstall install{.path = std::string(kPastedPackages),
                          .windows = host_.platform.os == "windows"};
    if (host_.python) {
      install.version = host_.python->version;
      install.is_free_threaded = host_.python->is_free_threaded;
    }
    for (const MachineGroup& group : check.groups) {
      Machine machine = check.machines[group.front()];
      if (machine.host.platform.os.empty()) machine.host.platform.os = host_.platform.os;
      append(check.results, judge_listed_packages(*packages_, install, machine, *catalog_));
    }
    check.environments.push_back(std::move(install));
    set_shells(check);
  }
  if (is_blank()) {
    check.findings.push_back(
        {.code = Code::TakenFromText,
         .message = "the text seems to be from another machine, which it does not describe, so "
                    "nothing was checked. If it is from this one, add --on here",
         .subject = "the machine"});
    return;
  }
  std::vector<std::string> taken;
  if (has_machine_) taken.emplace_back("the machine");
  if (packages_) taken.emplace_back("the packages");
  check.findings.push_back(
      {.code = Code::TakenFromText,
       .message = formatted("willrun took {} from the text, and not from this computer",
                            list_in_words(taken)),
       .subject = list_in_words(taken)});
}

void PastedReport::name_source(std::vector<Recognition>& recognised) const {
  if (!has_machine_) return;
  for (Recognition& error : recognised) {
    if (is_blank() && error.causes.empty()) error.checked = false;
    for (Finding& cause : error.causes) {
      if (cause.package.empty()) cause.message.insert(0, formatted("on {}, ", kPastedMachine));
    }
  }
}

}  // namespace willrun
