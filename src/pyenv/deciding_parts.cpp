// Judging every binary of a package gives false alarms, because packages ship optional modules for
// software that the user does not have. Judging only what the import surely loads misses real
// failures, because many load their kernels in a `try` or on first use. So what is surely loaded
// decides, and where that holds no kernels for a vendor, so does the likeliest main part for it.

#include "pyenv/deciding_parts.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "base/collections.h"
#include "catalog/gpu_files.h"
#include "catalog/variants.h"

namespace willrun {
namespace {

/// What a part, with all that it loads, has for one vendor.
struct VendorUse {
  bool drives = false;
  uint64_t kernel_groups = 0;  // in the package's own files
  std::set<std::string> targets;
  bool is_general = false;  // some of its code is for more than the newest GPUs
};

void add_use(VendorUse& use, const BinaryFile& file, bool is_own, Vendor vendor,
             const Catalog& catalog) {
  constexpr int kNewestGpus = 100;
  const bool has_side_kernels = !file.side_kernels.empty() || !file.kpack_paths.empty();
  if (has_side_kernels && vendor == Vendor::Amd) use.drives = use.is_general = true;
  const auto is_vendors = [&](const std::string& name) {
    return is_vendor_library(name, catalog) && catalog.library(name)->vendor == vendor;
  };
  use.drives = use.drives || (is_own && std::ranges::any_of(file.needed, is_vendors));
  for (const ImageGroup& group : file.image_groups) {
    if (group.placement != Placement::Registered || group.stub ||
        !contains(group.images, vendor, &Image::vendor))
      continue;
    use.drives = true;
    if (!is_own) continue;
    use.kernel_groups += group.count;
    for (const Image& image : group.images) {
      const auto arch = CudaArch::parse(image.target);
      use.targets.insert(arch ? std::to_string(arch->major()) : image.target);
      use.is_general = use.is_general || !arch || (arch->suffix == 0 && arch->number < kNewestGpus);
    }
  }
}

VendorUse use_of(const BinaryFile& file, Vendor vendor, const Catalog& catalog) {
  VendorUse use;
  if (is_optional(file, catalog)) return use;
  add_use(use, file, true, vendor, catalog);
  for (const Dependency& each : file.dependencies) {
    if (!is_optional(*each.file, catalog)) add_use(use, *each.file, each.own, vendor, catalog);
  }
  return use;
}

/// Such a part is for users who bring that library, as FFmpeg or TensorRT's plug-ins.
bool lacks_other_software(const BinaryFile& file, const Catalog& catalog) {
  return std::ranges::any_of(file.link_problems, [&](const LinkProblem& problem) {
    return needs_other_software(problem, catalog);
  });
}

bool is_for_another_torch(const BinaryFile& file) {
  return std::ranges::any_of(file.link_problems, [](const LinkProblem& problem) {
    return problem.is_torchs && !problem.optional;
  });
}

class PartChooser {
 public:
  PartChooser(const std::vector<PartEvidence>& parts, bool falls_back, const Catalog& catalog)
      : parts_(&parts), falls_back_(falls_back), catalog_(&catalog) {
    for (const PartEvidence& part : parts)
      deciding_.push_back(part.is_required || (part.reach == Reach::Certain && !part.is_spare));
  }

  std::vector<bool> run() && {
    for (const Vendor vendor : kVendors) add_main_part(vendor);
    if (!contains(deciding_, true)) add_torch_extension();
    return std::move(deciding_);
  }

 private:
  void add_main_part(Vendor vendor) {
    std::vector<VendorUse> uses;
    bool is_driven = false;
    for (size_t i = 0; i < parts_->size(); ++i) {
      const VendorUse& use = uses.emplace_back(use_of(*(*parts_)[i].file, vendor, *catalog_));
      if (deciding_[i] && use.kernel_groups > 0) return;
      is_driven = is_driven || (deciding_[i] && use.drives);
    }
    using Rank = std::tuple<bool, bool, bool, bool, size_t, int, uint64_t>;
    std::optional<std::pair<Rank, const PartEvidence*>> best;
    for (size_t i = 0; i < parts_->size(); ++i) {
      const PartEvidence& part = (*parts_)[i];
      const VendorUse& use = uses[i];
      const bool has_kernels = use.kernel_groups > 0;
      const bool is_whole = !lacks_other_software(*part.file, *catalog_);
      // A fast path for the newest GPUs, in a package that runs without it on the others.
      const bool is_extra = falls_back_ && has_kernels && !use.is_general;
      if (deciding_[i] || !use.drives || is_extra || (part.is_spare && !is_whole) ||
          (is_driven && (!has_kernels || !part.is_named() || part.is_spare)))
        continue;
      const Rank rank(!part.is_spare, has_kernels, is_whole, part.is_named(), use.targets.size(),
                      -static_cast<int>(part.reach), use.kernel_groups);
      if (!best || rank > best->first) best = {rank, &part};
    }
    if (!best) return;
    const std::string key = variant_key(best->second->file->path);
    for (size_t i = 0; i < parts_->size(); ++i)
      deciding_[i] = deciding_[i] || variant_key((*parts_)[i].file->path) == key;
  }

  /// A package that tries its extensions in turn has none left if all are for another torch.
  void add_torch_extension() {
    std::optional<size_t> first;
    for (size_t i = 0; i < parts_->size(); ++i) {
      const PartEvidence& part = (*parts_)[i];
      if (!part.is_named() || std::ranges::none_of(part.file->needed, is_torch_library)) continue;
      const VendorUse use = use_of(*part.file, Vendor::Nvidia, *catalog_);
      if (use.kernel_groups > 0 && !use.is_general) continue;
      if (part.file->link_problems.empty()) return;
      if (!first && (is_for_another_torch(*part.file) || !part.is_spare)) first = i;
    }
    if (first) deciding_[*first] = true;
  }

  const std::vector<PartEvidence>* parts_;
  bool falls_back_;
  const Catalog* catalog_;
  std::vector<bool> deciding_;
};

}  // namespace

// Native code opens a Metal library, so no Python source has to name it.
bool PartEvidence::is_named() const {
  return reach != Reach::None || is_module(file->path) || file->kind == FileKind::DeviceCode;
}

bool needs_other_software(const LinkProblem& problem, const Catalog& catalog) {
  return problem.issue == LinkIssue::Missing && !problem.optional &&
         catalog.library(problem.library) == nullptr;
}

bool drives_gpu(const BinaryFile& file, const Catalog& catalog) {
  if (file.kpack_paths.empty() && !has_to_do_with_gpus(file, catalog)) return false;
  return std::ranges::any_of(kVendors,
                             [&](Vendor vendor) { return use_of(file, vendor, catalog).drives; });
}

std::vector<bool> find_deciding_parts(const std::vector<PartEvidence>& parts, bool falls_back,
                                      const Catalog& catalog) {
  return PartChooser(parts, falls_back, catalog).run();
}

}  // namespace willrun
