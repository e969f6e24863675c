#include "explain/error_cases.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "explain/suppliers.h"
#include "model/pep440.h"
#include "vendors/amd_override.h"

namespace willrun {
namespace {

struct Reading {
  std::string meaning;
  Fix advice;
};

/// For a compiler that has refused a target: "compute_120", "sm_90a" or "8.9".
std::optional<Reading> read_cuda_target(std::string_view subject, const Catalog& catalog) {
  std::string digits(subject);
  std::erase_if(digits, std::not_fn(is_digit));
  const auto arch = CudaArch::parse("sm_" + digits);
  const NvidiaTarget* row = arch ? catalog.nvidia_target(arch->number) : nullptr;
  if (row == nullptr || !row->first_cuda) return std::nullopt;
  const std::string target = row->arch.text();
  if (row->last_cuda) {
    return Reading{
        formatted("the CUDA compiler in use does not know {}, which CUDA dropped after {}", target,
                  row->last_cuda->text()),
        {formatted("If your GPU is newer, take {} out of the build's targets, as with "
                   "TORCH_CUDA_ARCH_LIST or CMAKE_CUDA_ARCHITECTURES. Otherwise use a toolkit from "
                   "{} to {}",
                   target, row->first_cuda->text(), row->last_cuda->text())}};
  }
  return Reading{
      formatted("the CUDA compiler in use is older than {}, which came with CUDA {}", target,
                row->first_cuda->text()),
      {formatted("Install a toolkit of CUDA {} or later, and put it first on PATH and in "
                 "CUDA_HOME. Where a package such as Triton brings the compiler, upgrade that "
                 "package, or point TRITON_PTXAS_PATH at the toolkit's ptxas",
                 row->first_cuda->text())}};
}

std::optional<Reading> read_amd_target(std::string_view target, const Catalog& catalog) {
  if (catalog.amd_target(target) == nullptr) return std::nullopt;
  Reading reading{formatted("this build of ROCm's libraries has no kernels for {}", target)};
  const AmdOverride* row = find_first(catalog.amd_overrides,
                                      [&](const AmdOverride& each) { return each.arch == target; });
  if (row == nullptr) {
    reading.advice = {formatted(
        "Install a build for {}, such as one of AMD's TheRock builds for that GPU family. If it is "
        "an integrated GPU beside a card, hide it with HIP_VISIBLE_DEVICES instead",
        target)};
    return reading;
  }
  reading.advice = {
      formatted("On Linux, let it pass for {} where the program or its service starts. On Windows, "
                "or if that fails, install a build for {}. If it is an integrated GPU beside a "
                "card, hide it with HIP_VISIBLE_DEVICES instead",
                row->passes_for, target),
      {SetVariable{"HSA_OVERRIDE_GFX_VERSION", override_value(row->passes_for)}}};
  return reading;
}

std::optional<Reading> look_up(const ErrorCase& row, std::string_view name,
                               const Catalog& catalog) {
  switch (row.lookup) {
    case ErrorCase::Lookup::None: return Reading{row.meaning, row.advice};
    case ErrorCase::Lookup::CudaTarget: return read_cuda_target(name, catalog);
    case ErrorCase::Lookup::AmdTarget: return read_amd_target(name, catalog);
    case ErrorCase::Lookup::Library: break;
  }
  std::string advice = advice_for_missing(name, catalog);
  if (advice.empty()) return std::nullopt;
  return Reading{row.meaning, {std::move(advice)}};
}

/// PyTorch's oldest and newest builds for Linux on x86-64 whose cubins run on `arch`.
std::pair<const TorchRelease*, const TorchRelease*> torch_builds_for(CudaArch arch,
                                                                     const Catalog& catalog) {
  const auto serves = [&](const std::string& target) {
    const auto built = CudaArch::parse(target);
    return built && built->major() == arch.major() && built->number <= arch.number;
  };
  const TorchRelease* oldest = nullptr;
  const TorchRelease* newest = nullptr;
  for (const TorchRelease& row : catalog.torch_releases) {
    if (!contains(row.platforms, "linux-x86_64") || std::ranges::none_of(row.targets, serves))
      continue;
    const auto version = PackageVersion::parse(row.version);
    if (oldest == nullptr || version < PackageVersion::parse(oldest->version)) oldest = &row;
    if (newest == nullptr || version >= PackageVersion::parse(newest->version)) newest = &row;
  }
  return {oldest, newest};
}

std::string advice_for_nvidia(const NvidiaTarget& row, bool may_be_torch, const Catalog& catalog) {
  auto [oldest, newest] = torch_builds_for(row.arch, catalog);
  if (!may_be_torch) oldest = newest = nullptr;
  const std::string target = row.arch.text();
  if (row.tegra) {
    return formatted(
        "Install builds for this Jetson's {} and its JetPack, which those on PyPI "
        "usually are not",
        target);
  }
  if (row.last_cuda) {
    return formatted(
        "Install builds that still have code for {}, which CUDA dropped after {} and many "
        "packages sooner{}",
        target, row.last_cuda->text(),
        newest != nullptr
            ? formatted(". For PyTorch, the newest is {}+{}", newest->version, newest->variant)
            : "");
  }
  // The table starts long after the first builds for older GPUs.
  const bool is_first =
      oldest != nullptr && oldest->version != catalog.torch_releases.front().version;
  std::string advice = formatted("Install builds with code for {}, which takes CUDA {} or later",
                                 target, row.first_cuda.value_or(Version{}).text());
  if (is_first)
    advice += formatted(". For PyTorch, the first is {}+{}", oldest->version, oldest->variant);
  if (may_be_torch) {
    advice += formatted(". Compile any extension again with TORCH_CUDA_ARCH_LIST={}.{}",
                        row.arch.major(), row.arch.minor());
  }
  return advice;
}

}  // namespace

std::string with_subject(std::string text, std::string_view subject) {
  constexpr std::string_view kMark = "{}";
  std::string_view name = base_name(subject);
  const auto is_plain = [](char c) {
    return is_letter(c) || is_digit(c) || std::string_view("_.-+").find(c) != std::string::npos;
  };
  if (!std::ranges::all_of(name, is_plain)) name = "...";
  for (size_t at = text.find(kMark); at != std::string::npos; at = text.find(kMark, at))
    text.replace(at, kMark.size(), name);
  return text;
}

void narrow(Recognition& error, const std::function<bool(const std::string&)>& log_holds,
            const Catalog& catalog) {
  const std::string_view name = base_name(error.subject);
  const auto is_its = [&](const std::string& pattern) { return matches_pattern(name, pattern); };
  const auto holds_one = [&](const std::vector<std::string>& patterns) {
    return std::ranges::any_of(patterns, log_holds);
  };
  for (const ErrorCase& row : catalog.error_cases) {
    if (!contains(row.errors, error.id) ||
        (!row.subjects.empty() && std::ranges::none_of(row.subjects, is_its)) ||
        !std::ranges::all_of(row.context, holds_one))
      continue;
    auto reading = look_up(row, name, catalog);
    if (!reading) continue;
    error.case_id = row.id;
    if (!reading->meaning.empty()) error.meaning = std::move(reading->meaning);
    error.advice = std::move(reading->advice);
    break;
  }
  error.meaning = with_subject(error.meaning, name);
  error.advice.text = with_subject(error.advice.text, name);
}

void advise_for_device(Recognition& error, const Device& device, bool may_be_torch,
                       const Catalog& catalog) {
  if (const NvidiaTarget* row = catalog.nvidia_target(device)) {
    error.advice = {advice_for_nvidia(*row, may_be_torch, catalog)};
  } else if (auto reading = read_amd_target(device.arch, catalog)) {
    error.advice = std::move(reading->advice);
  }
}

}  // namespace willrun
