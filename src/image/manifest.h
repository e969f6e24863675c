#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "image/blob_store.h"
#include "model/container.h"

// An image's JSON documents. Each parser throws Error for what is not one.

namespace willrun {

/// "sha256:" and 64 hex digits, which is the only kind that is read.
bool is_digest(std::string_view text);

/// An entry of an index.
struct ListedManifest {
  Descriptor descriptor;
  Platform platform;  // empty where the index does not say
  std::string name;   // its tag, in a layout of several images
};

/// An index has `manifests`, and an image's manifest has the rest.
struct Manifest {
  bool is_index = false;
  std::vector<ListedManifest> manifests;  // without attestations
  Descriptor config;
  std::vector<Descriptor> layers;
};

Manifest parse_manifest(std::string_view json);

/// An entry of the manifest.json that docker save writes. Its files are paths in the archive.
struct SavedImage {
  std::vector<std::string> names;
  std::string config;
  std::vector<std::string> layers;
};

std::vector<SavedImage> parse_saved_images(std::string_view json);

/// Its layers have their steps, and the digests of their unpacked bytes where it lists those.
ContainerImage parse_image_config(std::string_view json, size_t layer_count);

}  // namespace willrun
