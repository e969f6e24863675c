#pragma once

#include <memory>
#include <string>

#include "catalog/catalog.h"
#include "formats/content_reader.h"
#include "fs/node_tree.h"
#include "fs/target.h"
#include "model/container.h"

namespace willrun {

struct OpenedImage {
  ContainerImage image;
  std::shared_ptr<const NodeTree> root;
  bool has_unread_overlay = false;  // of a SIF, which may add to `root` or change it
};

/// When what the cache holds of a layer is compared with its checksums.
enum class Verify : uint8_t {
  OnUse,  // damage then throws DamagedFacts from the tree
  First,
};

/// An image, which may come for several platforms.
class ImageSource {
 public:
  ImageSource() = default;
  virtual ~ImageSource() = default;
  ImageSource(const ImageSource&) = delete;
  ImageSource& operator=(const ImageSource&) = delete;
  ImageSource(ImageSource&&) = delete;
  ImageSource& operator=(ImageSource&&) = delete;

  /// The number of the variant that an engine takes on this CPU, or else of the first. An empty
  /// `cpu` is taken to be x86-64.
  [[nodiscard]] virtual size_t variant_for(const std::string& /*cpu*/) { return 0; }
  [[nodiscard]] virtual OpenedImage open(size_t variant, Verify verify) = 0;
};

/// What reading an image takes. It borrows them all.
struct ImageReading {
  const std::string& path;
  const Target& host;
  const Catalog& catalog;
  const Progress& progress;
};

/// Null where the path is plainly something else. A pipe is read here.
std::unique_ptr<ImageSource> find_image(const ImageReading& reading);

/// Whether a member of an archive suggests that the archive is a root file system.
bool is_sign_of_root(std::string_view member);
/// For an archive with such a member. Null where it is none after all.
std::unique_ptr<ImageSource> find_archived_root(const ImageReading& reading);

}  // namespace willrun
