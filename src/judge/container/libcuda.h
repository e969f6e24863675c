#pragma once

#include <optional>

#include "judge/container/nvidia_host.h"
#include "model/finding.h"

// Which libcuda a container loads, and what comes of that.

namespace willrun {

enum class LibcudaFit : uint8_t {
  Same,         // it is the host's own release
  Lifts,        // by forward compatibility
  MayLift,      // it is newer, and it is not known whether it serves this GPU and driver
  Unknown,      // it is not known which is newer
  Stub,         // error 34
  Older,        // error 803
  OtherBranch,  // error 803
  OtherBrand,   // error 804
};

constexpr bool cannot_work(LibcudaFit fit) { return fit >= LibcudaFit::Stub; }
constexpr bool may_lift(LibcudaFit fit) {
  return fit == LibcudaFit::Lifts || fit == LibcudaFit::MayLift;
}

struct LoadedLibcuda {
  enum class Route : uint8_t { LibraryPath, Script, Toolkit, Configuration, DriverFolder };

  const LibcudaCopy* copy = nullptr;
  Route route = Route::LibraryPath;
  LibcudaFit fit = LibcudaFit::Unknown;
};

Truth serves_brand(const LibcudaCopy& copy, const NvidiaHost& host);
LibcudaFit fit_of(const LibcudaCopy& copy, const StartFacts& start, const NvidiaHost& host,
                  const Catalog& catalog);
std::optional<Version> level_of(const LibcudaCopy& copy, const Catalog& catalog);

/// Empty where the host's own loads.
std::optional<LoadedLibcuda> loaded_libcuda(const StartFacts& start, StartMode mode,
                                            const NvidiaHost& host, const Catalog& catalog);

/// What keeps `copy` from loading in any mode.
std::vector<Action> keep_from_loading(const LibcudaCopy& copy, const StartFacts& start,
                                      const NvidiaHost& host);

/// Says what loads and how it fits. It has no effect and no fixes yet.
Finding describe_libcuda(const LoadedLibcuda& loaded, const NvidiaHost& host,
                         const Catalog& catalog);

}  // namespace willrun
