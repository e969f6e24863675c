#pragma once

#include <memory>
#include <string>

#include "cache/facts_cache.h"
#include "fs/layer.h"
#include "fs/retention.h"

namespace willrun {

/// All that is kept of a layer: its entries, and the parts of its files that are read again.
struct LayerFacts final : FileSummary {
  std::string digest;
  std::string index;  // the entries, as `add_entry` writes them
  std::shared_ptr<Spool> kept;
  std::string saved_as;  // the file that they were loaded from; its parts are verified on first use

  void add_entry(const TarEntry& entry, const Retention::Kept& parts);
  /// Whether every part that was kept has its checksum.
  [[nodiscard]] bool is_intact() const;
};

/// Null where the cache has none that is intact. Unless it `verifies_all`, damage may show later.
std::shared_ptr<const LayerFacts> find_layer_facts(const FactsCache& cache,
                                                   const std::string& digest, bool verifies_all);
void save_layer_facts(const FactsCache& cache, const LayerFacts& facts);

/// Applies the layer with this number, counted from 1, to the tree of those below it.
void apply_facts(const std::shared_ptr<const LayerFacts>& facts, size_t number, MemoryTree& lower);

/// The number of the layer that gave a tree the file at `path`; 0 if none did.
size_t layer_number_of(const NodeTree& tree, const std::string& path);

}  // namespace willrun
