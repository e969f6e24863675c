// Inside a container, the GPUs and the CPU are the machine's, and the system is the image's. So an
// image's environments and programs are read in its own tree, and judged for such a machine.

#include "app/image_check.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/paths.h"
#include "host/process.h"
#include "image/contents.h"
#include "image/layer_facts.h"
#include "image/start.h"
#include "image/system_facts.h"
#include "judge/build_parts.h"
#include "judge/container/start_judge.h"
#include "judge/host_judge.h"
#include "judge/image_judge.h"

namespace willrun {
namespace {

/// Damage in the cache shows only when a part is read, and the layer is then read again.
template <typename Use>
auto with_opened(ImageSource& source, size_t variant, const Use& use) {
  const auto open = [&](Verify verify) {
    OpenedImage opened = source.open(variant, verify);
    complete_from_files(opened.image, *opened.root);
    return use(std::move(opened));
  };
  try {
    return open(Verify::OnUse);
  } catch (const DamagedFacts&) {
    return open(Verify::First);
  }
}

Target inside_of(const OpenedImage& opened) {
  return {.files = opened.root,
          .platform = opened.image.platform,
          .variables = opened.image.variables,
          .folder = opened.image.working_folder};
}

bool has_nvidia_gpu(const Machine* machine) {
  return std::ranges::any_of(machine->devices,
                             [](const Device& each) { return each.vendor == Vendor::Nvidia; });
}

class VariantCheck {
 public:
  VariantCheck(OpenedImage opened, const std::vector<const Machine*>& machines,
               const CheckRequest& request, const Catalog& catalog)
      : opened_(std::move(opened)),
        request_(&request),
        catalog_(&catalog),
        libc_(find_c_library(*opened_.root)) {
    if (opened_.image.platform.os != "linux")
      throw Error("it is an image for " + describe_platform(opened_.image.platform) +
                  ", and willrun reads only those for Linux");
    start_ = read_start_facts(*opened_.root, opened_.image);
    Target target = inside_of(opened_);
    // A root without a C library or a shell does not show what CPU it is for.
    for (const std::string& cpu : {machines.front()->host.platform.cpu, std::string("x86_64")}) {
      if (target.platform.cpu.empty()) target.platform.cpu = cpu;
    }
    if (opened_.image.engine == Engine::Oci && has_nvidia_gpu(machines.front()))
      target.files = as_started(opened_.root, opened_.image);
    std::vector<Machine> hosts;
    for (const Machine* machine : machines) {
      target.cpu_lacks = target.cpu_lacks | machine->host.cpu_lacks;
      Machine host{.host = host_inside(machine->host, opened_.image, libc_)};
      if (std::ranges::none_of(hosts, [&](const Machine& each) {
            return each.host.cpu_lacks == host.host.cpu_lacks;
          }))
        hosts.push_back(std::move(host));
    }
    target.is_unmet = [&](const HostNeed& need) {
      return std::ranges::any_of(hosts, [&](const Machine& each) { return is_unmet(need, each); });
    };
    contents_ =
        read_image_contents(opened_.image, target, {request.packages, request.ignored}, catalog);
    for (const PythonEnvironment& each : contents_.environments)
      opened_.image.judged.push_back(each.install.kind == EnvironmentKind::System &&
                                             !each.install.interpreter.empty()
                                         ? each.install.interpreter
                                         : each.install.prefix);
    for (const Artifact& each : contents_.builds) {
      add_unique(opened_.image.judged, each.files.size() == 1
                                           ? join_path(each.path, each.files.front().path)
                                           : each.path);
    }
  }

