#pragma once

#include <string>
#include <string_view>

#include "catalog/catalog.h"

// A driver's "level" is the newest CUDA release that it fully supports.

namespace willrun {

/// The driver with this version, such as "535.104.05". Throws Error if that is not a version.
Driver nvidia_driver(const Catalog& catalog, std::string_view version);

/// The level of the last driver that supports `device`, if its support has ended.
std::optional<Version> last_level_for(const Catalog& catalog, const Device& device);

/// That of its driver, or where that is not known, the newest that it can have.
std::optional<Version> available_level(const Catalog& catalog, const Device& device);

/// The least level that can compile this PTX ISA; empty if it is newer than the catalog.
std::optional<Version> level_for_ptx(const Catalog& catalog, Version isa);

/// The least level that runs cubins from this toolkit.
Version level_for_toolkit(const Catalog& catalog, Version toolkit);

/// The oldest driver at `level` for that OS (Linux unless it is "windows"); empty if unknown.
std::string first_driver_at(const Catalog& catalog, Version level, std::string_view os);

/// The CUDA or ROCm major that a library's name gives away: 12 for libcudart.so.12 or
/// nvrtc64_120_0.dll.
std::optional<Version> major_in_name(const Catalog& catalog, std::string_view file_name);

}  // namespace willrun
