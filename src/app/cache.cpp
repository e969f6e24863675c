#include "app/cache.h"

#include <algorithm>

#include "cache/facts_cache.h"
#include "host/process.h"

namespace willrun {

CacheReport look_at_cache(bool clears, const Catalog& catalog) {
  const FactsCache cache(host::environment(), catalog);
  CacheReport before = cache.describe();
  if (!clears) return before;
  cache.clear();
  CacheReport after = cache.describe();
  after.freed = before.size - std::min(before.size, after.size);
  if (after.entries > 0)
    after.errors.push_back({after.folder, "some of its files cannot be removed"});
  return after;
}

}  // namespace willrun
