#include "explain/confirmation.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "explain/suppliers.h"

namespace willrun {
namespace {

/// Where one vendor's runtime gave the error, the troubles of another's GPUs are no evidence.
bool is_other_vendors(const Device& device, std::optional<Vendor> vendor) {
  return vendor && device.vendor != vendor;
}

void add_missing_features(const Device& device, std::vector<Finding>& all) {
  // In the order of Feature.
  constexpr std::array<Code, kFeatureIds.size()> kCodes = {
      Code::LacksBf16, Code::LacksTf32, Code::LacksInt8Mma,        Code::LacksFp8,
      Code::LacksFp4,  Code::LacksFp64, Code::LacksFlashAttention, Code::LacksTriton};
  const std::string& name = device.name.empty() ? device.arch : device.name;
  for (size_t i = 0; i < kCodes.size(); ++i) {
    if (device.features.has.at(i) != false) continue;
    all.push_back({.code = kCodes.at(i),
                   .severity = Severity::Error,
                   .message = formatted("{} has no {}", name, kFeatureIds.at(i)),
                   .subject = name,
                   .device = device.id});
  }
}

/// Another library's trouble does not explain an error about this one.
bool is_about_library(const Finding& finding, const std::string& name) {
  const auto names_it = [&](std::string_view text) {
    return lower(base_name(text)).find(name) != std::string::npos;
  };
  return finding.code == Code::NeedsPreload || names_it(finding.subject) || names_it(finding.file);
}

/// Versions alone explain an error about a library only if one of them is that library's.
bool may_concern(const KnownFault& fault, const std::string& subject, const Catalog& catalog) {
  if (!fault.lacks.empty() || !is_named_as_library(lower(base_name(subject)))) return true;
  for (const std::string& wheel : wheels_holding(subject, catalog)) {
    const auto is_it = [&](const std::string& name) { return matches_pattern(wheel, name); };
    for (const KnownFault::Versions& package : fault.packages) {
      if (std::ranges::any_of(package.names, is_it)) return true;
    }
  }
  return false;
}

void add_evidence(const Machine& machine, std::optional<Vendor> vendor, std::vector<Finding>& all) {
  std::ranges::copy_if(machine.findings, std::back_inserter(all), [&](const Finding& finding) {
    return std::ranges::none_of(machine.devices, [&](const Device& device) {
      return is_other_vendors(device, vendor) && device.is_hidden_by(finding);
    });
  });
  for (const Device& device : machine.devices) {
    if (is_other_vendors(device, vendor)) continue;
    if (device.visibility.cause) all.push_back(*device.visibility.cause);
    if (!device.is_hidden()) add_missing_features(device, all);
  }
  if (machine.devices.empty() && machine.blind_spot.empty())
    all.push_back(
        {Code::NoGpu, Severity::Error, "", "the machine has no NVIDIA, AMD or Intel GPU"});
}

/// What the check has found on the GPUs that `vendor`'s software would use, of any severity.
std::vector<Finding> findings_of_results(const CheckReport& check, std::optional<Vendor> vendor) {
  std::vector<Finding> all;
  for (size_t i = 0; i < check.results.size(); ++i) {
    // A survey starts with the oldest GPUs, whose fixes would suit few users.
    const Result& result = check.results[check.survey ? check.results.size() - 1 - i : i];
    const bool is_beside_the_point = result.device && is_other_vendors(*result.device, vendor);
    for (const Finding& finding : result.findings) {
      // A survey's GPUs are not the machine's, so only what holds for any of them counts.
      const bool applies =
          !check.survey && (!is_beside_the_point || finding.code == Code::WrongVendor);
      if (applies || finding.is(Trait::AboutLoading)) all.push_back(finding);
    }
  }
  return all;
}

/// Sorts the findings that could cause an error by how closely the log points to them.
class CauseFinder {
 public:
  CauseFinder(const CheckReport& check, const LogFacts& log, bool is_guess, const Catalog& catalog)
      : check_(&check), log_(&log), catalog_(&catalog), is_guess_(is_guess) {
    names_framework_ = std::ranges::any_of(log.modules, [&](const std::string& module) {
      // A framework may keep its GPU code in plugins that are named after it, as jax does.
      return catalog.package(module) != nullptr ||
             std::ranges::any_of(catalog.packages, [&](const KnownPackage& each) {
               return !each.supplier && each.pattern.starts_with(module + "-");
             });
    });
  }

