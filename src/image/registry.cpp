#include "image/registry.h"

#include "base/error.h"
#include "image/manifest.h"
#include "image/reference.h"
#include "image/registry_session.h"
#include "net/download.h"
#include "net/http.h"

namespace willrun {
namespace {

class RegistryStore final : public BlobStore {
 public:
  RegistryStore(const ImageReference& reference, const Variables& variables)
      : reference_(reference), session_(std::make_shared<RegistrySession>(reference, variables)) {}

  Top top() override {
    const std::string& name = reference_.digest.empty() ? reference_.tag : reference_.digest;
    return {.json = manifest_named(name), .digest = reference_.digest};
  }

  std::string read_manifest(const Descriptor& manifest) override {
    return manifest_named(digest_for_url(manifest));
  }

  std::unique_ptr<Source> open_blob(const Descriptor& blob, OnRead on_read) override {
    // Each request starts at the registry, since the URL that it redirects to expires.
    auto request = [session = session_,
                    digest = digest_for_url(blob)](const std::vector<std::string>& headers) {
      return session->get(RegistrySession::Kind::Blob, digest, headers);
    };
    return open_download(std::move(request), blob.size, std::move(on_read));
  }

 private:
  static const std::string& digest_for_url(const Descriptor& content) {
    if (!is_digest(content.digest))
      throw Error("a manifest holds a digest that is not sha256: and 64 hex digits");
    return content.digest;
  }

  std::string manifest_named(const std::string& name) {
    // A registry hides or converts a manifest whose type is not named here.
    const std::vector<std::string> headers = {
        "Accept: application/vnd.oci.image.index.v1+json, "
        "application/vnd.oci.image.manifest.v1+json, "
        "application/vnd.docker.distribution.manifest.list.v2+json, "
        "application/vnd.docker.distribution.manifest.v2+json"};
    return read_whole([&] { return session_->get(RegistrySession::Kind::Manifest, name, headers); },
                      kLargestDocument);
  }

  ImageReference reference_;
  std::shared_ptr<RegistrySession> session_;
};

}  // namespace

std::unique_ptr<BlobStore> open_registry(std::string_view reference, const Variables& variables) {
  return std::make_unique<RegistryStore>(ImageReference::parse(reference), variables);
}

}  // namespace willrun
