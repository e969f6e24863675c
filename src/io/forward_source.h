#pragma once

#include <functional>
#include <span>
#include <string>

#include "io/source.h"

namespace willrun {

/// Bytes that come only once, as from a pipe. A fetch may not start before the last one did.
class ForwardSource final : public Source {
 public:
  /// Puts the next bytes in the place of `block`'s, and none at the end.
  using NextBlock = std::function<void(std::string& block)>;

  ForwardSource(NextBlock next, std::shared_ptr<ReadBudget> budget)
      : Source(std::move(budget)), next_(std::move(next)) {}

  /// Reads to the end.
  uint64_t size() override;
  std::string_view fetch(uint64_t offset, size_t least, size_t useful) override;
  [[nodiscard]] uint64_t lookback() const override { return 0; }

 private:
  bool take_next(std::string& block);

  NextBlock next_;
  std::string buffer_;
  std::string spare_;
  uint64_t start_ = 0;  // of the buffer
  bool has_ended_ = false;
};

/// Fills some of its argument and returns the length, which is 0 only at the end.
using ReadSome = std::function<size_t(std::span<char>)>;

ForwardSource::NextBlock blocks_of(ReadSome read);
/// The same, read on a thread of its own a little ahead of their use. The thread ends with the last
/// copy of the result.
ForwardSource::NextBlock read_ahead(ReadSome read);

}  // namespace willrun
