#pragma once

#include <memory>

#include "image/image_source.h"

namespace willrun {

/// Whether a tar that starts so is likely to hold an image's parts.
bool starts_as_image_archive(std::string_view front);

/// Reads such a tar once, from front to back. Its documents can be read from the result, and each
/// of its layers has a PassedLayer as its summary.
std::shared_ptr<const FileTree> read_image_archive(Source& tar, const ImageReading& reading);

}  // namespace willrun
