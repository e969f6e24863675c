#include "model/artifact.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/format.h"
#include "base/text.h"

namespace willrun {

std::string_view image_kind_id(ImageKind kind) {
  constexpr std::array<std::string_view, 8> kIds = {"cubin", "ptx",   "lto", "amdgpu",
                                                    "spirv", "zebin", "air", "unknown"};
  return kIds.at(static_cast<size_t>(kind));
}

bool BinaryFile::has_cpu_needs() const {
  return std::ranges::any_of(host_needs, &HostNeed::is_of_cpu);
}

Finding to_finding(const ReadProblem& problem) {
  const std::string message =
      formatted("{} was not read: {}", base_name(problem.path), problem.cause);
  if (!problem.damaged) return {Code::UnreadFile, Severity::Note, problem.path, message};
  Finding finding{Code::DamagedFile, Severity::Warning, problem.path, message};
  switch (problem.obstacle) {
    case ReadProblem::Obstacle::Damage:
      finding.fixes = {{"Download or install the build again"}};
      break;
    case ReadProblem::Obstacle::Permission:
      finding.fixes = {{"Check as a user who may read it, or ask its owner for the permission"}};
      break;
    case ReadProblem::Obstacle::Limit: break;
  }
  return finding;
}

bool is_worth_listing(const BinaryFile& file, const Artifact& artifact) {
  return !file.image_groups.empty() || !file.unjudged.empty() || file.path == artifact.path;
}

std::vector<ImageCount> count_images(const BinaryFile& file) {
  std::map<std::tuple<std::string, ImageKind, std::string>, uint64_t> counts;
  for (const ImageGroup& group : file.image_groups) {
    for (const Image& image : group.images) {
      counts[{group.section, image.kind, image.target}] += group.count;
    }
  }
  std::vector<ImageCount> rows;
  rows.reserve(counts.size());
  for (const auto& [key, count] : counts) {
    rows.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), count});
  }
  std::ranges::sort(rows, [](const ImageCount& a, const ImageCount& b) {
    if (a.section != b.section) return a.section < b.section;
    if (a.kind != b.kind) return a.kind < b.kind;
    return target_precedes(a.target, b.target);
  });
  return rows;
}

}  // namespace willrun
