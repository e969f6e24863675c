// Most of an image is usually in one layer, so a layer takes two threads. One fetches, hashes and
// inflates it, and the other goes through its tar and summarises the binaries.

#include "image/layer_reader.h"

#include <algorithm>

#include "base/format.h"
#include "formats/file_type.h"
#include "io/decoder.h"
#include "io/forward_source.h"
#include "io/hashing_source.h"
#include "io/sha256.h"
#include "pyenv/retention.h"

namespace willrun {
namespace {

class Copier final : public Decoder {
 public:
  explicit Copier(Source& source) : source_(&source) {}

  size_t read(std::span<char> out) override {
    const size_t length = source_->fetch(at_, 1, out.size()).copy(out.data(), out.size());
    at_ += length;
    return length;
  }

 private:
  Source* source_;
  uint64_t at_ = 0;
};

Retention layer_retention(const Catalog& catalog) {
  // The facts must serve for any machine, whatever its CPU lacks.
  Retention retention = environment_retention(
      catalog, CpuFeatures::of_architecture("x86_64") | CpuFeatures::of_architecture("aarch64"));
  retention.memory_for_a_file = 16U << 20U;
  return retention;
}

void read_entries(Source& tar, const Catalog& catalog, LayerFacts& facts) {
  const Retention retention = layer_retention(catalog);
  const auto add = [&](const TarEntry& entry) {
    SliceSource content(tar, entry.content);
    Retention::Kept parts;
    tar.budget()->expect(entry.content.size);
    if (entry.type == TarEntry::Type::File)
      parts = retention.apply({entry.name, entry.content.size, entry.is_executable}, content,
                              *facts.kept);
    facts.add_entry(entry, parts);
    if (facts.index.size() > ReadBudget::kMostNameBytes) {
      throw LimitError(formatted("its list of files passes the limit of {} MiB",
                                 ReadBudget::kMostNameBytes >> 20U));
    }
    return true;
  };
  for_each_tar_entry(tar, add, TarEnd::MayBeBare);
}

}  // namespace

std::shared_ptr<LayerFacts> read_layer(Source& blob, DigestOf hashed, const Catalog& catalog) {
  constexpr size_t kSmallLayer = 256U << 10U;  // which needs no temporary file
  auto facts = std::make_shared<LayerFacts>();
  facts->kept = std::make_shared<Spool>(kSmallLayer, Spool::Checksums::On);
  Sha256 hash;
  HashingSource hashing(blob, hash);
  Source& stored = hashed == DigestOf::Stored ? hashing : blob;
  const std::optional<Codec> codec = codec_of(identify(stored).type);
  const std::unique_ptr<Decoder> decoder =
      codec ? make_decoder(*codec, stored, {0, Source::kUnlimited})
            : std::make_unique<Copier>(stored);
  const auto read = [&](std::span<char> out) {
    const size_t length = decoder->read(out);
    if (hashed == DigestOf::Unpacked) hash.add({out.data(), length});
    // A decoder leaves what follows its stream.
    if (length == 0 && hashed == DigestOf::Stored) hashing.hash_rest();
    return length;
  };
  ForwardSource tar(read_ahead(read), blob.budget());
  read_entries(tar, catalog, *facts);
  tar.size();
  facts->digest = "sha256:" + hash.finish();
  return facts;
}

}  // namespace willrun
