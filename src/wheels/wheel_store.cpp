// Facts are kept under the sha256 that the lock gives. Where it gives none, a local file is hashed.
// A URL is then asked for a fingerprint, and its facts are kept under the hash of both. A small
// entry under the URL alone leads to the latest of those, for a check without the network.

#include "wheels/wheel_store.h"

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/format.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cache/facts_cache.h"
#include "fs/disk.h"
#include "io/sha256.h"
#include "wheels/local_wheel.h"
#include "wheels/remote_wheel.h"
#include "wheels/transfers.h"
#include "wheels/whole_wheel.h"

namespace willrun {
namespace {

using SharedFacts = std::shared_ptr<const WheelFacts>;

constexpr std::string_view kLatestAtUrl = "url";

std::string key_in_store(const WheelFile& wheel) {
  if (!wheel.sha256.empty()) return wheel.sha256;
  return sha256_of(formatted("{}\n{}",
                             is_on_server(wheel) ? bare_url(wheel.url) : path_in_lock(wheel),
                             wheel.size.value_or(0)));
}

}  // namespace

/// What a store knows of one wheel, however many locks and machines ask for it.
struct StoredWheel {
  WheelFile file;
  std::string key;  // its sha256, or else a hash of where it lies
  std::vector<LocalWheel> copies;
  SharedFacts facts;
  std::mutex mutex;  // for fetching its sources
};

struct WheelStore::State {
  State(WheelAccess given, const Catalog& known)
      : access(std::move(given)), catalog(&known), cache(access.variables, known) {}

  WheelAccess access;
  const Catalog* catalog;
  FactsCache cache;
  bool verifies_all = false;
  std::atomic<bool> has_saved = false;
  std::map<std::string, std::shared_ptr<StoredWheel>> wheels;  // by key

  std::mutex mutex;  // for all that follows
  std::optional<HttpClient> client;
  std::optional<IndexLogins> logins;
  std::set<std::string> lacked;
  std::optional<std::string> failure;

  [[nodiscard]] bool may_download(const StoredWheel& wheel) const {
    return access.may_download && is_on_server(wheel.file);
  }

  /// The cache's facts if they hold `part`, and else those of `read`, which are saved.
  template <typename Read>
  SharedFacts cached_or(const std::string& key, WheelPart part, const Read& read) {
    SharedFacts facts = find_wheel_facts(cache, key, verifies_all);
    if (facts && part_of(*facts) >= part) return facts;
    facts = read();
    has_saved = true;
    return save_wheel_facts(cache, key, std::move(facts));
  }

  /// Leads from a URL to its latest facts. Empty where nothing does.
  [[nodiscard]] std::string latest_key(const StoredWheel& wheel) const {
    std::string key;
    cache.find(wheel.key, kLatestAtUrl, [&](CacheEntry entry) {
      key = std::move(entry.index);
      return true;
    });
    return key;
  }

  SharedFacts read_copy(const WheelFile& wheel, const std::string& path, const OnRead& on_read) {
    FileSource file(path, on_read);
    check_wheel_size(file.size(), wheel);
    const std::string key = wheel.sha256.empty() ? sha256_of_source(file) : wheel.sha256;
    return cached_or(key, WheelPart::Sources,
                     [&] { return read_whole_wheel(file, wheel, *catalog); });
  }

  /// Null where none of them is the wheel, and the server is to be asked.
  SharedFacts read_copies(const StoredWheel& wheel, const OnRead& on_read) {
    std::string mismatch;
    for (const LocalWheel& copy : wheel.copies) {
      try {
        return read_copy(wheel.file, copy.path, on_read);
      } catch (const WrongWheel& error) {
        if (mismatch.empty()) mismatch = formatted("{}: {}", copy.path, error.what());
        if (copy.is_named_by_lock) throw Error(mismatch);
      } catch (const Error& error) {
        throw Error(formatted("{}: {}", copy.path, error.what()));
      }
    }
    if (!mismatch.empty() && !may_download(wheel)) throw Error(mismatch);
    return nullptr;
  }

  /// With `only_if_quick`, a wheel that the first request does not bring only gets its size, and
  /// the result is null.
  SharedFacts download(StoredWheel& wheel, WheelPart part, Transfer& transfer, bool only_if_quick) {
    std::unique_lock lock(mutex);
    const HttpClient& http = client ? *client : client.emplace(access.variables);
    const IndexLogins& known =
        logins ? *logins : logins.emplace(access.variables, access.index_urls);
    lock.unlock();

    transfer.read = 0;
    RemoteWheel remote(http, known, wheel.file, [&](uint64_t bytes) { transfer.read += bytes; });
    wheel.file.size = remote.size();
    transfer.size = remote.size().value_or(0);
    if (only_if_quick && !remote.comes_at_once()) return nullptr;

    const auto read = [&] { return remote.read(part, *catalog); };
    if (!wheel.file.sha256.empty()) return cached_or(wheel.key, part, read);
    const std::string key = sha256_of(wheel.key + remote.fingerprint());
    SharedFacts facts = cached_or(key, part, read);
    if (latest_key(wheel) != key) cache.add(wheel.key, kLatestAtUrl, key, Spool(0));
    return facts;
  }

