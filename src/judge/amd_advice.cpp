#include "judge/amd_advice.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/shell.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr std::string_view kOverride = "HSA_OVERRIDE_GFX_VERSION";

bool is_about_code(const Finding& finding) {
  return finding.severity == Severity::Error &&
         (finding.code == "no-code-for-device" || finding.code == "no-kernel-data");
}

/// "10.3.0" for gfx1030.
std::string override_value(std::string_view target) {
  const auto digit = [&](size_t from_end) {
    return parse_number(target.substr(target.size() - from_end, 1), 16).value_or(0);
  };
  return formatted("{}.{}.{}", target.substr(3, target.size() - 5), digit(2), digit(1));
}

/// Each gfx9 data-centre chip, and RDNA1 and RDNA2, have instructions of their own.
bool has_other_instructions(const std::string& arch, const std::string& pretended) {
  const auto major_of = [](const std::string& each) {
    return AmdTargetId::parse(each).value_or(AmdTargetId{}).major();
  };
  const int major = major_of(arch);
  return major != major_of(pretended) || major == 9 ||
         (major == 10 && arch.substr(0, 6) != pretended.substr(0, 6));
}

}  // namespace

Device as_overridden(Device device, const Catalog& catalog) {
  if (device.vendor != Vendor::Amd || device.visibility.arch == device.arch) return device;
  if (const auto pretended = catalog.device_for_target(device.visibility.arch)) {
    device.arch = pretended->arch;
    device.target = pretended->target;
  }
  return device;
}

void weigh_override(Result& result, const Device& device, const Rejudge& rejudge,
                    const Catalog& catalog) {
  const std::string& pretended = device.visibility.arch;
  const std::string& variable = device.visibility.overridden_by;
  Finding finding{
      .code = "override-applied",
      .severity = Severity::Warning,
      .message = formatted("{} makes this {} pass for {}", variable, device.arch, pretended),
      .fixes = {{"Remove the override", {unset_command(variable)}}}};
  const bool is_safe = std::ranges::any_of(catalog.amd_overrides, [&](const AmdOverride& row) {
    return row.arch == device.arch && row.passes_for == pretended;
  });
  const bool serves = result.verdict < Verdict::Fails;
  const Result without = rejudge(device);
  if (without.verdict < Verdict::Fails && without.verdict <= result.verdict &&
      !has_finding(without, "no-gpu-code")) {
    if (!serves) finding.severity = Severity::Error;
    finding.message += ", although the build has code for it as it is";
  } else if (!serves || is_safe) {
    finding.severity = Severity::Note;
    finding.fixes.clear();
  } else {
    finding.code = "override-risky";
    finding.fixes.front().text =
        formatted("Use a build for {}, and remove the override", device.arch);
  }
  // A rebuild must be for the real target.
  const Finding* real = find_first(without.findings, is_about_code);
  for (Finding& each : result.findings) {
    if (real == nullptr || !is_about_code(each)) continue;
    each.fixes = real->fixes;
    each.fixes.push_back({"Remove the override once it is rebuilt", {unset_command(variable)}});
  }
  if (serves && !is_safe && has_other_instructions(device.arch, pretended)) {
    finding.message += formatted("{} instructions are different",
                                 finding.code == "override-risky" ? ", whose" : "; its");
    result.verdict = std::max(result.verdict, Verdict::Unknown);
  } else if (finding.code == "override-risky") {
    finding.message += ", whose kernels may fault on it";
  }
  result.findings.insert(
      finding.severity == Severity::Note ? result.findings.end() : result.findings.begin(),
      std::move(finding));
}

const AmdOverride* safe_override(const Device& device, const Catalog& catalog) {
  return find_first(catalog.amd_overrides,
                    [&](const auto& each) { return each.arch == device.arch; });
}

std::string override_command(const AmdOverride& row, const Device& device, const Machine& machine) {
  // The plain variable renames every AMD GPU, and loses to one for the node.
  std::string variable(kOverride);
  const auto differs = [&](const Device& other) {
    return other.vendor == Vendor::Amd && other.arch != device.arch;
  };
  if (device.visibility.overridden_by.size() > variable.size() ||
      std::ranges::any_of(machine.devices, differs)) {
    if (!device.visibility.override_node) return {};
    variable += formatted("_{}", *device.visibility.override_node);
  }
  return set_command(variable, override_value(row.passes_for));
}

void suggest_override(Result& result, const Device& device, const Machine& machine,
                      const Rejudge& rejudge, const Catalog& catalog) {
  const AmdOverride* row = safe_override(device, catalog);
  if (row == nullptr || std::ranges::none_of(result.findings, is_about_code)) return;
  Device pretending = device;
  pretending.visibility.arch = row->passes_for;
  const Result with = rejudge(as_overridden(pretending, catalog));
  if (std::ranges::any_of(with.findings, is_about_code) || has_finding(with, "missing-kernels"))
    return;

  const std::string command = override_command(*row, device, machine);
  if (command.empty()) return;
  const Fix fix{formatted("Let it pass for {}, which is unofficial but {}", row->passes_for,
                          row->safe ? "has the same instructions" : "likely to be safe"),
                {command},
                true};
  for (Finding& finding : result.findings) {
    if (is_about_code(finding)) finding.fixes.insert(finding.fixes.begin(), fix);
  }
}

void advise_hiding_igpus(std::vector<Result>& results) {
  std::vector<std::pair<uint64_t, uint64_t>> kept;  // index, and position in the variable
  std::vector<Result*> in_the_way;
  bool serves_a_card = false;
  bool is_order_known = true;
  for (Result& result : results) {
    if (!result.device || result.device->vendor != Vendor::Amd || result.device->is_hidden())
      continue;
    const Device& device = *result.device;
    if (device.integrated == true && std::ranges::any_of(result.findings, is_about_code)) {
      in_the_way.push_back(&result);
      continue;
    }
    serves_a_card = serves_a_card || (device.integrated != true && result.verdict < Verdict::Fails);
    is_order_known = is_order_known && device.visibility.hip_position;
    kept.emplace_back(device.visibility.index.value_or(0),
                      device.visibility.hip_position.value_or(0));
  }
  if (!serves_a_card) return;
  std::ranges::sort(kept);
  std::vector<std::string> positions;
  positions.reserve(kept.size());
  for (const auto& [index, position] : kept) positions.push_back(std::to_string(position));
  Fix fix{"Leave it out of HIP_VISIBLE_DEVICES"};
  if (is_order_known) fix.commands = {set_command("HIP_VISIBLE_DEVICES", join(positions, ","))};
  for (Result* result : in_the_way) {
    result->findings.insert(result->findings.begin(),
                            {"igpu-not-covered",
                             Severity::Error,
                             "",
                             "the build has no code for this integrated GPU, and while HIP shows "
                             "it the build can fail on the card too",
                             {fix}});
  }
}

}  // namespace willrun
