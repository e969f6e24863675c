#pragma once

#include <memory>
#include <string>

#include "catalog/catalog.h"
#include "image/layer_facts.h"
#include "model/reports.h"

namespace willrun {

/// The facts of layers that have been read, in a folder that several processes may share. It only
/// saves time, so nothing that goes wrong with it is an error.
class FactsCache {
 public:
  /// Throws Error for a limit that is no number.
  FactsCache(const Variables& variables, const Catalog& catalog);

  /// Null where it has none, or its index is damaged.
  [[nodiscard]] std::shared_ptr<const LayerFacts> find(const std::string& digest) const;
  void add(const LayerFacts& facts) const;
  /// Removes what was used longest ago, until the rest is within the limit.
  void trim() const;

  [[nodiscard]] CacheReport describe() const;
  void clear() const;

 private:
  [[nodiscard]] std::string path_of(const std::string& digest) const;

  std::string folder_;  // empty where there is no cache
  std::string reader_;  // tells apart the facts of readers that may differ
  uint64_t limit_;
};

}  // namespace willrun
