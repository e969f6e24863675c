// An image's environments and programs are each judged as they would be on a disk, and their
// findings are pooled. What is particular to an image comes after: its platform, what its entry
// point may still change, and fixes that are lines for its Dockerfile.

#include "judge/image_judge.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/gpu_files.h"
#include "judge/build_parts.h"
#include "judge/container/command_judge.h"
#include "judge/packages/environment_judge.h"

namespace willrun {
namespace {

bool is_for_same_device(const Result& one, const Result& other) {
  return one.device.has_value() == other.device.has_value() &&
         (!one.device || one.device->id == other.device->id);
}

/// A part for no GPU, or for another vendor's, counts only where no other is for this one.
int relevance_of(const Result& result) {
  if (result.verdict() == Verdict::CpuOnly) return 0;
  return result.role == BuildRole::Unused || has_finding(result, Code::WrongVendor) ? 1 : 2;
}

void pool_into(Result& whole, Result part) {
  if (relevance_of(part) > relevance_of(whole)) std::swap(whole, part);
  if (relevance_of(part) < relevance_of(whole)) {
    limit_effect(part.findings, Effect::None);
    limit_severity(part.findings, Severity::Note);
  } else {
    whole.toolkit = std::max(whole.toolkit, part.toolkit);
    if (Version::leading(part.least_driver) > Version::leading(whole.least_driver))
      whole.least_driver = part.least_driver;
  }
  append(whole.findings, std::move(part.findings));
  append(whole.packages, std::move(part.packages));
  if (whole.verdict() == Verdict::Fails) whole.least_driver.clear();
}

void pool_all(std::vector<Result>& all, std::vector<Result> parts) {
  for (Result& part : parts) {
    Result* whole =
        find_first(all, [&](const Result& each) { return is_for_same_device(each, part); });
    if (whole == nullptr) {
      all.push_back(std::move(part));
    } else {
      pool_into(*whole, std::move(part));
    }
  }
}

/// An image without a C library or a command is a set of files to be copied onto another.
Artifact without_system_needs(Artifact build) {
  for (BinaryFile& file : build.files) {
    std::erase_if(file.link_problems, [&](const LinkProblem& problem) {
      return problem.issue == LinkIssue::Missing && is_base_library(problem.library);
    });
  }
  return build;
}

std::vector<Result> judge_build_in_image(const Artifact& build, bool lacks_system,
                                         const Machine& machine, const Catalog& catalog,
                                         const JudgeOptions& options) {
  std::vector<Result> results = lacks_system
                                    ? judge(without_system_needs(build), machine, catalog, options)
                                    : judge(build, machine, catalog, options);
  for (Result& result : results) {
    for (Finding& finding : result.findings) {
      if (!finding.file.empty()) finding.file = join_path(build.path, finding.file);
    }
  }
  return results;
}

/// What keeps the command from starting, on any GPU.
std::vector<Finding> judge_command(const ContainerImage& image, const ImageContents& contents,
                                   const Machine& machine, const Catalog& catalog) {
  if (contents.fault) return {judge_command_fault(*contents.fault, image)};
  if (!contents.starter) return {};
  std::vector<Finding> findings = std::move(
      judge_build_in_image(*contents.starter, false, machine, catalog, {.is_candidate = true})
          .front()
          .findings);
  std::erase_if(findings, [](const Finding& each) {
    return each.effect != Effect::Fails || !each.is(Trait::AboutLoading);
  });
  return findings;
}

void add_command_findings(Result& result, const std::vector<Finding>& of_command) {
  if (of_command.empty()) return;
  // A program that cannot load does not show whether it would use a GPU.
  if (of_command.front().effect == Effect::Fails) {
    std::erase_if(result.findings, [](const Finding& each) {
      return each.code == Code::CpuOnly || each.code == Code::LeastDriver;
    });
    result.least_driver.clear();
  }
  result.findings.insert(result.findings.begin(), of_command.begin(), of_command.end());
}

Finding wrong_image_platform(const ContainerImage& image, const Platform& machine) {
  return make_finding(
      Code::WrongPlatform, Effect::Fails, "",
      formatted("the image is for {}, and the machine is {}", describe_platform(image.platform),
                describe_platform(machine)),
      {{machine.is_apples()
            ? "Run it on Linux, since a container on a Mac gets no GPU"
            : formatted("Build the image for {} too, as with docker build --platform",
                        machine.cpu)}});
}

void doubt_library_path(Result& result) {
  for (Finding& finding : result.findings) {
    if (finding.code != Code::LibraryNotOnPath || finding.effect != Effect::Fails) continue;
    finding.effect = Effect::Unknown;
    finding.severity = Severity::Warning;
    finding.message += ", unless the entry point's script adds that folder";
  }
}

void add_remarks(Result& result, const ImageContents& contents, bool lacks_system) {
  const auto remark = [&](std::string subject, std::string message) {
    result.findings.push_back(
        {.code = Code::ImagePart, .message = std::move(message), .subject = std::move(subject)});
  };
  if (lacks_system)
    remark("libc",
           "the image has no C library, so it is taken to be copied onto a system that has one");
  if (contents.is_only_toolkit)
    remark("toolkit", "the image has no application of its own, so its GPU libraries are judged");
  for (const std::string& folder : contents.passed_over)
    remark(folder,
           formatted("the environment {} is not judged, since the image starts something else",
                     folder));
}

/// What a driver or a machine needs is no line for a Dockerfile.
void write_for_dockerfile(Finding& finding, bool has_uv) {
  const auto is_for_machine = [](const Action& action) {
    return std::holds_alternative<RunProgram>(action) || std::holds_alternative<RunScript>(action);
  };
  if (info_of(finding.code).topic == Topic::Machine && !finding.is(Trait::OtherBuildCures)) return;
  for (Fix& fix : finding.fixes) {
    if (!fix.actions.empty() && std::ranges::none_of(fix.actions, is_for_machine))
      fix.is_for_dockerfile = true;
    const auto* install = fix.find<Install>();
    if (install != nullptr && install->tool.kind == PackageTool::Kind::Uv && !has_uv)
      fix.text += ". The image has no uv, so do this in the stage that installs the packages";
  }
}

}  // namespace

HostInfo host_inside(HostInfo host, const ContainerImage& image,
                     const std::optional<CLibrary>& libc) {
  // Windows runs Linux's containers under WSL.
  if (!host.platform.is_apples()) host.platform.os = image.platform.os;
  host.os_name = image.os_name;
  host.libc = libc;
  host.glibcxx.reset();
  host.python.reset();
  host.has_executable_stacks =
      matches_pattern(value_in(image.variables, "GLIBC_TUNABLES"), "*glibc.rtld.execstack=2*");
  host.container = true;
  host.is_image = true;
  host.is_os_assumed = false;
  return host;
}

std::vector<Result> judge_image(const ContainerImage& image, const ImageContents& contents,
                                const Machine& machine, const Catalog& catalog,
                                const JudgeOptions& options) {
  const bool lacks_system = !machine.host.libc && image.command.empty();
  const bool is_foreign = !runs_on(image.platform, machine.host.platform);
  std::vector<Result> results;
  for (const PythonEnvironment& environment : contents.environments)
    pool_all(results, judge_environment(environment, machine, catalog, options.strict));
  for (const Artifact& build : contents.builds)
    pool_all(results, judge_build_in_image(build, lacks_system, machine, catalog, options));
  if (results.empty()) results = judge({.resolved = true}, machine, catalog);
  const std::vector<Finding> of_command = judge_command(image, contents, machine, catalog);
  for (Result& result : results) {
    result.path = image.path;
    if (is_foreign) {
      result = {.path = image.path,
                .machine = result.machine,
                .device = result.device,
                .findings = {wrong_image_platform(image, machine.host.platform)}};
      continue;
    }
    add_command_findings(result, of_command);
    if (contents.may_change_library_path) doubt_library_path(result);
    add_remarks(result, contents, lacks_system && !contents.builds.empty());
    for (Finding& finding : result.findings) write_for_dockerfile(finding, contents.has_uv);
    sort_by_severity(result.findings);
  }
  return results;
}

void doubt_for_overlay(Result& result) {
  if (result.verdict() == Verdict::Fails) limit_effect(result.findings, Effect::Unknown);
  result.findings.push_back(
      {.code = Code::ImagePart,
       .message = "the image has a writable overlay, whose changes are not read",
       .subject = "overlay"});
}

}  // namespace willrun
