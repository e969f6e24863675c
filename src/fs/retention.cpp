// A gzip stream or a pipe can be read only from front to back, and its files come in no useful
// order: a library may come before the file that says who needs it. Unpacking it all would take
// gigabytes of disk. So each file is dealt with as it passes, in one of three ways:
//
// - Nothing but its name and size is kept. That is most of an environment: headers, data, .pyc.
// - It is kept whole, if it is a text that some reader will want.
// - It is spooled alone, so that it can be read in any order, then summarised and dropped. The few
//   parts that are read again later, such as a library's headers and symbols, are kept as they
//   are, so the readers of those need not know where the file came from.
//
// This layer knows no format of a file, so the caller chooses and summarises.

#include "fs/retention.h"

#include <algorithm>

namespace willrun {
namespace {

/// Notes which parts of another source are read.
class RecordingSource final : public Source {
 public:
  explicit RecordingSource(Source& source) : Source(source.budget()), source_(&source) {}

  uint64_t size() override { return source_->size(); }

  std::string_view fetch(uint64_t offset, size_t least, size_t useful) override {
    const std::string_view bytes =
        source_->fetch(offset, least, useful).substr(0, std::max(least, useful));
    if (!bytes.empty()) read_.push_back({offset, bytes.size()});
    return bytes;
  }

  /// In order, and with those that touch joined.
  [[nodiscard]] std::vector<Extent> extents() && {
    std::ranges::sort(read_, {}, &Extent::offset);
    std::vector<Extent> joined;
    for (const Extent& each : read_) {
      if (joined.empty() || joined.back().end() < each.offset) joined.push_back(each);
      joined.back().size = std::max(joined.back().end(), each.end()) - joined.back().offset;
    }
    return joined;
  }

 private:
  Source* source_;
  std::vector<Extent> read_;
};

}  // namespace

Retention::Keep Retention::choose_for(const ArchivedFile& file, Source& content) const {
  constexpr size_t kFrontSize = 64;
  return choose(file, content.peek(0, kFrontSize));
}

Retention::Kept Retention::apply(const ArchivedFile& file, Source& content, Spool& spool) const {
  const Keep keep = choose_for(file, content);
  if (keep == Keep::Nothing) return {};
  content.budget()->expect(file.size);
  if (keep == Keep::Whole) return {{spool.add(content, {0, file.size})}};
  const auto alone = std::make_shared<Spool>(std::min<uint64_t>(file.size, memory_for_a_file));
  const auto whole =
      open_spooled(alone, file.size, {alone->add(content, {0, file.size})}, content.budget());
  RecordingSource recorder(*whole);
  Kept kept{.summary = summarise(file, *whole, recorder)};
  for (const Extent& extent : std::move(recorder).extents())
    kept.pieces.push_back(spool.add(*whole, extent));
  return kept;
}

}  // namespace willrun
