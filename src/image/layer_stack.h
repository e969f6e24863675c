#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "image/image_source.h"
#include "image/layer_reader.h"

namespace willrun {

/// The summary of a layer in an archive that could be read only once.
struct PassedLayer final : FileSummary {
  std::shared_ptr<const LayerFacts> facts;
  std::string error;  // why there are none, which matters only if the image has this layer
};

/// Where a layer is to be had.
struct LayerBlob {
  std::string digest;  // that it must have; empty where the image does not say
  DigestOf hashed = DigestOf::Stored;
  uint64_t size = 0;
  std::function<std::unique_ptr<Source>(OnRead)> open;
  /// In place of `open`, for one that has passed by in a stream. It throws that layer's Error.
  std::function<std::shared_ptr<const LayerFacts>()> passed;
};

/// Throws Error unless the digests are equal, or none is `wanted`.
void require_digest(const std::string& found, const std::string& wanted);

/// Takes each layer from the cache or else reads it, several at a time, and merges them. `layers`
/// get the digests by which they are stored.
std::shared_ptr<const NodeTree> merge_layers(const std::vector<LayerBlob>& blobs,
                                             std::vector<ImageLayer>& layers, Verify verify,
                                             const ImageReading& reading);

}  // namespace willrun
