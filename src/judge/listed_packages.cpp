// A list of packages comes without their files. What the catalog establishes of a build is made
// into a stand-in for its files, which is judged like any other: the published torch 2.4.0+cu121
// becomes a library with the cubins of its row. Where only the toolkit is known, the stand-in's
// code is unread, so the driver and the vendor are judged and the verdict is at best unknown.

#include "judge/listed_packages.h"

#include <algorithm>

#include "advice/torch_builds.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "judge/packages/environment_judge.h"
#include "judge/packages/torch.h"
#include "model/pep440.h"

namespace willrun {
namespace {

/// "12.1" for "121", as labels spell a CUDA.
std::string dotted_cuda(std::string_view digits) {
  return digits.size() == 3 ? formatted("{}.{}", digits.substr(0, 2), digits.substr(2))
                            : std::string(digits);
}

/// By its version's label or its conda build. Empty where neither says.
std::optional<TorchBuild> labelled_build(const ListedPackage& package) {
  const auto number_at = [](std::string_view text) {
    return text.substr(0, text.find_first_not_of("0123456789."));
  };
  if (package.version.empty()) return std::nullopt;
  std::vector<std::string_view> words = split(package.conda_build, "_");
  words.insert(words.begin(), local_label(package.version));
  for (std::string_view word : words) {
    if (word == "cpu" || word.starts_with("cpu.")) return TorchBuild{};
    if (word == "xpu") return TorchBuild{Vendor::Intel};
    if (consume_prefix(word, "rocm")) return TorchBuild{Vendor::Amd, std::string(number_at(word))};
    if ((consume_prefix(word, "cuda") || consume_prefix(word, "cu")) &&
        matches_pattern(word, "##*"))
      return TorchBuild{Vendor::Nvidia, dotted_cuda(number_at(word))};
  }
  return std::nullopt;
}

/// PyPI's torch has no label, and pins the one wheel of CUDA's runtime that it was built with.
std::optional<Version> cuda_of_runtime_wheel(const PackageList& list, const Catalog& catalog) {
  std::vector<std::optional<Version>> found;
  for (const NvidiaWheel& row : catalog.nvidia_wheels) {
    const auto wheel = list.packages.find(row.wheel);
    if (row.library == "cudart" && wheel != list.packages.end())
      found.push_back(Version::leading(wheel->second.version));
  }
  return found.size() == 1 ? found.front() : std::nullopt;
}

/// Also gives `torch` the label that pip left out, if a published build is the only explanation.
std::optional<TorchBuild> listed_torch_build(ListedPackage& torch, const PackageList& list,
                                             const Catalog& catalog) {
  if (auto build = labelled_build(torch)) return build;
  if (!list.torch_hip.empty()) return TorchBuild{Vendor::Amd, list.torch_hip};
  if (list.torch_cuda == "None") return TorchBuild{};
  const auto stated = Version::parse(list.torch_cuda);
  if (const auto wheel = cuda_of_runtime_wheel(list, catalog); wheel && torch.conda_build.empty()) {
    const Version toolkit{wheel->major, wheel->minor};
    const std::string variant = formatted("cu{}{}", toolkit.major, toolkit.minor);
    const bool is_published = std::ranges::any_of(catalog.torch_releases, [&](const auto& row) {
      return row.version == torch.version && row.variant == variant;
    });
    if (is_published && stated.value_or(toolkit) == toolkit) {
      torch.version += "+" + variant;
      return TorchBuild{Vendor::Nvidia, toolkit.text()};
    }
  }
  if (stated || !list.torch_targets.empty()) return TorchBuild{Vendor::Nvidia, list.torch_cuda};
  return std::nullopt;
}

/// Empty where they do not settle the answer, as when it depends on a platform that is not known.
std::vector<std::string> published_targets(const std::string& version, const Machine& machine,
                                           const Catalog& catalog) {
  const Platform& platform = machine.host.platform;
  const auto is_its_platform = [&](const std::string& each) {
    return each.starts_with(platform.os) && each.ends_with(platform.cpu);
  };
  const auto has_generation = [&](const TorchRelease& row, const Device& device) {
    const auto arch = CudaArch::parse(device.arch);
    return std::ranges::any_of(row.targets, [&](const std::string& each) {
      return arch && CudaArch::parse(each).value_or(CudaArch{}).major() == arch->major();
    });
  };
  std::vector<std::string> targets;
  const TorchRelease* first = nullptr;
  for (const TorchRelease& row : catalog.torch_releases) {
    if (version != formatted("{}+{}", row.version, row.variant) ||
        std::ranges::none_of(row.platforms, is_its_platform))
      continue;
    if (first == nullptr) first = &row;
    // Arm machines say that they are, and their builds leave out most generations.
    const bool is_likely = row.platforms != std::vector<std::string>{"linux-aarch64"};
    const auto differs = [&](const Device& each) {
      return has_generation(row, each) != has_generation(*first, each);
    };
    if (is_likely && std::ranges::any_of(machine.devices, differs)) return {};
    append(targets, row.targets);
  }
  drop_duplicates(targets);
  // The table leaves these out of some builds that have code for them.
  const bool is_open = std::ranges::any_of(machine.devices, [&](const Device& device) {
    return (device.arch == "gfx900" || device.arch == "gfx906") && !contains(targets, device.arch);
  });
  if (is_open) targets.clear();
  return targets;
}

Artifact stand_in(const std::string& library, const TorchBuild& build,
                  const std::vector<std::string>& targets) {
  const Vendor vendor = build.vendor.value_or(Vendor::Nvidia);
  BinaryFile code{.path = library};
  ImageGroup group;
  for (std::string_view target : targets) {
    if (vendor == Vendor::Amd) {
      group.images.push_back({vendor, ImageKind::Amdgpu, std::string(target)});
    } else if (consume_prefix(target, "compute_")) {
      group.images.push_back({vendor, ImageKind::Ptx, formatted("sm_{}", target)});
    } else if (vendor == Vendor::Nvidia) {
      group.images.push_back({vendor, ImageKind::Cubin, std::string(target)});
    }
  }
  const auto toolkit = vendor == Vendor::Nvidia ? Version::parse(build.toolkit) : std::nullopt;
  if (!group.images.empty()) {
    code.image_groups = {std::move(group)};
    code.cuda_toolkit = toolkit;
    return {.files = {std::move(code)}};
  }
  code.unjudged = {{"code", vendor}};
  Artifact artifact{.files = {std::move(code)}};
  if (toolkit) {
    artifact.files.push_back({.path = "the package",
                              .needed = {formatted("libcublas.so.{}", toolkit->major)},
                              .cuda_toolkit = toolkit});
  }
  return artifact;
}

/// The CUDA major in the name of a package such as cupy-cuda13x; 0 for any other package.
int major_by_name(const std::string& name, const Catalog& catalog) {
  if (!matches_pattern(name, "*-cuda##*")) return 0;
  const KnownPackage* known = catalog.package(name);
  return known == nullptr || known->supplier ? 0
                                             : PythonEnvironment{}.cuda_major_of({.name = name});
}

PythonEnvironment environment_of(PackageList list, const PythonInstall& install,
                                 const Machine& machine, const Catalog& catalog) {
  PythonEnvironment environment{.install = install, .platform = machine.host.platform};
  std::vector<std::string> targets = list.torch_targets;
  const std::string torch(kTorchPackage);
  if ((!targets.empty() || list.packages.contains(torch)) && !environment.platform.is_apples()) {
    ListedPackage& listed = list.packages[torch];
    environment.torch = listed_torch_build(listed, list, catalog);
    if (!environment.torch || environment.torch->vendor != Vendor::Nvidia) targets.clear();
    if (targets.empty()) targets = published_targets(listed.version, machine, catalog);
  }
  for (const auto& [name, listed] : list.packages) {
    Package& package = environment.packages.emplace_back(Package{
        .name = name,
        .version = listed.version,
        .installer = listed.conda_build.empty() ? InstalledBy::Unrecorded : InstalledBy::Conda,
        .standing = Standing::Requested});
    if (package.is_torch() && environment.torch) {
      package.is_cpu_build = !environment.torch->vendor;
      if (!package.is_cpu_build)
        package.build =
            stand_in(std::string(trim("torch " + listed.version)), *environment.torch, targets);
    } else if (const int major = major_by_name(name, catalog); major != 0) {
      package.build = stand_in(name, {Vendor::Nvidia, std::to_string(major)}, {});
    }
    package.is_for_gpus = package.build.has_value();
  }
  return environment;
}

/// Each release of a companion is compiled against one release of torch, and for one variant.
std::optional<Finding> companion_fault(const ListedPackage& companion, const std::string& name,
                                       const PythonEnvironment& environment,
                                       const Catalog& catalog) {
  const Package* torch = environment.find(kTorchPackage);
  if (torch == nullptr) return std::nullopt;
  const auto fault = [&](Code code, const std::string& message) {
    return make_finding(code, Effect::Fails, "", message).about(name);
  };
  const auto series = [](std::string_view version) {
    const Version whole = Version::leading(version).value_or(Version{});
    return Version{whole.major, whole.minor};
  };
  const auto companion_of = [&](const TorchRelease& row) -> const std::string& {
    return name == "torchvision" ? row.torchvision : row.torchaudio;
  };
  const TorchRelease* wanted = find_first(catalog.torch_releases, [&](const TorchRelease& row) {
    return row.version == public_version(torch->version) && !companion_of(row).empty();
  });
  // A build of one's own may call itself anything.
  const bool is_release = Version::parse(public_version(companion.version)).has_value();
  if (wanted != nullptr && is_release &&
      series(companion.version) != series(companion_of(*wanted))) {
    return fault(Code::AbiMismatch,
                 formatted("{} {} was built for another release of torch; torch {} goes with {} {}",
                           name, companion.version, wanted->version, name, companion_of(*wanted)));
  }
  const auto its = labelled_build(companion);
  if (!its || !environment.torch) return std::nullopt;
  const std::string both = formatted("{} {} and torch {}", name, companion.version, torch->version);
  if (its->vendor != environment.torch->vendor) {
    if (its->vendor) return fault(Code::AbiMismatch, both + " were built for different hardware");
    return make_finding(Code::CpuOnlyBuild, Effect::Partial, "",
                        formatted("{} {} is a CPU build, so its operators cannot take tensors on "
                                  "the GPU",
                                  name, companion.version));
  }
  const Version cuda = series(its->toolkit);
  const Version torchs = series(environment.torch->toolkit);
  if (its->vendor != Vendor::Nvidia || torchs == Version{} || cuda.major == torchs.major)
    return std::nullopt;
  return fault(Code::MixedCudaMajors, formatted("{} were built with CUDA {} and CUDA {}", both,
                                                cuda.text(), torchs.text()));
}

void add_package_finding(Result& result, const Package& package, Finding finding) {
  finding.package = package.name;
  const Verdict verdict = fold({&finding, 1});
  if (finding.effect == Effect::Fails) {
    result.least_driver.clear();
    result.role = BuildRole::Gpu;
  }
  result.packages.push_back({package.name, package.version, verdict, true});
  std::ranges::stable_sort(result.packages, std::greater{}, [](const PackageVerdict& each) {
    return each.verdict == Verdict::Fails;
  });
  result.findings.push_back(std::move(finding));
  sort_by_severity(result.findings);
}

void judge_companions(std::vector<Result>& results, const PackageList& list,
                      const PythonEnvironment& environment, const Catalog& catalog) {
  for (const std::string name : {"torchvision", "torchaudio"}) {
    const Package* package = environment.find(name);
    if (package == nullptr) continue;
    auto finding = companion_fault(list.packages.at(name), name, environment, catalog);
    if (!finding) continue;
    finding->fixes = {torch_companion_fix(environment, *package, catalog)
                          .value_or(Fix{formatted("Install torch and {} together, in one command "
                                                  "and from one index",
                                                  name)})};
    for (Result& result : results) add_package_finding(result, *package, *finding);
  }
}

/// The judge speaks of files, and of what an environment lacks. A list shows neither.
void speak_of_versions(Result& result, const PythonEnvironment& environment) {
  const Package* torch = environment.find(kTorchPackage);
  const bool is_cpu_torch = torch != nullptr && torch->is_cpu_build;
  std::erase_if(result.findings, [](const Finding& finding) {
    return finding.code == Code::RequiredLibrary || finding.code == Code::CpuOnly;
  });
  for (Finding& finding : result.findings) {
    finding.file.clear();
    if (finding.code == Code::UnknownMachine)
      finding.fixes = {{"Add the output of nvidia-smi or rocminfo, or name the GPU with --on"}};
    if (finding.code == Code::UnjudgedCode)
      finding.message = "the version alone does not say which GPUs this build has code for";
  }
  if (is_cpu_torch && !has_finding(result, Code::CpuOnlyTorch) && !result.device) {
    result.findings.push_back(cpu_only_torch({{"Install a build of torch for the GPU"}}));
    result.findings.back().package = kTorchPackage;
    result.packages.push_back({torch->name, torch->version, Verdict::CpuOnly, true});
  } else if (result.packages.empty()) {
    result.role = BuildRole::Gpu;
    result.findings.push_back(make_finding(
        Code::UnjudgedCode, Effect::Unknown, "",
        "the versions alone do not say which builds these are; python -m torch.utils.collect_env "
        "prints more"));
  }
}

}  // namespace

bool is_worth_judging(const PackageList& list, const Catalog& catalog) {
  return !list.torch_targets.empty() || list.packages.contains(kTorchPackage) ||
         std::ranges::any_of(list.packages, [&](const auto& each) {
           return major_by_name(each.first, catalog) != 0;
         });
}

std::vector<Result> judge_listed_packages(const PackageList& list, const PythonInstall& install,
                                          const Machine& machine, const Catalog& catalog) {
  const PythonEnvironment environment = environment_of(list, install, machine, catalog);
  Machine met = machine;
  for (Device& device : met.devices) {
    if (device.vendor == Vendor::Amd) device.driver.level.reset();  // torch brings its own ROCm
  }
  std::vector<Result> results = judge_environment(environment, met, catalog, false);
  for (Result& result : results) speak_of_versions(result, environment);
  judge_companions(results, list, environment, catalog);
  return results;
}

}  // namespace willrun
