#pragma once

#include <memory>

#include "image/blob_store.h"
#include "image/image_source.h"

// The images that are made of layers.

namespace willrun {

std::unique_ptr<ImageSource> stored_image(std::unique_ptr<BlobStore> store,
                                          const ImageReading& reading);

/// An OCI layout, or what docker save writes. Null where `files` are neither. `name` chooses among
/// several images, and may be empty.
std::unique_ptr<ImageSource> image_in_files(std::shared_ptr<const FileTree> files,
                                            const std::string& name, const ImageReading& reading);

/// The digest that a part's path gives, as in blobs/sha256/HEX or HEX.tar; empty if it gives none.
std::string digest_in_name(std::string_view path);

}  // namespace willrun
