#pragma once

#include <memory>
#include <string>

#include "fs/file_tree.h"

namespace willrun {

/// How a manifest refers to other content (OCI image-spec, "Content Descriptors").
struct Descriptor {
  std::string digest;  // "sha256:" and 64 hex digits
  uint64_t size = 0;
};

/// Where an image's parts are kept. Threads may share it. It verifies nothing; its user does.
class BlobStore {
 public:
  static constexpr size_t kLargestDocument = 16U << 20U;

  struct Top {
    std::string json;    // an index or a manifest
    std::string digest;  // that it must have; empty where it was named in another way
  };

  BlobStore() = default;
  virtual ~BlobStore() = default;
  BlobStore(const BlobStore&) = delete;
  BlobStore& operator=(const BlobStore&) = delete;
  BlobStore(BlobStore&&) = delete;
  BlobStore& operator=(BlobStore&&) = delete;

  [[nodiscard]] virtual Top top() = 0;
  /// An index or a manifest that another one names.
  [[nodiscard]] virtual std::string read_manifest(const Descriptor& manifest) = 0;
  /// A configuration or a layer. It is read from front to back: a fetch starts no earlier than the
  /// one before it, and no later than where that ended.
  [[nodiscard]] virtual std::unique_ptr<Source> open_blob(const Descriptor& blob,
                                                          OnRead on_read) = 0;
};

}  // namespace willrun