  [[nodiscard]] std::vector<Finding> find(const KnownError& error, const Recognition& seen) const {
    std::vector<Finding> faults;
    for (const MachineGroup& group : check_->groups)
      add_evidence(check_->machines[group.front()], error.vendor, faults);
    std::ranges::copy_if(check_->findings, std::back_inserter(faults),
                         [](const Finding& each) { return each.code == Code::Crashed; });
    std::vector<Finding> notes;
    for (Finding& finding : findings_of_results(*check_, error.vendor)) {
      // The log shows that what was taken to be loaded first was not.
      const bool is_fault = finding.severity != Severity::Note || finding.is(Trait::MayBePreloaded);
      (is_fault ? faults : notes).push_back(std::move(finding));
    }
    const auto is_no_cause = [&](const Finding& each) { return !may_cause(each, error, seen); };
    std::erase_if(faults, is_no_cause);
    std::erase_if(notes, is_no_cause);

    // A note is about a part that the program was thought to do without. The error says otherwise.
    std::vector<Finding> causes = faults;
    append(causes, notes);
    std::erase_if(causes, [&](const Finding& each) { return !is_named(each, seen); });
    if (causes.empty()) causes = std::move(faults);
    const bool follows_another =
        error.is_consequence && contains(log_->recognised, false, &Recognition::is_consequence);
    if (causes.empty() && !follows_another) {
      std::ranges::copy_if(notes, std::back_inserter(causes),
                           [&](const Finding& each) { return may_be_in_use(each, error); });
    }
    drop_repeats(causes);
    sort_by_severity(causes);
    return causes;
  }

 private:
  [[nodiscard]] bool is_in_traceback(const Finding& finding) const {
    const std::string folder =
        join(lower_words(finding.file.substr(0, finding.file.find('/'))), "-");
    return std::ranges::any_of(log_->modules, [&](const std::string& module) {
      return finding.package.starts_with(module) || folder == module;
    });
  }

  [[nodiscard]] bool may_cause(const Finding& finding, const KnownError& error,
                               const Recognition& seen) const {
    if (finding.code == Code::KnownFault) {
      return std::ranges::any_of(catalog_->known_faults, [&](const KnownFault& row) {
        return row.id == finding.subject && contains(row.errors, error.id) &&
               may_concern(row, seen.subject, *catalog_);
      });
    }
    if (!contains(error.confirmed_by, finding.code)) return false;
    if (!finding.package.empty()) {
      const auto is_its = [&](const std::string& each) {
        return matches_pattern(finding.package, each);
      };
      if (!error.packages.empty() && std::ranges::none_of(error.packages, is_its)) return false;
      if (is_guess_ && names_framework_ && !is_in_traceback(finding)) return false;
    }
    const std::string name = lower(base_name(seen.subject));
    return !is_named_as_library(name) || is_about_library(finding, name);
  }

  /// Whether the finding's file is named in the error's own line, or else by its path in the log.
  [[nodiscard]] bool is_named(const Finding& finding, const Recognition& seen) const {
    const std::string_view name = base_name(finding.file);
    if (name.empty()) return false;
    if (finding.severity != Severity::Note) return log_->names_file(finding.file);
    return log_->names_file(finding.file) || base_name(seen.subject) == name;
  }

  /// Whether anything speaks against a note's part having been in use.
  [[nodiscard]] bool may_be_in_use(const Finding& note, const KnownError& error) const {
    // A copy that merely wins, or a setting that applies, is no fault of any part.
    if (note.code == Code::ShadowedLibrary || note.code == Code::OverrideApplied) return false;
    return note.code == Code::KnownFault || log_->modules.empty() || note.package.empty() ||
           !error.packages.empty() || is_in_traceback(note);
  }

  const CheckReport* check_;
  const LogFacts* log_;
  const Catalog* catalog_;
  bool is_guess_;
  bool names_framework_ = false;
};

}  // namespace

void confirm(std::vector<Recognition>& recognised, const CheckReport& check, const LogFacts& log,
             bool is_guess, const Catalog& catalog) {
  const CauseFinder finder(check, log, is_guess, catalog);
  for (Recognition& each : recognised) {
    const KnownError& error = *std::ranges::find(catalog.errors, each.id, &KnownError::id);
    if (each.causes.empty()) each.causes = finder.find(error, each);
    each.checked = error.can_be_confirmed || !each.causes.empty();
  }
}

std::vector<Finding> other_failures(const std::vector<Recognition>& recognised,
                                    const CheckReport& check) {
  std::set<Finding::Identity> causes;
  for (const Recognition& error : recognised) {
    for (const Finding& cause : error.causes) causes.insert(cause.identity());
  }
  std::vector<Finding> failures = check.findings;
  append(failures, findings_of_results(check, std::nullopt));
  std::erase_if(failures, [&](const Finding& finding) {
    const bool counts = finding.severity == Severity::Error || finding.effect == Effect::Partial;
    return !counts || causes.contains(finding.identity());
  });
  drop_repeats(failures);
  sort_by_severity(failures);
  return failures;
}

}  // namespace willrun
