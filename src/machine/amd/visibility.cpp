// As recorded from ROCm 6.3.3. The kernel's nodes pass through three stages: an override renames
// their targets, ROCR_VISIBLE_DEVICES filters and reorders them, and HIP_VISIBLE_DEVICES, or else
// CUDA_VISIBLE_DEVICES, does the same to what is left. On Windows there is only the last.

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "machine/visibility.h"
#include "vendors/amd_override.h"

namespace willrun {
namespace {

constexpr std::string_view kOverride = "HSA_OVERRIDE_GFX_VERSION";
constexpr std::string_view kRocr = "ROCR_VISIBLE_DEVICES";

Finding bad_setting(const Context& context, Code code, std::string_view variable,
                    std::string_view problem, std::string advice) {
  const std::string* value = context.variable(variable);
  return Finding{code,
                 Severity::Error,
                 "",
                 formatted("{}=\"{}\" {}", variable, value != nullptr ? *value : "", problem),
                 {{std::move(advice), {UnsetVariable{std::string(variable)}}}}}
      .about(variable);
}

void hide_all(Context& context, Enumeration& list, const Finding& cause,
              std::string_view variable) {
  for (Device* device : list.devices) context.hide(*device, cause, variable);
  list.devices.clear();
}

std::vector<std::string> override_variables(const Context& context) {
  std::vector<std::string> names;
  for (const auto& [name, value] : context.capture().first("environment").fields()) {
    if (name.starts_with(kOverride)) names.push_back(name);
  }
  return names;
}

/// Returns the variable that renames each device, or an empty name.
std::vector<std::string> apply_overrides(Context& context, Enumeration& list,
                                         const std::vector<std::optional<uint64_t>>& nodes) {
  std::vector<std::string> unused = override_variables(context);
  const bool any_numbered =
      std::ranges::any_of(unused, [](const std::string& name) { return name != kOverride; });
  std::vector<std::string> variables(list.devices.size());
  for (size_t i = 0; i < list.devices.size(); ++i) {
    const std::optional<uint64_t> node = nodes.at(i);
    list.devices[i]->visibility.override_node = node;
    if (!node && any_numbered) {
      list.devices[i]->visibility.state = VisibilityState::Unknown;
      unused.clear();
      continue;
    }
    std::string variable = formatted("{}_{}", kOverride, node.value_or(0));
    if (context.variable(variable) == nullptr) variable = kOverride;
    const std::string* value = context.variable(variable);
    if (value == nullptr) continue;
    std::erase(unused, variable);
    list.devices[i]->visibility.arch = override_target(*value);
    if (list.devices[i]->visibility.arch.empty()) {
      hide_all(
          context, list,
          bad_setting(
              context, Code::OverrideMalformed, variable, "is malformed, so ROCm does not start",
              "Write three decimal numbers, such as 10.3.0, or 9.0.10 for gfx90a; or remove it"),
          variable);
      return {};
    }
    variables[i] = list.devices[i]->visibility.overridden_by = variable;
  }
  for (const std::string& variable : unused) {
    if (variable == kOverride || list.devices.empty()) continue;
    Finding finding = bad_setting(context, Code::OverrideIgnored, variable,
                                  "names no GPU: the number is the KFD node, which counts CPUs too",
                                  "Use the number in the GPU's id, or remove it");
    finding.severity = Severity::Warning;
    context.report(std::move(finding));
  }
  return variables;
}

/// As strtol reads it with base 0.
std::optional<uint64_t> c_number(std::string_view entry) {
  consume_prefix(entry, "+");
  if (consume_prefix(entry, "0x")) return parse_number(entry, 16);
  return parse_number(entry, entry.starts_with('0') ? 8 : 10);
}

std::optional<size_t> rocr_position(const Enumeration& list, const std::string& entry) {
  if (!entry.starts_with("gpu-")) {
    const auto index = c_number(entry);
    return index && *index < list.devices.size() ? index : std::nullopt;
  }
  const auto matches = [&](const Device* device) { return lower(device->uuid).starts_with(entry); };
  if (entry == "gpu-" || std::ranges::count_if(list.devices, matches) != 1) return std::nullopt;
  return std::ranges::find_if(list.devices, matches) - list.devices.begin();
}

void apply_rocr_filter(Context& context, Enumeration& list) {
  const std::string* setting = context.variable(kRocr);
  if (setting == nullptr) return;
  auto entries = split(*setting, ",", EmptyParts::Keep);
  if (entries.back().empty()) entries.pop_back();
  entries.resize(std::min(entries.size(), list.devices.size()));
  std::vector<size_t> chosen;
  for (const std::string_view entry : entries) {
    if (trim(entry).empty()) {
      hide_all(context, list,
               bad_setting(context, Code::VariableMalformed, kRocr,
                           "has an empty entry, so ROCm does not start",
                           "Remove the extra comma, or the variable"),
               kRocr);
      return;
    }
    const auto position = rocr_position(list, lower(trim(entry)));
    if (!position || contains(chosen, *position)) break;
    chosen.push_back(*position);
  }
  select(context, list, chosen, kRocr);
}

std::optional<size_t> hip_position(const Enumeration& list, std::string_view entry) {
  if (entry.starts_with("GPU-")) {
    const auto found = std::ranges::find_if(list.devices, [&](const Device* device) {
      return std::string_view(device->uuid.empty() ? "GPU-XX" : device->uuid.c_str())
          .starts_with(entry);
    });
    return found == list.devices.end() ? std::nullopt
                                       : std::optional<size_t>(found - list.devices.begin());
  }
  const auto index = parse_number(entry);
  return index && *index < list.devices.size() && std::to_string(*index) == entry ? index
                                                                                  : std::nullopt;
}

void apply_hip_filter(Context& context, Enumeration& list) {
  const std::string_view variable = context.variable("HIP_VISIBLE_DEVICES") != nullptr
                                        ? "HIP_VISIBLE_DEVICES"
                                        : "CUDA_VISIBLE_DEVICES";
  const std::string* setting = context.variable(variable);
  if (setting == nullptr) return;
  std::vector<size_t> chosen;
  for (const std::string_view entry : split(*setting, ",", EmptyParts::Keep)) {
    const auto position = hip_position(list, entry);
    if (!position) break;
    add_unique(chosen, *position);
  }
  select(context, list, chosen, variable);
}

/// Without KFD's files no UUID is known, so a variable that names one cannot be followed.
bool names_unknown_uuids(const Context& context) {
  const auto names_uuid = [&](std::string_view variable) {
    const std::string* value = context.variable(variable);
    return value != nullptr && matches_pattern(lower(*value), "*gpu-*");
  };
  return context.capture().all("kfd").empty() &&
         (names_uuid(kRocr) || names_uuid("HIP_VISIBLE_DEVICES"));
}

}  // namespace

void apply_hip_visibility(Context& context, Enumeration list,
                          const std::vector<std::optional<uint64_t>>& nodes) {
  if (names_unknown_uuids(context)) {
    for (Device* device : list.devices) device->visibility.state = VisibilityState::Unknown;
    return;
  }
  if (context.on_windows()) {
    for (const std::string& variable : override_variables(context)) {
      Finding finding =
          bad_setting(context, Code::OverrideIgnored, variable, "does nothing on Windows",
                      "Use a build that has code for this GPU, and remove the variable");
      finding.severity = Severity::Warning;
      context.report(std::move(finding));
    }
  } else {
    const std::vector<Device*> all = list.devices;
    const std::vector<std::string> overrides = apply_overrides(context, list, nodes);
    apply_rocr_filter(context, list);
    for (size_t i = 0; i < overrides.size(); ++i) {
      if (overrides[i].empty() || context.catalog().amd_target(all[i]->visibility.arch) != nullptr)
        continue;
      context.hide(*all[i],
                   bad_setting(context, Code::OverrideMalformed, overrides[i],
                               "names no GPU that exists, so ROCm drops the device",
                               "Name a real target, or remove it"),
                   overrides[i]);
      std::erase(list.devices, all[i]);
    }
  }
  for (size_t i = 0; list.order_known && i < list.devices.size(); ++i)
    list.devices[i]->visibility.hip_position = i;
  apply_hip_filter(context, list);
  assign_indices(context, list);
}

}  // namespace willrun
