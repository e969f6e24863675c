#pragma once

#include <memory>

#include "catalog/catalog.h"
#include "image/layer_facts.h"

namespace willrun {

/// Which bytes of a layer its digest is of.
enum class DigestOf : uint8_t { Stored, Unpacked };

/// Reads a tar, which may be compressed, once and to its end. The facts have the digest of what was
/// read, for the caller to compare.
std::shared_ptr<LayerFacts> read_layer(Source& blob, DigestOf hashed, const Catalog& catalog);

}  // namespace willrun
