// docker save writes the manifest last, so in a pipe it is not known which members are layers, or
// in which order. Each member that is no JSON is therefore read as a layer when it passes.

#include "image/streamed_archive.h"

#include "base/format.h"
#include "base/text.h"
#include "cache/facts_cache.h"
#include "image/blob_store.h"
#include "image/layer_stack.h"
#include "image/layered_image.h"

namespace willrun {
namespace {

class PassedContent final : public FileContent {
 public:
  explicit PassedContent(std::shared_ptr<const PassedLayer> layer) : layer_(std::move(layer)) {}

  [[nodiscard]] std::unique_ptr<Source> open(OnRead /*on_read*/) const override {
    throw Error("it is not JSON");
  }

  [[nodiscard]] std::shared_ptr<const FileSummary> summary() const override { return layer_; }

 private:
  std::shared_ptr<const PassedLayer> layer_;
};

bool is_document(const TarEntry& entry, Source& content) {
  if (entry.content.size > BlobStore::kLargestDocument) return false;
  const Bytes front = content.peek(0, kTarBlockSize);
  const std::string_view text = trim(front.text());
  return entry.name.ends_with(".json") || (!is_tar_header(front) && text.find_first_of("{[") == 0);
}

std::shared_ptr<const PassedLayer> pass_layer(const TarEntry& entry, Source& content,
                                              const FactsCache& cache, const Catalog& catalog) {
  auto layer = std::make_shared<PassedLayer>();
  const std::string digest = digest_in_name(entry.name);
  // There is no second chance, so what the cache has is verified now.
  layer->facts = find_layer_facts(cache, digest, true);
  if (layer->facts) return layer;
  try {
    layer->facts =
        read_layer(content, digest.empty() ? DigestOf::Unpacked : DigestOf::Stored, catalog);
    save_layer_facts(cache, *layer->facts);
  } catch (const LimitError&) {
    throw;
  } catch (const Error& error) {
    layer->error = error.what();
  }
  return layer;
}

}  // namespace

bool starts_as_image_archive(std::string_view front) {
  bool has_sign = false;
  MemorySource tar{std::string(front)};
  try {
    for_each_tar_entry(tar, [&](const TarEntry& entry) {
      const std::string_view top = std::string_view(entry.name).substr(0, entry.name.find('/'));
      has_sign = top == "oci-layout" || top == "manifest.json" ||
                 entry.name.starts_with("blobs/sha256") || !digest_in_name(top).empty();
      return !has_sign;
    });
  } catch (const Error&) {
    return false;  // the front ends, or it is no tar
  }
  return has_sign;
}

std::shared_ptr<const FileTree> read_image_archive(Source& tar, const ImageReading& reading) {
  constexpr size_t kMostPassedLayers = 1024;
  constexpr uint64_t kMostDocumentBytes = 64U << 20U;
  constexpr uint64_t kSmallestLayer = 20;  // an empty gzip stream
  const FactsCache cache(reading.host.variables, reading.catalog);
  auto files = std::make_shared<MemoryTree>();
  size_t layers = 0;
  uint64_t document_bytes = 0;
  for_each_tar_entry(tar, [&](const TarEntry& entry) {
    if (entry.type == TarEntry::Type::Link) files->add_link(entry.name, entry.target);
    if (entry.type == TarEntry::Type::HardLink) files->add_hard_link(entry.name, entry.target);
    if (entry.type != TarEntry::Type::File) return true;
    const uint64_t size = entry.content.size;
    SliceSource content(tar, entry.content);
    if (size < kSmallestLayer || is_document(entry, content)) {
      document_bytes += size;
      files->add_file(entry.name, std::string(content.read(0, size, "a member").text()));
    } else {
      ++layers;
      files->add_file(entry.name, size,
                      std::make_shared<const PassedContent>(
                          pass_layer(entry, content, cache, reading.catalog)));
    }
    if (layers > kMostPassedLayers || document_bytes > kMostDocumentBytes) {
      throw LimitError(formatted("it holds more than the limit of {} layers or {} MiB of JSON",
                                 kMostPassedLayers, kMostDocumentBytes >> 20U));
    }
    return true;
  });
  return files;
}

}  // namespace willrun
