#include "catalog/software_rows.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace willrun {
namespace {

/// The two sides of the first `separator` in one of a column's values.
std::pair<std::string, std::string> halves(const Row& row, std::string_view column,
                                           const std::string& value, char separator,
                                           std::string_view expected) {
  const size_t at = value.find(separator);
  if (at == std::string::npos) row.refuse(column, expected);
  return {value.substr(0, at), value.substr(at + 1)};
}

int cuda_major(const Row& row, std::string_view column, std::string_view text) {
  const auto version = Version::parse(text);
  if (!version) row.refuse(column, "for a CUDA major such as 12");
  return version->major;
}

std::optional<int> major_offset(const Row& row) {
  const std::string text = row.optional_text("major_in_name");
  if (const auto offset = text.starts_with('+') ? Version::parse(text.substr(1)) : std::nullopt)
    return offset->major;
  return row.flag("major_in_name") == true ? std::optional(0) : std::nullopt;
}

}  // namespace

Distribution to_distribution(const Row& row) {
  const auto libc = CLibrary::parse(row.text("libc"));
  if (!libc) row.refuse("libc", "a C library such as glibc2.28 or musl1.2");
  return {row.text("name"), row.list("words"), row.optional_version("release"), *libc,
          row.optional_version("glibcxx")};
}

CpuModel to_cpu_model(const Row& row) {
  CpuModel model{row.text("name"), row.list("aliases"), row.text("architecture")};
  const CpuFeatures all = CpuFeatures::of_architecture(model.architecture);
  if (all.is_empty()) row.refuse("architecture", "x86_64 or aarch64");
  model.lacks = all - CpuFeatures::of_level(static_cast<int>(row.number("level")));
  for (const std::string& id : row.list("more")) {
    const auto feature = cpu_feature_from_id(id);
    if (!feature) row.refuse("more", "flags of /proc/cpuinfo, such as avx or atomics");
    model.lacks = model.lacks - CpuFeatures{*feature};
  }
  return model;
}

GpuLibrary to_library(const Row& row) {
  constexpr std::array<std::string_view, 5> kRoles = {"runtime", "vendor", "framework", "optional",
                                                      "api"};
  const auto* role = std::ranges::find(kRoles, row.text("role"));
  if (role == kRoles.end()) row.refuse("role", "runtime, vendor, framework, optional or api");
  const auto vendor = vendor_from_id(row.optional_text("vendor"));
  if (!vendor && *role != "api") row.refuse("vendor", "nvidia, amd or intel");
  return {.pattern = lower(row.text("name")),
          .vendor = vendor,
          .role = static_cast<LibraryRole>(role - kRoles.begin()),
          .by_device = row.flag("by_device").value_or(false),
          .major_in_name = major_offset(row)};
}

NvidiaWheel to_nvidia_wheel(const Row& row) {
  auto [library, major] = halves(row, "name", row.text("name"), '@', "as in cublas@12");
  return {std::move(library), cuda_major(row, "name", major), row.optional_text("soname"),
          row.optional_text("dll"), row.text("wheel")};
}

OpenedByName to_opened_by_name(const Row& row) {
  const auto around = halves(row, "parts", row.text("parts"), '*', "a name with * in it");
  const auto names = [&](std::string_view column) {
    std::vector<std::string> parts = row.list(column);
    for (std::string& part : parts) part.insert(0, around.first).append(around.second);
    return parts;
  };
  return {lower(row.text("library")), names("required"), names("optional"), names("later")};
}

ToolValues to_tool_values(const Row& row) {
  return {row.text("variable"), row.text("tool"), row.list("values")};
}

KnownPackage to_known_package(const Row& row) {
  KnownPackage package{.pattern = lower(row.text("name")),
                       .supplier = row.optional_text("role") == "supplier",
                       .module = row.optional_text("module"),
                       .required = row.list("required"),
                       .optional = row.list("optional"),
                       .opens = row.list("opens")};
  const std::string wheels = row.optional_text("wheels");
  if (wheels == "first") {
    package.wheels = WheelLoading::First;
  } else if (wheels == "asked") {
    package.wheels = WheelLoading::Asked;
  } else if (!wheels.empty()) {
    row.refuse("wheels", "first or asked");
  }
  for (const std::string& variant : row.list("variants")) {
    auto [major, requirement] = halves(row, "variants", variant, '=', "as in 12=cupy-cuda12x");
    package.variants.emplace_back(cuda_major(row, "variants", major), std::move(requirement));
  }
  std::ranges::sort(package.variants);
  package.wheels_extra = row.optional_text("wheels_extra");
  package.preload_call = row.optional_text("preload_call");
  return package;
}

CpuBuild to_cpu_build(const Row& row) {
  const std::string name = lower(row.text("name"));
  const size_t at = std::min(name.find('@'), name.size());
  return {name.substr(0, at),          name.substr(std::min(at + 1, name.size())),
          row.list("plugins"),         row.text("advice"),
          row.optional_text("nvidia"), row.list("cmake")};
}

TorchRelease to_torch_release(const Row& row) {
  auto [version, variant] = halves(row, "build", row.text("build"), '+', "as in 2.8.0+cu126");
  return {.version = std::move(version),
          .variant = std::move(variant),
          .platforms = row.list("platforms"),
          .targets = row.list("targets"),
          .first_python = row.version("first_python"),
          .last_python = row.version("last_python"),
          .torchvision = row.optional_text("torchvision"),
          .torchaudio = row.optional_text("torchaudio")};
}

}  // namespace willrun
