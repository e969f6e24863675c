#pragma once

#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "model/artifact.h"

// What the catalog makes of a binary file.

namespace willrun {

/// The names that the file goes by as a library. A Python module called cublas.so is not cuBLAS.
std::vector<std::string> own_names(const BinaryFile& file);

/// The catalog's row for the file itself, if it has one.
const GpuLibrary* identify_library(const BinaryFile& file, const Catalog& catalog);

/// Whether its package works without it.
bool is_optional(const BinaryFile& file, const Catalog& catalog);

/// Whether it has kernels that a GPU runtime will load, and not just bytes that look like some.
bool has_registered_kernels(const BinaryFile& file);

/// Whether `name` is a library of one vendor's GPUs, and no optional part.
bool is_vendor_library(std::string_view name, const Catalog& catalog);

bool is_torch_library(std::string_view name);

/// The C and C++ runtime of Linux, and zlib: what a manylinux wheel may expect of any system.
bool is_base_library(std::string_view name);

/// Whether a GPU's driver installs it, so that no build is expected to.
bool comes_with_driver(std::string_view name);
/// libcuda for Linux, by its own name or by the one that auditwheel gives to a copy.
bool is_cuda_driver(std::string_view name);
/// For a libcuda that needs these libraries. A real one needs the C library, and the stub nothing.
inline bool is_driver_stub(const std::vector<std::string>& needed) { return needed.empty(); }
/// "550.54.14" for a path that ends in libcuda.so.550.54.14; empty if it names no driver.
std::string driver_version_in(std::string_view path);

/// Any sign of it, in the file or in what it loads.
bool has_to_do_with_gpus(const BinaryFile& file, const Catalog& catalog);

}  // namespace willrun
