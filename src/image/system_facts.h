#pragma once

#include <optional>

#include "catalog/catalog.h"
#include "fs/target.h"
#include "model/container.h"
#include "model/host.h"

// The operating system inside an image.

namespace willrun {

/// Whether it has an os-release, or etc and a C library where a system keeps it.
bool is_root_file_system(const FileTree& files);

/// Fills in what the image's files say and its configuration does not.
void complete_from_files(ContainerImage& image, const FileTree& root);

/// Empty where it has none.
std::optional<CLibrary> find_c_library(const FileTree& root);

}  // namespace willrun
