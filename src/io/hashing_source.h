#pragma once

#include "io/sha256.h"
#include "io/source.h"

namespace willrun {

/// Hashes another source's bytes as they are fetched, and those that a reader steps over too. It
/// borrows the source and the hash.
class HashingSource final : public Source {
 public:
  HashingSource(Source& source, Sha256& hash)
      : Source(source.budget()), source_(&source), hash_(&hash) {}

  uint64_t size() override { return source_->size(); }
  [[nodiscard]] uint64_t lookback() const override { return source_->lookback(); }

  std::string_view fetch(uint64_t offset, size_t least, size_t useful) override {
    hash_until(offset);
    if (hashed_ < offset) return {};
    const std::string_view bytes = source_->fetch(offset, least, useful);
    if (offset + bytes.size() > hashed_) {
      hash_->add(bytes.substr(hashed_ - offset));
      hashed_ = offset + bytes.size();
    }
    return bytes;
  }

  void hash_rest() { hash_until(kUnlimited); }

 private:
  void hash_until(uint64_t end) {
    while (hashed_ < end) {
      const std::string_view bytes = source_->chunk({hashed_, end - hashed_});
      if (bytes.empty()) return;
      hash_->add(bytes);
      hashed_ += bytes.size();
    }
  }

  Source* source_;
  Sha256* hash_;
  uint64_t hashed_ = 0;
};

}  // namespace willrun
