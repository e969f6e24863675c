#include "judge/file_judge.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/shell.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "judge/coverage.h"
#include "judge/evidence.h"
#include "judge/fixes.h"

namespace willrun {
namespace {

class FileJudge {
 public:
  FileJudge(const BinaryFile& file, const Question& question)
      : file_(&file),
        device_(question.device),
        catalog_(question.catalog),
        os_(question.os),
        library_(identify_library(file, *catalog_)),
        kernels_(loadable_kernels(file, device_->vendor)),
        outcome_(gather_evidence(file, *device_, *catalog_)) {}

  Outcome run() && {
    if (!outcome_.uses_vendor() || device_->arch.empty()) return std::move(outcome_);
    if (!judge_side_kernels()) return std::move(outcome_);
    if (!kernels_.groups.empty()) {
      judge_kernels();
    } else if (!judge_unreadable_code() && !judge_dropped_device()) {
      judge_driver(runtime_requirement(), Verdict::Fails);
    }
    return std::move(outcome_);
  }

 private:
  void add(std::string code, Severity severity, const std::string& predicate,
           std::vector<Fix> fixes = {}) {
    outcome_.findings.push_back({std::move(code), severity, file_->path,
                                 formatted("{} {}", base_name(file_->path), predicate),
                                 std::move(fixes)});
  }

  [[nodiscard]] bool serves(const std::string& target) const {
    if (target.ends_with('x'))
      return matches_pattern(device_->arch, target.substr(0, target.size() - 1) + '#');
    return match_image({Vendor::Amd, ImageKind::Amdgpu, target}, *device_, *catalog_).service !=
           Service::None;
  }

  /// Returns whether all the files that the library keeps its kernels in serve the device.
  bool judge_side_kernels() {
    const SideKernels* lacking = find_first(file_->side_kernels, [&](const SideKernels& side) {
      return std::ranges::none_of(side.targets,
                                  [&](const std::string& target) { return serves(target); });
    });
    if (lacking == nullptr || device_->vendor != Vendor::Amd) return true;
    const std::string folder = lacking->set_by.empty()
                                   ? lacking->folder
                                   : formatted("{} (set by {})", lacking->folder, lacking->set_by);
    std::vector<Fix> fixes = {
        {lacking->is_kpack ? formatted("Install the build's device package for {}", device_->arch)
                           : formatted("Install a release of this library that has kernels for {}",
                                       device_->arch)}};
    if (!lacking->set_by.empty())
      fixes.insert(fixes.begin(),
                   {"Let it use its own kernels", {unset_command(lacking->set_by)}, true});
    outcome_.verdict = Verdict::Fails;
    outcome_.lacks_code = true;
    add("no-kernel-data", Severity::Error,
        lacking->targets.empty()
            ? formatted("finds no kernels in {}", folder)
            : formatted("has no kernels for {} in {}; it has them for {}", device_->arch, folder,
                        list_in_words(lacking->targets)),
        std::move(fixes));
    return false;
  }

  /// For a file with code for this vendor but no loadable kernels. Returns whether it is one.
  bool judge_unreadable_code() {
    if (!outcome_.has_code || (!file_->side_kernels.empty() && file_->unjudged.empty()))
      return false;
    outcome_.verdict = Verdict::Unknown;
    const UnjudgedCode* code = find_first(
        file_->unjudged, [&](const auto& each) { return each.vendor == device_->vendor; });
    if (code != nullptr) {
      add("unjudged-code", Severity::Warning,
          formatted("has its {}, which willrun does not read", code->what));
    } else {
      add("link-input-only", Severity::Warning,
          "holds only LTO-IR, which gets its targets when it is linked",
          {{"Check the library or program that it is linked into"}});
    }
    return true;
  }

