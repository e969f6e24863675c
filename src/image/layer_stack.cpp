#include "image/layer_stack.h"

#include <algorithm>
#include <atomic>

#include "base/format.h"
#include "base/parallel.h"
#include "cache/facts_cache.h"

namespace willrun {
namespace {

using Facts = std::shared_ptr<const LayerFacts>;

/// Each has two threads, and takes about 60 MiB.
constexpr size_t kMostLayersAtOnce = 3;

std::string name_of_layer(size_t index, const LayerBlob& blob) {
  constexpr size_t kShortDigest = 19;
  return formatted(
      "layer {}{}", index + 1,
      blob.digest.empty() ? "" : formatted(" ({})", blob.digest.substr(0, kShortDigest)));
}

/// The same layer may stand in an image twice, and is read once.
size_t first_like(const std::vector<LayerBlob>& blobs, size_t index) {
  if (blobs[index].digest.empty()) return index;
  return static_cast<size_t>(std::ranges::find(blobs, blobs[index].digest, &LayerBlob::digest) -
                             blobs.begin());
}

std::vector<Facts> facts_of_layers(const std::vector<LayerBlob>& blobs, Verify verify,
                                   const ImageReading& reading) {
  const FactsCache cache(reading.host.variables, reading.catalog);
  std::vector<Facts> facts(blobs.size());
  std::vector<size_t> unread;
  uint64_t total = 0;
  for (size_t i = 0; i < blobs.size(); ++i) {
    if (first_like(blobs, i) != i) continue;
    if (!blobs[i].passed)
      facts[i] = find_layer_facts(cache, blobs[i].digest, verify == Verify::First);
    if (facts[i]) continue;
    unread.push_back(i);
    total += blobs[i].size;
  }
  std::ranges::stable_sort(unread, std::greater{}, [&](size_t i) { return blobs[i].size; });
  std::atomic<uint64_t> done = 0;
  std::atomic<uint64_t> index_bytes = 0;
  const OnRead count = [&](uint64_t bytes) {
    if (reading.progress) reading.progress(reading.path, std::min(done += bytes, total), total);
  };
  run_in_parallel(unread.size(), kMostLayersAtOnce, [&](size_t turn) {
    const LayerBlob& blob = blobs[unread[turn]];
    facts[unread[turn]] = with_error_context(name_of_layer(unread[turn], blob), [&] {
      Facts read =
          blob.passed ? blob.passed() : read_layer(*blob.open(count), blob.hashed, reading.catalog);
      require_digest(read->digest, blob.digest);
      index_bytes += read->index.size();
      if (index_bytes > ReadBudget::kMostNameBytes) {
        throw LimitError(formatted("the layers' lists of files together pass the limit of {} MiB",
                                   ReadBudget::kMostNameBytes >> 20U));
      }
      if (!blob.passed && !blob.digest.empty()) save_layer_facts(cache, *read);
      return read;
    });
  });
  if (!unread.empty()) cache.trim();
  for (size_t i = 0; i < blobs.size(); ++i) facts[i] = facts[first_like(blobs, i)];
  return facts;
}

}  // namespace

void require_digest(const std::string& found, const std::string& wanted) {
  if (!wanted.empty() && found != wanted)
    throw Error(formatted("it is damaged: its digest is {}, and should be {}", found, wanted));
}

std::shared_ptr<const NodeTree> merge_layers(const std::vector<LayerBlob>& blobs,
                                             std::vector<ImageLayer>& layers, Verify verify,
                                             const ImageReading& reading) {
  const std::vector<Facts> facts = facts_of_layers(blobs, verify, reading);
  auto root = std::make_shared<MemoryTree>();
  for (size_t i = 0; i < facts.size(); ++i) {
    with_error_context(name_of_layer(i, blobs[i]), [&] { apply_facts(facts[i], i + 1, *root); });
    layers.at(i).digest = facts[i]->digest;
  }
  return root;
}

}  // namespace willrun
