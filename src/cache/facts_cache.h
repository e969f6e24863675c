#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"
#include "fs/spool.h"
#include "model/reports.h"

namespace willrun {

/// What was saved is not what was written. It is no Error, so that no reader takes it for a fault
/// of the image or the wheel.
class DamagedFacts : public std::runtime_error {
 public:
  /// `what` is then the path of the file.
  using std::runtime_error::runtime_error;
};

struct CacheEntry {
  std::string path;
  std::string index;            // it has its checksum
  std::shared_ptr<Spool> body;  // it is verified by the checksums that the index holds
};

/// The facts of layers and wheels that have been read, in a folder that several processes may
/// share, and in others' folders that are only read. It only saves time, so nothing that goes wrong
/// with it is an error.
class FactsCache {
 public:
  /// Throws Error for a limit that is no number.
  FactsCache(const Variables& variables, const Catalog& catalog);

  /// Offers each copy of an entry whose index is intact, this cache's own first, until `take`
  /// returns true. An Error from `take` refuses the copy. `key` is a SHA-256 in hex, and `kind`
  /// tells apart the entries of one key.
  bool find(std::string_view key, std::string_view kind,
            const std::function<bool(CacheEntry)>& take) const;
  void add(std::string_view key, std::string_view kind, std::string_view index,
           const Spool& body) const;
  /// Removes what was used longest ago, until the rest is within the limit.
  void trim() const;

  [[nodiscard]] CacheReport describe() const;
  void clear() const;

 private:
  /// Empty for a key that is none.
  [[nodiscard]] std::string name_of(std::string_view key, std::string_view kind) const;

  std::string folder_;  // empty where there is no cache
  bool is_private_;
  std::vector<std::string> others_;
  std::string reader_;  // tells apart the facts of readers that may differ
  uint64_t limit_;
};

}  // namespace willrun
