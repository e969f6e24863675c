#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/blocks.h"
#include "cache/facts_cache.h"
#include "fs/file_tree.h"
#include "wheels/wheel_facts.h"
#include "wheels/wheel_members.h"

// The facts of a wheel have one form, which is the one that the cache saves.

namespace willrun {

struct KeptMember {
  std::string_view name;
  uint64_t size = 0;
  uint32_t crc32 = 0;  // only of a binary
  MemberKind kind = MemberKind::Name;
  bool is_executable = false;
  BlockItem item;  // empty unless it was read
};

/// Members sorted by name. It borrows its bytes, and throws Error where they are damaged.
class MemberList {
 public:
  explicit MemberList(std::string_view coded);
  static std::string encode(const std::vector<KeptMember>& sorted);

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::string_view name(size_t index) const;
  [[nodiscard]] KeptMember at(size_t index) const;
  [[nodiscard]] size_t lower_bound(std::string_view name) const;

 private:
  Bytes bytes_;
  size_t size_ = 0;
};

struct WheelOutline {
  WheelPart part = WheelPart::Records;
  std::string info_folder;
  std::vector<std::string> tops;  // its other names in the site folder
  BlockItem metadata;
  BlockItem wheel;
  BlockItem record;       // the lines for `site_files` that a reader looks at
  BlockItem site_files;   // a MemberList
  BlockItem other_files;  // the same, of names that start with "scripts/" or "data/"
};

/// Threads may share it.
class WheelFacts {
 public:
  WheelFacts(const WheelOutline& outline, BlockWriter blocks);
  /// Throws Error for an index that is none.
  explicit WheelFacts(CacheEntry entry);

  [[nodiscard]] const WheelOutline& outline() const { return outline_; }
  [[nodiscard]] const CacheEntry& entry() const { return entry_; }
  [[nodiscard]] const BlockReader& blocks() const { return *blocks_; }

  /// Empty where its bytes were not kept.
  [[nodiscard]] std::optional<std::string> text_of(const KeptMember& member) const;
  [[nodiscard]] std::shared_ptr<const FileSummary> summary_of(const KeptMember& member) const;

 private:
  CacheEntry entry_;
  WheelOutline outline_;
  std::shared_ptr<const BlockReader> blocks_;
  mutable std::mutex mutex_;
  /// By their items. The loader asks for each several times.
  mutable std::map<std::pair<uint32_t, uint32_t>, std::shared_ptr<const FileSummary>> binaries_;
};

/// Its line of RECORD. The hash there is only used to tell contents apart, so it is the zip's own.
std::string record_line(std::string_view path, const KeptMember& member);

}  // namespace willrun