  /// Returns whether it links kernel libraries from a CUDA that no longer supports the device. A
  /// copy that was found speaks for itself.
  bool judge_dropped_device() {
    const NvidiaTarget* row = catalog_->nvidia_target(*device_);
    if (row == nullptr || !row->last_cuda || row->tegra) return false;
    const std::string* name = find_first(file_->needed, [&](const std::string& each) {
      const auto is_its_copy = [&](const Dependency& found) { return found.file->soname == each; };
      const GpuLibrary* library = catalog_->library(each);
      return library != nullptr && library->vendor == Vendor::Nvidia &&
             library->role == LibraryRole::Vendor &&
             major_in_name(*catalog_, each) > row->last_cuda &&
             std::ranges::none_of(file_->dependencies, is_its_copy);
    });
    if (name == nullptr) return false;
    outcome_.verdict = Verdict::Fails;
    add("no-code-for-device", Severity::Error,
        formatted("needs {}, and NVIDIA's libraries have no code for {} after CUDA {}", *name,
                  device_->arch, row->last_cuda->text()),
        {{formatted("Use a build made with CUDA {} or older", row->last_cuda->text())}});
    return true;
  }

  [[nodiscard]] Coverage coverage_with(const Driver& driver) const {
    return cover(kernels_, *device_, driver, library_ != nullptr && library_->by_device, *catalog_);
  }

  [[nodiscard]] std::vector<Fix> missing_code_fixes() const {
    const bool can_rebuild = library_ == nullptr || library_->role != LibraryRole::Vendor;
    return fixes_for_missing_code(*file_, kernels_, *device_, can_rebuild, *catalog_);
  }

  /// What the runtime that the file was built for needs, whatever its kernels do.
  [[nodiscard]] Requirement runtime_requirement() const {
    if (!outcome_.toolkit) return {};
    const Version level = level_for_toolkit(*catalog_, *outcome_.toolkit);
    if (outcome_.toolkit == file_->cuda_toolkit) {
      return {level, level, formatted("was built with CUDA {}", outcome_.toolkit->text())};
    }
    return {level, level,
            formatted("uses {} {} libraries", stack_name(device_->vendor), level.major)};
  }

  /// The machine's driver, or else the newest that the device can have.
  [[nodiscard]] Driver available_driver() const {
    return device_->driver.level ? device_->driver
                                 : Driver{.level = last_level_for(*catalog_, *device_)};
  }

  [[nodiscard]] Service runtime_service() const {
    return service_with({Service::Native, runtime_requirement()}, available_driver());
  }

  /// Reports an unmet requirement, whose consequence is `verdict`. Returns whether it is met.
  bool judge_driver(const Requirement& requirement, Verdict verdict) {
    outcome_.least_level = std::max(outcome_.least_level, requirement.sure);
    const Service service = service_with({Service::Native, requirement}, available_driver());
    if (service == Service::Native) return true;

    const std::string needed = describe_level(requirement.sure, *device_, os_, *catalog_);
    const std::optional<Version> last = last_level_for(*catalog_, *device_);
    const bool out_of_reach = last && *last < requirement.first;
    const std::string has =
        out_of_reach ? formatted("{} has no driver after CUDA {}", device_->arch, last->text())
                     : "the machine has " + describe_driver(*device_);
    if (service == Service::Unsure) verdict = std::min(verdict, Verdict::Unknown);
    add(service == Service::Unsure ? "unknown-driver" : "driver-too-old", severity_for(verdict),
        formatted("{}, which {} {} or newer; {}", requirement.cause,
                  service == Service::Unsure ? "is known to work only with" : "takes", needed,
                  has));
    outcome_.verdict = verdict;
    outcome_.blames_driver = true;
    return false;
  }

  static Severity severity_for(Verdict verdict) {
    if (verdict == Verdict::Fails) return Severity::Error;
    return verdict <= Verdict::Jit ? Severity::Note : Severity::Warning;
  }

  void judge_kernels() {
    const Coverage best = coverage_with({});
    if (best.verdict == Verdict::Fails) {
      report_no_code(best);
      return;
    }
    const Coverage actual = coverage_with(available_driver());
    const Requirement runtime = runtime_requirement();
    // Where both fall short, one upgrade must cure both.
    if (runtime_service() != Service::Native) {
      judge_driver(runtime.sure >= best.requirement.first ? runtime : best.requirement,
                   Verdict::Fails);
      outcome_.least_level = std::max(outcome_.least_level, best.requirement.sure);
      return;
    }
    outcome_.least_level = std::max(runtime.sure, best.requirement.sure);
    if (actual.verdict > best.verdict) judge_driver(best.requirement, actual.verdict);
    if (actual.verdict == best.verdict || actual.verdict == Verdict::Jit) report_coverage(actual);
  }

