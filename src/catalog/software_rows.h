#pragma once

#include "catalog/rows.h"
#include "catalog/table.h"

// The tables about libraries and packages, their loading and their errors.

namespace willrun {

GpuLibrary to_library(const Row& row);
NvidiaWheel to_nvidia_wheel(const Row& row);
OpenedByName to_opened_by_name(const Row& row);
ToolValues to_tool_values(const Row& row);
KnownPackage to_known_package(const Row& row);
CpuBuild to_cpu_build(const Row& row);
TorchRelease to_torch_release(const Row& row);
Distribution to_distribution(const Row& row);
CpuModel to_cpu_model(const Row& row);

}  // namespace willrun
