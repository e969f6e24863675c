#pragma once

#include <string_view>

#include "formats/gpu/blob.h"

namespace willrun {

inline constexpr std::string_view kFatbinMagic = "\x50\xED\x55\xBA";
/// The string cudaErrorInsufficientDriver, which every CUDA runtime holds, from its rarer bytes to
/// its NUL. It is in two pieces so that willrun's own files do not hold it.
inline constexpr std::string_view kCudaRuntimeMark = "aErrorInsufficient";
inline constexpr std::string_view kCudaRuntimeMarkEnd{"Driver\0", 7};

/// The fatbin at the front of `room`, which it must not overrun.
/// Without `opens_payloads`, it is not told from a stub and names no toolkit.
Blob read_fatbin(Source& source, Extent room, bool opens_payloads = true);

/// The toolkit that made a cubin; empty where it does not say or cannot be opened.
std::optional<Version> read_cubin_toolkit(Source& source, const Payload& cubin);

}  // namespace willrun
