// A Requires-Dist line (PEP 508) has a name, versions and a marker, such as `sys_platform ==
// "linux"` or `extra == "cuda"`. The platform can be told from the files. The extras that the user
// chose are recorded nowhere, so they are inferred from what is installed.
//
// Working environments are full of broken pins. One counts only among packages that have to do with
// GPUs, and how much depends on how far the installed version lies from it.

#include "pyenv/requirements.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/collections.h"
#include "base/paths.h"
#include "base/text.h"
#include "model/pep440.h"
#include "model/pep508.h"
#include "pyenv/known/numpy.h"
#include "pyenv/known/nvidia.h"
#include "pyenv/packages.h"

namespace willrun {
namespace {

using Extras = std::map<std::string, std::vector<PackageRequirement*>>;

/// Marks the requirements that always apply, and returns the others by the extra that brings them.
Extras sort_by_extra(Package& package, MarkerValues& values) {
  Extras extras;
  for (PackageRequirement& each : package.requirements) {
    values["extra"].clear();
    if (evaluate_marker(each.marker, values) == true) each.need = Need::Sure;
    if (each.need == Need::Sure || !each.is_extra) continue;
    const auto pieces = split(each.marker, "'\"", EmptyParts::Keep);
    for (size_t i = 1; i < pieces.size(); i += 2) {
      values["extra"] = pieces[i];
      if (evaluate_marker(each.marker, values) != true) continue;
      extras[normal_package_name(pieces[i])].push_back(&each);
      each.need = Need::None;
    }
  }
  return extras;
}

/// Raises a requirement's need, and that of the extras which it asks for.
void raise_need(PackageRequirement& first, Need need, std::map<std::string, Extras>& extras) {
  first.need = need;
  for (std::vector pending = {&first}; !pending.empty();) {
    const PackageRequirement* each = pending.back();
    pending.pop_back();
    for (const std::string& extra : each->extras) {
      for (PackageRequirement* asked : extras[each->name][extra]) {
        if (asked->need <= need) continue;
        asked->need = need;
        pending.push_back(asked);
      }
    }
  }
}

/// "cudf" for libcudf-cu12 and pylibcudf-cu12.
std::string_view project_word(std::string_view name) {
  if (has_nvidia_prefix(name)) return name;
  consume_prefix(name, "py");
  consume_prefix(name, "lib");
  name = name.substr(0, name.find('-'));
  consume_suffix(name, "lib");
  return name;
}

Version minor_of(std::string_view version) {
  const Version whole = Version::leading(version).value_or(Version{});
  return {whole.major, whole.minor};
}

/// How far `version` lies outside the clauses that it breaks.
struct PinViolation {
  bool is_too_old = false;
  bool crosses_minor = false;
  bool crosses_major = false;
  bool is_exact = false;
};

PinViolation measure_violation(const std::string& version, const std::string& specifiers) {
  PinViolation violation;
  for (const std::string_view clause : split(specifiers, ",")) {
    if (satisfies(version, clause) != false) continue;
    std::string_view bound = clause;
    const std::string_view comparison = consume_version_operator(bound);
    const bool is_exact = comparison.starts_with("==") || comparison == "~=";
    violation.is_exact = violation.is_exact || is_exact;
    violation.is_too_old =
        violation.is_too_old || Version::leading(version) < Version::leading(bound);
    violation.crosses_minor = violation.crosses_minor || minor_of(version) != minor_of(bound);
    const int major = minor_of(version).major;
    violation.crosses_major = violation.crosses_major || (major != minor_of(bound).major) ||
                              (comparison == "<" && minor_of(bound) == Version{major});
  }
  return violation;
}

/// Empty where the pin is none of our business.
std::optional<PinRisk> risk_of(const Package& package, const Package& other,
                               const PinViolation& violation, const Catalog& catalog) {
  const KnownPackage* known = catalog.package(other.name);
  const bool is_kin = is_named_alike(package, other.name);
  if (other.name == kNumpyPackage) {
    return package.build && violation.crosses_major ? std::optional(PinRisk::Unknown)
                                                    : std::nullopt;
  }
  const bool may_compile = other.cuda_sources > 0 || !other.compilers.empty();
  if (!other.build && !may_compile && known == nullptr &&
      catalog.cpu_build(other.name, "") == nullptr && !(is_kin && package.build))
    return std::nullopt;
  // Anyone may cap a version out of caution; only a floor says that something is needed.
  if (!package.build && !is_kin && !(violation.is_too_old && violation.crosses_minor))
    return std::nullopt;
  if (known != nullptr && known->supplier && !other.build)
    return violation.is_too_old || violation.crosses_major ? PinRisk::Unknown : PinRisk::Slight;
  const bool is_binding =
      other.standing != Standing::Side &&
      (is_kin || (package.build && (violation.is_too_old || violation.is_exact)));
  // A build of one's own may call itself anything.
  return is_binding && violation.crosses_minor && other.is_from_index ? PinRisk::Fails
                                                                      : PinRisk::Unknown;
}

}  // namespace

void weigh_requirements(PythonEnvironment& environment) {
  Platform platform = environment.platform;
  if (!platform.is_apples()) platform.os = environment.install.windows ? "windows" : "linux";
  MarkerValues values = marker_values(platform, environment.install.version);
  std::map<std::string, Extras> extras;
  for (Package& package : environment.packages)
    extras[package.name] = sort_by_extra(package, values);
  for (Package& package : environment.packages) {
    for (PackageRequirement& each : package.requirements) {
      if (each.need == Need::Sure) raise_need(each, Need::Sure, extras);
    }
  }
  // Installers do not record which extras the user asked for.
  const auto is_installed = [&](const PackageRequirement* each) {
    return environment.find(each->name) != nullptr;
  };
  for (const Package& package : environment.packages) {
    for (const auto& [name, lines] : extras[package.name]) {
      if (2 * std::ranges::count_if(lines, is_installed) <= std::ssize(lines)) continue;
      for (PackageRequirement* each : lines) {
        if (each->need == Need::None) raise_need(*each, Need::Likely, extras);
      }
    }
  }
}

bool is_named_alike(const Package& package, const std::string& other) {
  // Many packages are named after the framework that they use.
  constexpr std::array kShared = {"", "torch", "thon", "tensorflow", "onnx", "google", "intel"};
  const std::string_view word = project_word(package.name);
  return (word == project_word(other) && !contains(kShared, word)) ||
         (other.starts_with(package.name + "-") && !package.is_torch());
}

bool is_part_of(const Package& package, const PackageRequirement& requirement) {
  return is_named_alike(package, requirement.name) ||
         (requirement.versions.starts_with("==") &&
          (std::ranges::count(requirement.versions, '.') > 1 ||
           requirement.name.find(project_word(package.name)) != std::string::npos) &&
          satisfies(package.version, requirement.versions) == true);
}

std::vector<BrokenPin> find_broken_pins(const Package& package,
                                        const PythonEnvironment& environment,
                                        const Catalog& catalog) {
  std::vector<BrokenPin> pins;
  std::set<std::string> settled;
  for (const PackageRequirement& each : package.requirements) {
    const Package* other = environment.find(each.name);
    if (other != nullptr && each.need <= Need::Likely && !each.versions.empty() &&
        satisfies(other->version, each.versions) == true)
      settled.insert(each.name);
  }
  for (const PackageRequirement& each : package.requirements) {
    const Package* other = environment.find(each.name);
    const bool applies =
        each.need == Need::Sure || (each.need == Need::Likely && !settled.contains(each.name) &&
                                    is_named_alike(package, each.name));
    // conda's solver goes by conda's own pins, which often differ from those in the metadata.
    if (other == nullptr || other == &package || !applies ||
        (package.installer == InstalledBy::Conda && other->installer == InstalledBy::Conda) ||
        satisfies(other->version, each.versions) != false)
      continue;
    settled.insert(each.name);
    const auto risk =
        risk_of(package, *other, measure_violation(other->version, each.versions), catalog);
    if (risk) pins.push_back({each, other->version, *risk});
  }
  return pins;
}

std::vector<BrokenPin> find_missing_requirements(const FileTree& files, const Package& package,
                                                 const PythonEnvironment& environment,
                                                 const Catalog& catalog, const ReachOf& reach_of) {
  // Another package may have installed the same module, as onnxruntime-gpu does.
  const auto is_importable = [&](const std::string& module) {
    return std::ranges::any_of(environment.install.site_folders, [&](const std::string& site) {
      return files.exists(join_path(site, module)) || files.exists(join_path(site, module + ".py"));
    });
  };
  std::vector<BrokenPin> missing;
  if (package.installer == InstalledBy::Conda) return missing;
  for (const PackageRequirement& each : package.requirements) {
    if (each.need != Need::Sure || environment.find(each.name) != nullptr) continue;
    const bool is_part = is_part_of(package, each);
    const bool is_gpu_project = package.build || catalog.cpu_build(each.name, "") != nullptr;
    const bool matters = catalog.package(each.name) != nullptr || (is_part && is_gpu_project);
    if (!package.is_for_gpus && !matters) continue;
    std::vector<std::string> words = lower_words(each.name);
    if (words.size() > 1 && matches_pattern(words.back(), "cu#*")) words.pop_back();
    const std::string module = join(words, "_");
    const bool is_own_part = is_gpu_project && is_part && !each.versions.empty() &&
                             satisfies(package.version, each.versions) == true;
    if ((is_own_part || reach_of(package).of_any({module}) == Reach::Certain) &&
        !is_importable(module))
      missing.push_back({each, "", PinRisk::Fails});
  }
  return missing;
}

}  // namespace willrun
