// A registry and an OCI layout hold the same parts by their digests, and lead from an index to a
// manifest for each platform. The older form of docker save has a manifest.json of paths instead.
// Either way an image comes down to a configuration and a list of layers.

#include "image/layered_image.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "image/layer_stack.h"
#include "image/manifest.h"
#include "io/sha256.h"

namespace willrun {
namespace {

std::string verified(std::string bytes, const std::string& digest) {
  require_digest("sha256:" + sha256_of(bytes), digest);
  return bytes;
}

std::string read_document(Source& source) {
  std::string bytes;
  for (;;) {
    const std::string_view more = source.chunk({bytes.size(), BlobStore::kLargestDocument});
    if (more.empty()) return bytes;
    bytes += more;
    if (bytes.size() > BlobStore::kLargestDocument)
      throw Error(
          formatted("it is larger than the limit of {} MiB", BlobStore::kLargestDocument >> 20U));
  }
}

std::unique_ptr<Source> open_part(const FileTree& files, const std::string& path,
                                  OnRead on_read = {}) {
  if (!files.exists(path)) throw Error(formatted("the image lacks its part {}", path));
  return files.open(path, std::move(on_read));
}

std::string path_of_blob(const std::string& digest) {
  return "blobs/sha256/" + digest.substr(digest.find(':') + 1);
}

LayerBlob blob_in(const std::shared_ptr<const FileTree>& files, const std::string& path,
                  std::string digest, DigestOf hashed) {
  LayerBlob blob{std::move(digest), hashed, files->find_status(path).value_or(FileStatus{}).size};
  blob.open = [files, path](OnRead on_read) { return open_part(*files, path, std::move(on_read)); };
  if (const auto passed = std::dynamic_pointer_cast<const PassedLayer>(files->summary(path))) {
    blob.passed = [passed] {
      if (!passed->facts) throw Error(passed->error);
      return passed->facts;
    };
  }
  return blob;
}

/// "serve:1.4" and "1.4" are both names of registry.example/team/serve:1.4.
bool goes_by(const std::string& whole, const std::string& name) {
  return whole == name || whole.ends_with(":" + name) || whole.ends_with("/" + name);
}

[[noreturn]] void refuse_choice(std::vector<std::string> names, const std::string& name) {
  constexpr size_t kMostNamed = 8;
  std::erase(names, "");
  drop_duplicates(names);
  names.resize(std::min(names.size(), kMostNamed));
  const std::string known = names.empty() ? "" : formatted("; it has {}", list_in_words(names));
  if (!name.empty()) throw Error(formatted("it has no image named {}{}", name, known));
  throw Error(formatted("it holds several images, so add a colon and the name of one{}", known));
}

class LayoutStore final : public BlobStore {
 public:
  explicit LayoutStore(std::shared_ptr<const FileTree> files) : files_(std::move(files)) {}

  [[nodiscard]] Top top() override { return {read_document(*open_part(*files_, "index.json"))}; }

  [[nodiscard]] std::string read_manifest(const Descriptor& manifest) override {
    return read_document(*open_blob(manifest, {}));
  }

  [[nodiscard]] std::unique_ptr<Source> open_blob(const Descriptor& blob, OnRead on_read) override {
    return open_part(*files_, path_of_blob(blob.digest), std::move(on_read));
  }

 private:
  std::shared_ptr<const FileTree> files_;
};

class StoredImage final : public ImageSource {
 public:
  /// `files` are those of a layout, and null for a registry.
  StoredImage(std::unique_ptr<BlobStore> store, std::shared_ptr<const FileTree> files,
              const std::string& name, const ImageReading& reading)
      : store_(std::move(store)), files_(std::move(files)), reading_(reading) {
    BlobStore::Top top = store_->top();
    top.json = with_error_context("its manifest", [&] { return verified(top.json, top.digest); });
    Manifest manifest = parse_manifest(top.json);
    if (!manifest.is_index) {
      variants_.push_back({{.descriptor = {"sha256:" + sha256_of(top.json)}}, std::move(manifest)});
      return;
    }
    if (files_) keep_named(manifest.manifests, name);
    add_variants(manifest.manifests);
    if (variants_.empty()) throw Error("it holds no image");
  }

  [[nodiscard]] size_t variant_for(const std::string& cpu) override {
    const Platform wanted{"linux", cpu.empty() ? "x86_64" : cpu};
    const auto best = std::ranges::min_element(variants_, {}, [&](const Variant& each) {
      return std::pair(each.listed.platform.os != wanted.os,
                       each.listed.platform.cpu != wanted.cpu);
    });
    return static_cast<size_t>(best - variants_.begin());
  }

  [[nodiscard]] OpenedImage open(size_t variant, Verify verify) override {
    Variant& chosen = variants_.at(variant);
    const Manifest manifest = chosen.manifest ? *chosen.manifest : read_listed(chosen.listed);
    if (manifest.is_index) throw Error("its entry for a platform is another index");
    ContainerImage image = read_config(manifest);
    image.digest = chosen.listed.descriptor.digest;
    std::vector<LayerBlob> blobs;
    blobs.reserve(manifest.layers.size());
    for (const Descriptor& layer : manifest.layers) blobs.push_back(blob_of(layer));
    auto root = merge_layers(blobs, image.layers, verify, reading_);
    return {std::move(image), std::move(root)};
  }

 private:
  struct Variant {
    ListedManifest listed;
    std::optional<Manifest> manifest;  // if it has been read
  };

