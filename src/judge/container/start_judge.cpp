// A container shares the host's kernel, and so its kernel drivers. Of the user space, it gets
// NVIDIA's driver libraries and nothing else: not the host's ROCm, its Level Zero, its search
// paths, or, except under Apptainer, its variables.

#include "judge/container/start_judge.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "judge/container/nvidia_start.h"
#include "judge/judge.h"
#include "vendors/amd_override.h"

namespace willrun {
namespace {

/// Whether it comes of a library that the container does not get, or of how the host finds one.
bool stays_outside(const Finding& finding, Vendor vendor) {
  switch (finding.code) {
    case Code::StubLibrary:
    case Code::CompatLibrary:
    case Code::WrongDriverLibrary:
    case Code::LibraryNotOnPath: return true;
    case Code::NoDriverLibrary:
    case Code::LibraryFailed:
    case Code::LibraryHung:
    case Code::LibraryCrashed: return vendor != Vendor::Nvidia;
    case Code::NoComputeDriver: return vendor == Vendor::Intel;  // AMD's is the kernel's word
    default: return false;
  }
}

/// Adds the findings that no longer hold to `left`.
void leave_host_behind(Device& device, Engine engine, std::set<Finding::Identity>& left) {
  if (device.doubt && stays_outside(*device.doubt, device.vendor)) {
    left.insert(device.doubt->identity());
    device.doubt.reset();
  }
  Visibility& seen = device.visibility;
  const bool keeps_variables = engine == Engine::Apptainer;
  const bool is_by_variable = !seen.hidden_by.empty() || seen.state == VisibilityState::Unknown;
  if ((seen.cause && stays_outside(*seen.cause, device.vendor)) ||
      (is_by_variable && !keeps_variables)) {
    if (seen.cause) left.insert(seen.cause->identity());
    seen = {.override_node = seen.override_node};
  }
  if (keeps_variables) return;
  device.jit = {};
  seen.arch.clear();
  seen.overridden_by.clear();
}

/// Only a value whose meaning does not depend on which GPUs the container is given.
void apply_image_variables(Device& device, const Variables& variables, const Catalog& catalog) {
  const std::string name =
      device.vendor == Vendor::Amd ? "HSA_OVERRIDE_GFX_VERSION" : "CUDA_VISIBLE_DEVICES";
  if (device.is_hidden() || !variables.contains(name)) return;
  const std::string value = value_in(variables, name);
  const auto hide = [&](Code code, std::string_view consequence, std::string advice) {
    device.visibility = {.state = VisibilityState::Hidden,
                         .hidden_by = name,
                         .cause = make_finding(code, Effect::Fails, "",
                                               formatted("the image sets {}=\"{}\", which {}", name,
                                                         value, consequence),
                                               {{std::move(advice)}})
                                      .about(name)};
  };
  if (device.vendor == Vendor::Nvidia && (value.empty() || value.starts_with("-1"))) {
    hide(Code::HiddenByVariable, "hides every GPU",
         "Take it out of the image, or start the container with -e CUDA_VISIBLE_DEVICES=0");
  } else if (device.vendor == Vendor::Amd &&
             catalog.amd_target(override_target(value)) == nullptr) {
    hide(Code::OverrideMalformed, "names no GPU that exists, so ROCm shows none",
         "Write three decimal numbers, such as 10.3.0, or take it out of the image");
  } else if (device.vendor == Vendor::Amd) {
    device.visibility.arch = override_target(value);
    device.visibility.overridden_by = name;
  }
}

bool has_effect(const Result& result, Code code) {
  return std::ranges::any_of(result.findings, [&](const Finding& finding) {
    return finding.code == code && finding.effect >= Effect::Unknown;
  });
}

/// A build links HIP, and HIP links the HSA runtime, so the loader has said whether they are
/// needed. This adds why the host's do not count.
void judge_amd_runtime(Result& result, const StartFacts& start) {
  std::vector<std::string> missing;
  for (Finding& finding : result.findings) {
    const bool is_hsa = finding.subject.starts_with("libhsa-runtime64") && !start.has_hsa_runtime;
    const bool is_hip = finding.subject.starts_with("libamdhip64") && !start.has_hip;
    if (finding.code != Code::MissingLibrary || finding.effect != Effect::Fails ||
        (!is_hip && !is_hsa))
      continue;
    add_unique(missing, finding.subject);
    if (start.engine != Engine::Apptainer) continue;
    finding.effect = Effect::Unknown;
    finding.severity = Severity::Warning;
  }
  if (missing.empty()) return;
  const bool may_be_bound = start.engine == Engine::Apptainer;
  result.findings.push_back(
      make_finding(
          Code::RuntimeNotInImage, may_be_bound ? Effect::Unknown : Effect::Fails, "",
          formatted("the image has no {}, and {}", list_in_words(missing, "or"),
                    may_be_bound ? "--rocm binds only those of the host's libraries that "
                                   "rocmliblist.conf names"
                                 : "a container gets only an AMD GPU's device files, not the "
                                   "host's ROCm"),
          {{"Install ROCm's HIP runtime in the image, or start from one of AMD's ROCm "
            "images"}})
          .about("ROCm"));
}

/// SYCL opens these by name, so no file says that it needs them.
void judge_intel_runtime(Result& result, const StartFacts& start) {
  std::vector<std::string> missing;
  if (!start.has_level_zero_loader) missing.emplace_back("libze_loader.so.1");
  if (!start.has_level_zero_driver) missing.emplace_back("libze_intel_gpu.so.1");
  if (missing.empty()) return;
  // A package may carry the loader, but none carries the driver.
  const bool is_sure = !start.has_level_zero_driver && !start.has_intel_opencl;
  result.findings.push_back(
      make_finding(Code::RuntimeNotInImage, is_sure ? Effect::Fails : Effect::Unknown, "",
                   formatted("the image has no {}, and a container gets only an Intel GPU's device "
                             "files{}",
                             list_in_words(missing, "or"),
                             start.has_intel_opencl
                                 ? ". Its OpenCL driver serves only programs that can do without "
                                   "Level Zero"
                                 : ""),
                   {{"Install Intel's compute runtime and the Level Zero loader in the image. "
                     "Ubuntu calls them libze-intel-gpu1 and libze1"}})
          .about("Level Zero"));
}

}  // namespace

Machine as_seen_inside(Machine machine, const StartFacts& start, const Catalog& catalog) {
  std::set<Finding::Identity> left;
  for (Device& device : machine.devices) {
    leave_host_behind(device, start.engine, left);
    apply_image_variables(device, start.variables, catalog);
    Driver& driver = device.driver;
    if (device.vendor == Vendor::Nvidia) {
      driver = driver_inside(start, nvidia_host(device, machine.host, catalog), catalog);
      if (driver.home == Driver::Home::Here) driver.home = Driver::Home::ContainerHost;
    } else if (device.vendor == Vendor::Amd) {
      // As on a host, the build may find another ROCm than this one.
      driver.level.reset();
      if (start.hip_version) driver.level = catalog.rocm_with_hip(*start.hip_version);
      driver.level_is_floor = driver.level.has_value();
    }
    driver.library_path_is_empty = value_in(start.variables, "LD_LIBRARY_PATH").empty();
  }
  std::erase_if(machine.findings,
                [&](const Finding& finding) { return left.contains(finding.identity()); });
  return machine;
}

void judge_start(Result& result, const StartFacts& start, const Machine& outside,
                 const Catalog& catalog) {
  if (!result.device || result.device->is_hidden() || result.role == BuildRole::Unused ||
      has_effect(result, Code::WrongVendor) || has_effect(result, Code::WrongPlatform))
    return;
  const Device device = *result.device;
  const bool uses_stack = result.role == BuildRole::Gpu && !has_effect(result, Code::UnjudgedApi);
  if (device.vendor == Vendor::Nvidia) {
    judge_nvidia_start(result, uses_stack, start, nvidia_host(device, outside.host, catalog),
                       catalog);
  } else if (device.vendor == Vendor::Amd) {
    judge_amd_runtime(result, start);
  } else if (device.vendor == Vendor::Intel && uses_stack) {
    judge_intel_runtime(result, start);
  }
  tidy_findings(result);
}

}  // namespace willrun
