#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <atomic>
#include "base/bytes.h"
#include "base/error.h"

namespace willrun {

/// It ends the reading of a whole file, where other errors end that of one member.
class LimitError : public Error {
 public:
  using Error::Error;
};

/// Bytes that may be intact, but need a feature or more memory than willrun has for them.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// What reading one file may cost, with all that is nested in it. Threads may share it.
class ReadBudget {
 public:
  static constexpr uint64_t kMostMembers = 1'000'000;
  static constexpr uint64_t kMostNameBytes = 256U << 20U;
  static constexpr size_t kLongestName = 4096;
  static constexpr size_t kMostNeeded = 4096;
  static constexpr uint64_t kBaseBytes = uint64_t{2} << 30U;
  static constexpr uint64_t kLargestRatio = 200;

  explicit ReadBudget(uint64_t file_size, uint64_t base_bytes = kBaseBytes);

  // Each throws LimitError once its limit is passed, and from then on.

  /// Bytes that are read or unpacked, the second time too.
  void spend(uint64_t bytes);
  /// Refuses now what `spend` would refuse in the end.
  void expect(uint64_t bytes);
  void count_member(std::string_view name);
  /// The name of the `count`th library that one file needs.
  void count_needed(std::string_view name, size_t count);
  /// A member's path repeats those of the archives around it.
  void count_path(std::string_view path);

 private:
  uint64_t most_bytes_;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> members_ = 0;
  std::atomic<uint64_t> name_bytes_ = 0;
};

struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;

  [[nodiscard]] uint64_t end() const { return offset + size; }
};

/// Bytes addressed by offset: a file, a part of one, or the output of a decompressor.
/// Every view that it returns is valid only until the next call on it or on a slice of it.
class Source {
 public:
  /// The most that one read may ask for, so that a corrupt length cannot exhaust memory.
  static constexpr uint64_t kLargestRead = 256U << 20U;
  static constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();

  explicit Source(std::shared_ptr<ReadBudget> budget) : budget_(std::move(budget)) {}
  virtual ~Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  Source(Source&&) = delete;
  Source& operator=(Source&&) = delete;

  virtual uint64_t size() = 0;

  /// At least `least` bytes from `offset`, unless the end comes first. It returns more where
  /// that is free; `useful` says how many are worth fetching.
  virtual std::string_view fetch(uint64_t offset, size_t least, size_t useful) = 0;

  /// How far behind the furthest read another read is still cheap.
  [[nodiscard]] virtual uint64_t lookback() const { return kUnlimited; }

  /// Asks for these extents, in place of those asked for before, to stay cheap to read.
  virtual void keep(const std::vector<Extent>& /*extents*/) {}

  /// The same bytes for another thread; null where they cannot be shared.
  [[nodiscard]] virtual std::unique_ptr<Source> clone() const { return nullptr; }

  /// Up to `size` bytes.
  Bytes peek(uint64_t offset, size_t size);
  /// Exactly `size` bytes; `what` names them in the error.
  Bytes read(uint64_t offset, uint64_t size, std::string_view what);
  /// As many bytes of `extent`'s front as are handy: none only at the end of either.
  std::string_view chunk(Extent extent, size_t least = 1);
  /// Throws unless `extent` lies inside.
  void require(Extent extent, std::string_view what);

  /// That of the file which these bytes come from.
  [[nodiscard]] const std::shared_ptr<ReadBudget>& budget() const { return budget_; }

 private:
  std::shared_ptr<ReadBudget> budget_;
};

class MemorySource final : public Source {
 public:
  explicit MemorySource(std::string data, std::shared_ptr<ReadBudget> budget = nullptr)
      : MemorySource(std::make_shared<const std::string>(std::move(data)), std::move(budget)) {}
  explicit MemorySource(std::shared_ptr<const std::string> data,
                        std::shared_ptr<ReadBudget> budget = nullptr)
      : Source(budget ? std::move(budget) : std::make_shared<ReadBudget>(data->size())),
        data_(std::move(data)) {}
  uint64_t size() override { return data_->size(); }
  std::string_view fetch(uint64_t offset, size_t least, size_t useful) override;
  [[nodiscard]] std::unique_ptr<Source> clone() const override {
    return std::make_unique<MemorySource>(data_, budget());
  }

 private:
  std::shared_ptr<const std::string> data_;
};

/// A part of another source, which must outlive it.
class SliceSource final : public Source {
 public:
  SliceSource(Source& whole, Extent extent)
      : Source(whole.budget()), whole_(&whole), extent_(extent) {}
  uint64_t size() override { return extent_.size; }
  std::string_view fetch(uint64_t offset, size_t least, size_t useful) override;
  [[nodiscard]] uint64_t lookback() const override { return whole_->lookback(); }
  void keep(const std::vector<Extent>& extents) override;

 private:
  Source* whole_;
  Extent extent_;
};

}  // namespace willrun