  /// Null where it would take a download that is not allowed.
  SharedFacts obtain(StoredWheel& wheel, WheelPart part, Transfer& transfer) {
    SharedFacts facts = read_copies(wheel, [&](uint64_t bytes) { transfer.read += bytes; });
    if (facts || !may_download(wheel)) return facts;
    return with_error_context(wheel.file.name,
                              [&] { return download(wheel, part, transfer, false); });
  }

  /// What can be had without reading the wheel.
  void look_up(StoredWheel& wheel) const {
    const WheelFile& file = wheel.file;
    if (!file.sha256.empty()) wheel.facts = find_wheel_facts(cache, wheel.key, verifies_all);
    if (wheel.facts) return;
    wheel.copies = find_local_wheels(file, access.folders);
    if (!wheel.copies.empty()) return;
    if (!is_on_server(file))
      throw Error(formatted("{}: there is no such file", path_in_lock(file)));
    if (file.sha256.empty() && !access.may_download)
      wheel.facts = find_wheel_facts(cache, latest_key(wheel), verifies_all);
  }

  void obtain_all(const std::vector<StoredWheel*>& missing) {
    const std::string name =
        missing.size() == 1 ? missing.front()->file.name : counted(missing.size(), "wheel");
    Transfers transfers(missing.size(), name, access.progress);
    for (size_t i = 0; i < missing.size(); ++i) {
      const StoredWheel& wheel = *missing[i];
      transfers[i].size = wheel.copies.empty() ? wheel.file.size.value_or(0) : wheel.copies[0].size;
    }
    // The order and the progress need the sizes, which not every lock gives.
    transfers.run([&](size_t i) {
      StoredWheel& wheel = *missing[i];
      if (wheel.file.size || !wheel.copies.empty()) return;
      wheel.facts = with_error_context(
          wheel.file.name, [&] { return download(wheel, WheelPart::Records, transfers[i], true); });
      transfers[i].is_finished = wheel.facts != nullptr;
    });
    transfers.run([&](size_t i) {
      missing[i]->facts = obtain(*missing[i], WheelPart::Records, transfers[i]);
      transfers[i].is_finished = true;
    });
  }

  SharedFacts with_sources(StoredWheel& wheel) {
    const std::scoped_lock one_at_a_time(wheel.mutex);
    if (part_of(*wheel.facts) != WheelPart::Records) return wheel.facts;
    if (const std::scoped_lock lock(mutex); failure) return nullptr;
    try {
      wheel.copies = find_local_wheels(wheel.file, access.folders);
      Transfer transfer;
      if (SharedFacts facts = obtain(wheel, WheelPart::Sources, transfer))
        return wheel.facts = std::move(facts);
      const std::scoped_lock lock(mutex);
      lacked.insert(wheel.file.name);
    } catch (const Error& error) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = error.what();
    }
    return nullptr;
  }
};

WheelStore::WheelStore(WheelAccess access, const Catalog& catalog)
    : state_(std::make_unique<State>(std::move(access), catalog)) {}

WheelStore::~WheelStore() {
  if (state_->has_saved) state_->cache.trim();
}

std::vector<SiteWheel> WheelStore::provide(std::span<const WheelFile> wheels) {
  State& state = *state_;
  state.lacked.clear();
  state.failure.reset();
  std::vector<std::shared_ptr<StoredWheel>> asked;
  std::vector<StoredWheel*> missing;
  std::set<std::string> seen;
  for (const WheelFile& file : wheels) {
    const std::string key = key_in_store(file);
    std::shared_ptr<StoredWheel>& wheel = state.wheels[key];
    if (seen.insert(key).second && !(wheel && wheel->facts)) {
      wheel = std::make_shared<StoredWheel>();
      wheel->file = file;
      wheel->key = key;
      missing.push_back(wheel.get());
    }
    asked.push_back(wheel);
  }

  run_in_parallel(missing.size(), Transfers::kMostAtOnce,
                  [&](size_t i) { state.look_up(*missing[i]); });
  std::erase_if(missing, [&](const StoredWheel* wheel) {
    return wheel->facts || (wheel->copies.empty() && !state.may_download(*wheel));
  });
  state.obtain_all(missing);

  std::vector<SiteWheel> provided;
  provided.reserve(asked.size());
  for (const std::shared_ptr<StoredWheel>& wheel : asked) {
    provided.push_back({.facts = wheel->facts});
    if (wheel->facts && part_of(*wheel->facts) == WheelPart::Records)
      provided.back().with_sources = [&state, wheel] { return state.with_sources(*wheel); };
  }
  return provided;
}

std::vector<std::string> WheelStore::lacked_sources() const {
  const std::scoped_lock lock(state_->mutex);
  return {state_->lacked.begin(), state_->lacked.end()};
}

void WheelStore::throw_if_failed() const {
  const std::scoped_lock lock(state_->mutex);
  if (const std::optional<std::string>& failure = state_->failure) throw Error(*failure);
}

void WheelStore::distrust_cache() {
  state_->verifies_all = true;
  state_->wheels.clear();
}

}  // namespace willrun
