#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "formats/content_reader.h"
#include "model/lock.h"
#include "model/variables.h"
#include "wheels/site_tree.h"

namespace willrun {

struct WheelAccess {
  Variables variables;
  std::vector<std::string> folders;  // that may hold copies of the wheels
  bool may_download = false;
  Progress progress;
  std::vector<std::string> index_urls;  // whose logins serve for wheels from the same origin
};

/// Gives the facts of wheels: from the cache, else from a local file, else from the network.
class WheelStore {
 public:
  /// It borrows the catalog.
  WheelStore(WheelAccess access, const Catalog& catalog);
  ~WheelStore();
  WheelStore(const WheelStore&) = delete;
  WheelStore& operator=(const WheelStore&) = delete;
  WheelStore(WheelStore&&) = delete;
  WheelStore& operator=(WheelStore&&) = delete;

  /// One for each wheel, in their order. Its facts are null where they would take a download that
  /// is not allowed. Throws Error, which names the wheel and no secret, for one that cannot be
  /// fetched, is damaged or has another hash. The store must outlive what it returns.
  std::vector<SiteWheel> provide(std::span<const WheelFile> wheels);

  /// The names of the wheels whose Python sources were opened, and could not be had without a
  /// download. This and the next tell of what has happened since the last `provide`.
  [[nodiscard]] std::vector<std::string> lacked_sources() const;
  /// Throws the first error that fetching such sources met, since their readers take a file that
  /// cannot be opened for an empty one.
  void throw_if_failed() const;
  /// After DamagedFacts: `provide` then verifies the whole of each entry of the cache first.
  void distrust_cache();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace willrun