  void report_no_code(const Coverage& coverage) {
    // The driver may link the PTX of the parts again, but NVIDIA's promise does not cover it all.
    const KernelSet inputs = link_inputs(*file_, device_->vendor);
    const Coverage relinked = cover(inputs, *device_, available_driver(), false, *catalog_);
    if (relinked.verdict <= Verdict::Jit && runtime_service() == Service::Native) {
      outcome_.verdict = Verdict::Unknown;
      outcome_.least_level = std::max(runtime_requirement().sure, relinked.requirement.sure);
      add("link-input-only", Severity::Warning,
          formatted("has no linked code for {}; it holds {}. Its unlinked parts would serve, but "
                    "only if the driver links them again",
                    device_->target, describe_targets(kernels_)),
          missing_code_fixes());
      return;
    }
    outcome_.verdict = Verdict::Fails;
    outcome_.lacks_code = true;
    std::string predicate = formatted("has no code for {}; it holds {}", device_->target,
                                      describe_targets(kernels_, coverage.served > 0));
    if (coverage.served > 0) {
      predicate +=
          formatted(". Only {} of its {} would load, from {}", coverage.served,
                    counted(coverage.total, "kernel group"), describe_images(coverage.used));
    }
    add("no-code-for-device", Severity::Error, predicate, missing_code_fixes());
    // A rebuild on the same toolkit would still not start.
    if (outcome_.toolkit_covers_device && runtime_service() == Service::None) {
      judge_driver(runtime_requirement(), Verdict::Fails);
      outcome_.blames_driver = false;
    }
  }

  void report_coverage(const Coverage& coverage) {
    outcome_.verdict = coverage.verdict;
    for (const Finding& caveat : coverage.caveats) {
      add(caveat.code, caveat.severity, caveat.message,
          caveat.fixes.empty() && caveat.severity != Severity::Note ? missing_code_fixes()
                                                                    : caveat.fixes);
    }
    if (coverage.served < coverage.total) {
      const std::string gap =
          formatted("has no code for {} in {} of its {}", device_->target,
                    coverage.total - coverage.served, counted(coverage.total, "kernel group"));
      if (coverage.verdict == Verdict::Partial) {
        add("missing-kernels", Severity::Warning,
            formatted("{}, which hold {}; it fails if it launches one of those", gap,
                      describe_images(coverage.unserved)),
            missing_code_fixes());
      } else {
        add("specialised-kernels", Severity::Note, gap + ", which are meant for other GPUs");
      }
    }
    if (coverage.jit > 0) report_jit(coverage);
    if (kernels_.from_data) {
      add("code-in-data", Severity::Note,
          "loads its GPU code by hand, so it is judged by whether any of that code fits");
    }
  }

  void report_jit(const Coverage& coverage) {
    std::vector<Image> portable = coverage.used;
    std::erase_if(portable, [](const Image& image) {
      return image.kind != ImageKind::Ptx && image.kind != ImageKind::Spirv;
    });
    const std::string share =
        coverage.jit == coverage.total
            ? ""
            : formatted(" in {} of its {}", coverage.jit, counted(coverage.total, "kernel group"));
    add("compiled-at-run-time", Severity::Note,
        formatted("has no native code for {}{}, so the driver {}compiles its {} on first use",
                  device_->target, share, kernels_.borrowed_spirv ? "probably " : "",
                  describe_images(portable)),
        missing_code_fixes());
  }

  const BinaryFile* file_;
  const Device* device_;
  const Catalog* catalog_;
  std::string os_;
  const GpuLibrary* library_;
  KernelSet kernels_;
  Outcome outcome_;
};

}  // namespace

Outcome judge_file(const BinaryFile& file, const Question& question) {
  return FileJudge(file, question).run();
}

}  // namespace willrun
