#include "pyenv/cpu_choice.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/text.h"

namespace willrun {
namespace {

bool may_test_cpu(const PackageTree& tree) {
  constexpr size_t kMostBytes = 32U << 20U;
  constexpr size_t kCostOfOpening = 4096;
  size_t spent = 0;
  return std::ranges::any_of(*tree.sources, [&](const std::string& path) {
    const auto summary = tree.summary ? tree.summary(path) : nullptr;
    const std::string text = summary ? "" : tree.read(path);
    spent += (summary ? summary->digest.size : text.size()) + kCostOfOpening;
    return spent > kMostBytes || (summary ? summary->digest.may_test_cpu : names_cpu_test(text));
  });
}

}  // namespace

bool names_cpu_test(std::string_view source) {
  constexpr std::array kSigns = {"avx",         "sse4",       "cpuinfo",  "cpuid",
                                 "cpu_feature", "cpufeature", "archspec", "processorfeature"};
  const std::string text = lower(source);
  return std::ranges::any_of(
      kSigns, [&](const char* sign) { return text.find(sign) != std::string::npos; });
}

bool crashes_whichever_is_imported(const std::vector<const BinaryFile*>& modules,
                                   const PackageTree& tree) {
  // A module that can test the CPU may raise ImportError, for its package to go on without it.
  const auto crashes = [](const BinaryFile* file) {
    return contains(file->host_needs, true, &HostNeed::is_blind);
  };
  return !modules.empty() && std::ranges::all_of(modules, crashes) && !may_test_cpu(tree);
}

}  // namespace willrun
