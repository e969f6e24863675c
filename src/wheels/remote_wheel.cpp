// A zip's directory comes last, so it is fetched first and kept. A wheel with binaries then streams
// by once, up to what was kept, and the hash covers both parts. Of any other wheel only a few
// members are fetched. No hash can verify those; they have the zip's own checksums.

#include "wheels/remote_wheel.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "fs/spool.h"
#include "io/sha256.h"
#include "wheels/whole_wheel.h"

namespace willrun {
namespace {

/// A request takes about as long as this many bytes do.
constexpr uint64_t kBytesForARequest = 128U << 10U;

std::vector<Extent> joined_ranges(const std::vector<Extent>& ranges, uint64_t widest_gap) {
  std::vector<Extent> joined;
  for (const Extent& range : ranges) {
    if (!joined.empty() && range.offset - joined.back().end() <= widest_gap) {
      joined.back().size = range.end() - joined.back().offset;
    } else {
      joined.push_back(range);
    }
  }
  return joined;
}

}  // namespace

std::vector<Extent> ranges_for(std::span<const ZipEntry> directory,
                               std::span<const ZipEntry* const> members, uint64_t end) {
  constexpr size_t kMostRequests = 16;
  std::vector<Extent> ranges;
  for (const ZipEntry* member : members) {
    if (member->header_offset >= end) break;
    // The directory does not say how long a member's own header is.
    const auto next = static_cast<size_t>(member - directory.data()) + 1;
    const uint64_t stop =
        next < directory.size() ? std::min(directory[next].header_offset, end) : end;
    ranges.push_back({member->header_offset, stop - member->header_offset});
  }
  ranges = joined_ranges(ranges, kBytesForARequest);
  for (uint64_t gap = kBytesForARequest; ranges.size() > kMostRequests; gap *= 2)
    ranges = joined_ranges(ranges, gap);
  return ranges;
}

RemoteWheel::RemoteWheel(const HttpClient& client, const IndexLogins& logins, WheelFile wheel,
                         OnRead on_read)
    : wheel_(std::move(wheel)),
      file_(client, logins.request_for(wheel_.url), wheel_.size, std::move(on_read)) {}

bool RemoteWheel::comes_at_once() const { return !file_.has_ranges() || file_.tail_offset() == 0; }

std::string RemoteWheel::fingerprint() {
  if (!file_.has_ranges()) {
    return file_.etag().empty() ? sha256_of_source(copy())
                                : formatted("{} {}", size().value_or(0), file_.etag());
  }
  Sha256 hash;
  for (const ZipEntry& entry : directory())
    hash.add(formatted("{} {} {} {}\n", entry.crc32, entry.size, entry.mode, entry.name));
  return hash.finish();
}

std::shared_ptr<const WheelFacts> RemoteWheel::read(WheelPart part, const Catalog& catalog) {
  if (!file_.has_ranges()) return read_whole_wheel(copy(), wheel_, catalog);
  if (!comes_at_once() && is_pure_wheel(directory())) {
    uint64_t saved = file_.tail_offset();
    std::vector<Extent> ranges = ranges_for(directory(), members_for(directory(), part), saved);
    for (const Extent& range : ranges) saved -= range.size;
    if (saved > (ranges.empty() ? 0 : kBytesForARequest))
      return read_wheel(*file_.open_runs(std::move(ranges)), directory(), part, catalog);
  }
  directory_.reset();
  return read_whole_wheel(*file_.open_runs({{0, file_.tail_offset()}}), wheel_, catalog);
}

const std::vector<ZipEntry>& RemoteWheel::directory() {
  return directory_ ? *directory_ : directory_.emplace(read_zip_directory(*file_.open_tail()));
}

Source& RemoteWheel::copy() {
  constexpr size_t kLargestInMemory = 4U << 20U;
  if (copy_) return *copy_;
  std::shared_ptr<Spool> spool;
  file_.read_body([&](Source& body) {
    spool = std::make_shared<Spool>(kLargestInMemory);
    uint64_t at = 0;
    while (const size_t length = body.fetch(at, 1, 1).size())
      at = spool->add(body, {at, length}).extent.end();
  });
  const uint64_t length = spool->size();
  copy_ =
      open_spooled(spool, length, {{.extent = {0, length}}}, std::make_shared<ReadBudget>(length));
  return *copy_;
}

}  // namespace willrun