  static void keep_named(std::vector<ListedManifest>& all, const std::string& name) {
    std::vector<std::string> names(all.size());
    std::ranges::transform(all, names.begin(), &ListedManifest::name);
    const auto is_another = [&](const ListedManifest& each) {
      return each.name != all.front().name &&
             each.descriptor.digest != all.front().descriptor.digest;
    };
    if (name.empty() && std::ranges::none_of(all, is_another)) return;
    std::erase_if(
        all, [&](const ListedManifest& each) { return name.empty() || !goes_by(each.name, name); });
    if (all.empty()) refuse_choice(std::move(names), name);
  }

  [[nodiscard]] Manifest read_listed(const ListedManifest& listed) {
    return parse_manifest(with_error_context("its manifest", [&] {
      return verified(store_->read_manifest(listed.descriptor), listed.descriptor.digest);
    }));
  }

  [[nodiscard]] ContainerImage read_config(const Manifest& manifest) {
    const std::string json = with_error_context("its configuration", [&] {
      return verified(read_document(*store_->open_blob(manifest.config, {})),
                      manifest.config.digest);
    });
    return parse_image_config(json, manifest.layers.size());
  }

  /// An entry without a platform may be another index.
  void add_variants(std::vector<ListedManifest> pending) {
    constexpr size_t kMostEntries = 256;
    for (size_t at = 0; at < pending.size(); ++at) {
      if (pending.size() > kMostEntries)
        throw Error(
            formatted("its indexes list more than the limit of {} manifests", kMostEntries));
      ListedManifest listed = pending[at];
      // docker save lists the platforms that were never pulled too.
      if (files_ && pending.size() > 1 && !files_->exists(path_of_blob(listed.descriptor.digest)))
        continue;
      if (!listed.platform.cpu.empty()) {
        variants_.push_back({std::move(listed)});
      } else if (Manifest manifest = read_listed(listed); manifest.is_index) {
        append(pending, std::move(manifest.manifests));
      } else {
        if (pending.size() > 1) listed.platform = read_config(manifest).platform;
        variants_.push_back({std::move(listed), std::move(manifest)});
      }
    }
  }

  [[nodiscard]] LayerBlob blob_of(const Descriptor& layer) {
    if (files_) return blob_in(files_, path_of_blob(layer.digest), layer.digest, DigestOf::Stored);
    return {layer.digest, DigestOf::Stored, layer.size,
            [this, layer](OnRead on_read) { return store_->open_blob(layer, std::move(on_read)); }};
  }

  std::unique_ptr<BlobStore> store_;
  std::shared_ptr<const FileTree> files_;
  ImageReading reading_;
  std::vector<Variant> variants_;
};

class SavedImageSource final : public ImageSource {
 public:
  SavedImageSource(std::shared_ptr<const FileTree> files, const std::string& name,
                   const ImageReading& reading)
      : files_(std::move(files)), reading_(reading) {
    std::vector<SavedImage> all =
        parse_saved_images(read_document(*open_part(*files_, "manifest.json")));
    std::vector<std::string> names;
    for (const SavedImage& each : all) append(names, each.names);
    if (all.empty()) throw Error("it holds no image");
    std::erase_if(all, [&](const SavedImage& each) {
      return !name.empty() && std::ranges::none_of(each.names, [&](const std::string& whole) {
        return goes_by(whole, name);
      });
    });
    if (all.size() != 1) refuse_choice(std::move(names), all.empty() ? name : "");
    saved_ = std::move(all.front());
  }

  [[nodiscard]] OpenedImage open(size_t /*variant*/, Verify verify) override {
    const std::string json = with_error_context("its configuration", [&] {
      return verified(read_document(*open_part(*files_, saved_.config)),
                      digest_in_name(saved_.config));
    });
    ContainerImage image = parse_image_config(json, saved_.layers.size());
    image.digest = "sha256:" + sha256_of(json);
    std::vector<LayerBlob> blobs;
    for (size_t i = 0; i < saved_.layers.size(); ++i) {
      const std::string path = files_->real_path(saved_.layers[i]);
      const std::string named = digest_in_name(path);
      blobs.push_back(named.empty()
                          ? blob_in(files_, path, image.layers[i].digest, DigestOf::Unpacked)
                          : blob_in(files_, path, named, DigestOf::Stored));
    }
    auto root = merge_layers(blobs, image.layers, verify, reading_);
    return {std::move(image), std::move(root)};
  }

 private:
  std::shared_ptr<const FileTree> files_;
  ImageReading reading_;
  SavedImage saved_;
};

}  // namespace

std::unique_ptr<ImageSource> stored_image(std::unique_ptr<BlobStore> store,
                                          const ImageReading& reading) {
  return std::make_unique<StoredImage>(std::move(store), nullptr, "", reading);
}

std::unique_ptr<ImageSource> image_in_files(std::shared_ptr<const FileTree> files,
                                            const std::string& name, const ImageReading& reading) {
  constexpr size_t kFrontSize = 4096;
  if (files->exists("oci-layout"))
    return std::make_unique<StoredImage>(std::make_unique<LayoutStore>(files), files, name,
                                         reading);
  // Many other things have a file of that name.
  if (!matches_pattern(files->read_text("manifest.json", kFrontSize), "*[*{*\"Config\"*"))
    return nullptr;
  return std::make_unique<SavedImageSource>(std::move(files), name, reading);
}

std::string digest_in_name(std::string_view path) {
  std::string_view name = base_name(path);
  consume_prefix(name, "sha256:");
  const std::string digest = formatted("sha256:{}", name.substr(0, name.find('.')));
  return is_digest(digest) ? digest : "";
}

}  // namespace willrun
