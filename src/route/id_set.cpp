#include "route/id_set.h"

#include <algorithm>

#include "base/collections.h"
#include "base/text.h"

namespace willrun {

IdSet::IdSet(std::vector<IdRange> ranges) {
  std::ranges::sort(ranges, {}, &IdRange::first);
  for (IdRange range : ranges) {
    range.last = std::min(range.last, kLastGraphId);
    if (range.first > range.last) continue;
    if (ranges_.empty() || range.first > ranges_.back().last + 1) ranges_.push_back(range);
    ranges_.back().last = std::max(ranges_.back().last, range.last);
  }
}

IdSet IdSet::of(const std::vector<uint64_t>& ids) {
  std::vector<IdRange> ranges;
  ranges.reserve(ids.size());
  for (const uint64_t id : ids) ranges.push_back({id, id});
  return IdSet(std::move(ranges));
}

bool IdSet::contains(uint64_t id) const {
  const auto found = std::ranges::lower_bound(ranges_, id, {}, &IdRange::last);
  return found != ranges_.end() && found->first <= id;
}

IdSet IdSet::complement() const {
  std::vector<IdRange> gaps;
  uint64_t next = 0;
  for (const IdRange& range : ranges_) {
    if (range.first > next) gaps.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  gaps.push_back({next, kLastGraphId});
  return IdSet(std::move(gaps));
}

IdSet IdSet::without(const IdSet& other) const {
  std::vector<IdRange> outside = complement().ranges_;
  append(outside, other.ranges_);
  return IdSet(std::move(outside)).complement();
}

std::string IdSet::text() const {
  std::vector<std::string> parts;
  parts.reserve(ranges_.size());
  for (const IdRange& range : ranges_) parts.push_back(range.text());
  return join(parts, ",");
}

}  // namespace willrun