  [[nodiscard]] std::vector<Result> results_for(const Machine& outside) const {
    Machine machine = as_seen_inside(outside, start_, *catalog_);
    machine.host = host_inside(outside.host, opened_.image, libc_);
    std::vector<Result> results = judge_image(opened_.image, contents_, machine, *catalog_,
                                              {request_->strict, request_->are_candidates});
    for (Result& result : results) {
      if (runs_on(opened_.image.platform, machine.host.platform))
        judge_start(result, start_, outside, *catalog_);
      if (opened_.has_unread_overlay) doubt_for_overlay(result);
      for (Finding& finding : result.findings) {
        finding.layer = layer_of(finding);
        // A definition file's sections are plain shell.
        for (Fix& fix : finding.fixes)
          fix.is_for_dockerfile =
              fix.is_for_dockerfile && opened_.image.engine != Engine::Apptainer;
      }
    }
    return results;
  }

  [[nodiscard]] const ContainerImage& image() const { return opened_.image; }

  [[nodiscard]] std::optional<PythonInstall> environment() const {
    if (contents_.environments.empty()) return std::nullopt;
    return contents_.environments.front().install;
  }

 private:
  /// That of its file, or else of its package.
  [[nodiscard]] std::optional<ImageLayer> layer_of(const Finding& finding) const {
    std::vector<std::string> paths;
    if (!finding.file.empty()) paths.push_back(finding.file);
    for (const PythonEnvironment& environment : contents_.environments) {
      const Package* package = environment.find(finding.package);
      if (finding.package.empty()) break;
      if (!finding.file.empty()) {
        for (const std::string& site : environment.install.site_folders)
          paths.push_back(join_path(site, finding.file));
        paths.push_back(join_path(environment.install.prefix, finding.file));
      }
      if (package != nullptr && !package->libraries.empty())
        paths.push_back(package->libraries.front().path);
      if (package != nullptr && !package->sources.empty())
        paths.push_back(join_path(package->source_root, package->sources.front()));
    }
    for (const std::string& path : paths) {
      const size_t number = is_absolute_path(path) ? layer_number_of(*opened_.root, path) : 0;
      if (number != 0) return opened_.image.layers.at(number - 1);
    }
    return std::nullopt;
  }

  OpenedImage opened_;
  const CheckRequest* request_;
  const Catalog* catalog_;
  std::optional<CLibrary> libc_;
  StartFacts start_;
  ImageContents contents_;
};

}  // namespace

ImageCheck check_image(ImageSource& source, const std::string& path,
                       const std::vector<Machine>& machines, const CheckRequest& request,
                       const Catalog& catalog) {
  std::map<size_t, std::vector<const Machine*>> by_variant;
  for (const Machine& machine : machines)
    by_variant[source.variant_for(machine.host.platform.cpu)].push_back(&machine);
  ImageCheck check;
  std::map<const Machine*, std::vector<Result>> results;
  std::map<size_t, ContainerImage> images;
  for (const auto& [variant, its_machines] : by_variant) {
    with_opened(source, variant, [&, number = variant, &takers = its_machines](OpenedImage opened) {
      opened.image.path = path;
      // NVIDIA's toolkit changes where libraries are found, and the other vendors have none.
      for (const bool has_toolkit : {true, false}) {
        std::vector<const Machine*> alike = takers;
        std::erase_if(alike,
                      [&](const Machine* each) { return has_nvidia_gpu(each) != has_toolkit; });
        if (alike.empty()) continue;
        const VariantCheck one(opened, alike, request, catalog);
        for (const Machine* machine : alike) results[machine] = one.results_for(*machine);
        images.try_emplace(number, one.image());
        if (!check.environment) check.environment = one.environment();
      }
    });
  }
  for (auto& [variant, image] : images) check.images.push_back(std::move(image));
  for (const Machine& machine : machines) append(check.results, std::move(results[&machine]));
  if (check.environment) check.environment->path = path;
  return check;
}

Artifact inspect_image(ImageSource& source, const std::string& path, const Catalog& catalog) {
  Artifact artifact = with_opened(
      source, source.variant_for(host::platform().cpu),
      [&](const OpenedImage& opened) { return read_image_binaries(inside_of(opened), catalog); });
  artifact.path = path;
  return artifact;
}

}  // namespace willrun
