// libcuda must be of the kernel module's own release, so the engine mounts the host's. A newer one
// works too on some brands of GPU and some driver branches, which NVIDIA calls forward
// compatibility and ships as cuda-compat. An image's copy loads in place of the host's where:
//
//   1. LD_LIBRARY_PATH leads to it.
//   2. The start-up script of NVIDIA's framework images has tried it, and found that it works.
//   3. It is in /usr/local/cuda/compat and newer. The toolkit then puts it first in the loader's
//      cache, without asking what kind of GPU there is.
//   4. ld.so.conf lists it before the driver's folder. The hook names that folder on ldconfig's
//      command line, which comes first, so this happens only with CDI.
//   5. It is in the driver's folder, and ldconfig prefers its higher number.

#include "judge/container/libcuda.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"

namespace willrun {
namespace {

using LibcudaRoute = LoadedLibcuda::Route;

bool is_newer_than_driver(const LibcudaCopy& copy, const NvidiaHost& host) {
  return !host.is_jetson && !host.is_windows && Version::parse(copy.version) > host.driver.high;
}

uint64_t driver_branch(const NvidiaHost& host) {
  return static_cast<uint64_t>(host.driver.low.major);
}

Truth serves_branch(const LibcudaCopy& copy, const StartFacts& start, const NvidiaHost& host,
                    const Catalog& catalog) {
  const uint64_t branch = driver_branch(host);
  if (copy.note && !copy.note->drivers.empty())
    return contains(copy.note->drivers, branch) ? Truth::Yes : Truth::No;
  // NVIDIA's images make an exception to their requirement for each branch that theirs serves.
  const bool is_excepted =
      copy.is_toolkits && matches_pattern(value_in(start.variables, "NVIDIA_REQUIRE_CUDA"),
                                          formatted("*driver>={},driver<{}*", branch, branch + 1));
  const bool is_known = std::ranges::any_of(catalog.compat_packages, [&](const auto& package) {
    return package.cuda == level_of(copy, catalog) && contains(package.drivers, branch);
  });
  return is_excepted || is_known ? Truth::Yes : Truth::Maybe;
}

bool toolkit_enables(const LibcudaCopy& copy, StartMode mode, const NvidiaHost& host) {
  if (!copy.is_toolkits || !is_newer_than_driver(copy, host)) return false;
  if (mode == StartMode::Cdi && copy.note) return contains(copy.note->drivers, driver_branch(host));
  return Version::parse(copy.version) >= Version{host.driver.high.major + 1};
}

std::string route_in_words(const LoadedLibcuda& loaded) {
  switch (loaded.route) {
    case LibcudaRoute::LibraryPath: return "the image's LD_LIBRARY_PATH leads to";
    case LibcudaRoute::Script: return "the image's start-up script turns on";
    case LibcudaRoute::Toolkit: return "NVIDIA's container toolkit turns on";
    case LibcudaRoute::Configuration: return loaded.copy->listed_in + " leads to";
    case LibcudaRoute::DriverFolder: break;
  }
  return "in place of the host's libcuda, ldconfig takes";
}

std::string fit_in_words(const LoadedLibcuda& loaded, const NvidiaHost& host,
                         const Catalog& catalog) {
  const std::string driver = describe_driver(host.device);
  const std::string& gpu = host.device.name.empty() ? host.device.arch : host.device.name;
  const std::string level = level_of(*loaded.copy, catalog).value_or(Version{}).text();
  switch (loaded.fit) {
    case LibcudaFit::Same: return "which works only as long as the machine has " + driver;
    case LibcudaFit::Lifts:
      return formatted("which lifts {} to CUDA {} by forward compatibility", driver, level);
    case LibcudaFit::MayLift:
      if (serves_brand(*loaded.copy, host) == Truth::Yes)
        return formatted("which is not known to serve {}; if not, CUDA gives error 803", driver);
      return formatted(
          "which is newer than {}, so CUDA gives error 804 if the {} is a consumer "
          "card",
          driver, gpu);
    case LibcudaFit::Unknown:
      if (host.is_windows) return "a Linux driver's library, where the driver is Windows' own";
      return "which works only with its own driver, or an older one by forward compatibility";
    case LibcudaFit::Stub: return "which is a stub for linking and not a driver";
    case LibcudaFit::Older:
      return formatted("which is older than {}, so CUDA gives error 803", driver);
    case LibcudaFit::OtherBranch:
      return formatted("which does not serve the branch of {}, so CUDA gives error 803", driver);
    case LibcudaFit::OtherBrand: break;
  }
  return formatted(
      "which is newer than {}. The {} has no forward compatibility, so CUDA gives "
      "error 804",
      driver, gpu);
}

Code code_of_libcuda(const LoadedLibcuda& loaded) {
  if (loaded.fit == LibcudaFit::Stub) return Code::StubLibrary;
  if (loaded.fit == LibcudaFit::Lifts) return Code::ForwardCompatibility;
  return matches_pattern(loaded.copy->path, "*compat*/*") ? Code::CompatLibrary
                                                          : Code::BundledDriver;
}

}  // namespace

std::optional<Version> level_of(const LibcudaCopy& copy, const Catalog& catalog) {
  if (const auto level = copy.note ? Version::parse(copy.note->level) : std::nullopt) return level;
  return copy.version.empty() ? std::nullopt : nvidia_driver(catalog, copy.version).level;
}

Truth serves_brand(const LibcudaCopy& copy, const NvidiaHost& host) {
  // What the notes list: data-centre, workstation and virtual GPUs.
  const std::vector<uint64_t> usual = {1, 2, 7, 8, 9, 10, 11, 12, 13, 14};
  return is_of_brand(host, copy.note && !copy.note->brands.empty() ? copy.note->brands : usual);
}

LibcudaFit fit_of(const LibcudaCopy& copy, const StartFacts& start, const NvidiaHost& host,
                  const Catalog& catalog) {
  if (copy.is_stub) return LibcudaFit::Stub;
  // A Jetson's libcuda has no driver's number in its name.
  if (host.is_jetson && copy.version.empty() && level_of(copy, catalog) > host.cuda.high)
    return LibcudaFit::Lifts;
  const auto version = Version::parse(copy.version);
  if (!version || host.is_jetson || host.is_windows) return LibcudaFit::Unknown;
  if (*version < host.driver.low) return LibcudaFit::Older;
  if (*version <= host.driver.high)
    return host.driver.low == host.driver.high ? LibcudaFit::Same : LibcudaFit::Unknown;
  const Truth brand = serves_brand(copy, host);
  const Truth branch = serves_branch(copy, start, host, catalog);
  if (brand == Truth::No) return LibcudaFit::OtherBrand;
  if (branch == Truth::No) return LibcudaFit::OtherBranch;
  return std::min(brand, branch) == Truth::Yes ? LibcudaFit::Lifts : LibcudaFit::MayLift;
}

std::optional<LoadedLibcuda> loaded_libcuda(const StartFacts& start, StartMode mode,
                                            const NvidiaHost& host, const Catalog& catalog) {
  const bool is_mounted = mode != StartMode::Apptainer;
  const bool uses_cache = is_mounted && !start.path_leads_to_driver;
  const auto takes = [&](LibcudaRoute route, const LibcudaCopy& copy) {
    switch (route) {
      case LibcudaRoute::LibraryPath: return !copy.library_path_entries.empty();
      case LibcudaRoute::Script:
        return copy.is_scripts && fit_of(copy, start, host, catalog) == LibcudaFit::Lifts;
      case LibcudaRoute::Toolkit: return uses_cache && toolkit_enables(copy, mode, host);
      case LibcudaRoute::Configuration:
        return uses_cache && mode != StartMode::Hook && !copy.listed_in.empty();
      case LibcudaRoute::DriverFolder: break;
    }
    return (mode == StartMode::Hook && copy.holds_soname) ||
           (is_mounted && copy.is_beside_driver && is_newer_than_driver(copy, host));
  };
  for (const LibcudaRoute route :
       {LibcudaRoute::LibraryPath, LibcudaRoute::Script, LibcudaRoute::Toolkit,
        LibcudaRoute::Configuration, LibcudaRoute::DriverFolder}) {
    for (const LibcudaCopy& copy : start.libcudas) {
      if (takes(route, copy))
        return LoadedLibcuda{&copy, route, fit_of(copy, start, host, catalog)};
    }
  }
  return std::nullopt;
}

std::vector<Action> keep_from_loading(const LibcudaCopy& copy, const StartFacts& start,
                                      const NvidiaHost& host) {
  const bool is_oci = start.engine == Engine::Oci;
  const bool is_listed = is_oci && !copy.listed_in.empty();
  // Where it can stay, it still serves older drivers, or the linker.
  const bool must_go = copy.is_beside_driver || copy.holds_soname ||
                       (is_oci && copy.is_toolkits && is_newer_than_driver(copy, host)) ||
                       (is_listed && !copy.is_listed_alone);
  if (must_go) {
    RunProgram removal{{"rm", "-f"}};
    append(removal.words, copy.names);
    return {removal};
  }
  std::vector<Action> actions;
  if (!copy.library_path_entries.empty()) {
    const std::string path = value_in(start.variables, "LD_LIBRARY_PATH");
    std::vector<std::string> kept;
    for (const std::string_view entry : split(path, ":;")) {
      if (!contains(copy.library_path_entries, entry)) kept.emplace_back(entry);
    }
    actions.emplace_back(SetVariable{"LD_LIBRARY_PATH", join(kept, ":")});
  }
  if (is_listed) actions.emplace_back(RunProgram{{"rm", "-f", copy.listed_in}});
  return actions;
}

Finding describe_libcuda(const LoadedLibcuda& loaded, const NvidiaHost& host,
                         const Catalog& catalog) {
  return {.code = code_of_libcuda(loaded),
          .file = loaded.copy->path,
          .message = formatted("{} {}, {}", route_in_words(loaded), loaded.copy->path,
                               fit_in_words(loaded, host, catalog)),
          .subject = "libcuda.so.1"};
}

}  // namespace willrun
