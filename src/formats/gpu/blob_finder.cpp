// A section such as .nv_fatbin has no index. The linker joins one blob for each source file and
// pads between them, so it is walked: read a header, skip the size that it states, skip the zeros.
// There, anything that is not a blob is damage. Among ordinary data it is the other way round: a
// magic of four bytes turns up by chance, so a match counts only if a whole header parses behind
// it.

#include "formats/gpu/blob_finder.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "formats/gpu/fatbin.h"
#include "formats/gpu/intel_image.h"
#include "formats/gpu/magic_search.h"
#include "formats/gpu/offload_bundle.h"

namespace willrun {
namespace {

constexpr size_t kMostBlobs = 200'000;  // cuFFT has 24,000

/// More zeros than alignment explains are code that was wiped.
uint64_t most_padding_after(const Blob& blob) {
  const bool is_fatbin = !blob.images.empty() && blob.images.front().vendor == Vendor::Nvidia;
  return is_fatbin ? 255 : 4096;
}

Extent between(uint64_t start, uint64_t end) { return {start, end - start}; }

}  // namespace

void BlobFinder::scan_ahead() {
  scan({0, source_->size()}, MagicSet::All, [&](uint64_t offset, Located found) {
    if (cache_.size() == kMostBlobs)
      throw Error(formatted("it holds more than the limit of {} kernel groups", kMostBlobs));
    cache_.emplace_hint(cache_.end(), offset, std::move(found));
    return true;
  });
  scanned_ = true;
}

void BlobFinder::walk(Extent section, Padding padding, const Visitor& visit) {
  const uint64_t end = section.end();
  uint64_t at = cache_.contains(section.offset) ? section.offset : skip_zeros(section.offset, end);
  const auto check_zeros = [&](uint64_t from, uint64_t most) {
    if (padding == Padding::Alignment && std::min(at, end) - from > most)
      throw FormatError("corrupt: zeros where GPU code should be", from);
  };
  if (at >= end) throw FormatError("corrupt: zeros where GPU code should be", section.offset);
  check_zeros(section.offset, 0);
  while (at < end) {
    const auto cached = cache_.find(at);
    const bool usable = cached != cache_.end() && cached->second.blob.size.value_or(0) <= end - at;
    const std::optional<Located> found = usable ? cached->second : read_at(between(at, end));
    if (!found) throw FormatError("bytes that are not GPU code in any known format", at);
    visit(found->blob);
    const uint64_t start =
        std::exchange(at, found->blob.size ? found->next : next_blob_after(at, end));
    if (found->blob.size)
      check_zeros(std::min(start + *found->blob.size, end), most_padding_after(found->blob));
  }
}

void BlobFinder::search(Extent section, const Visitor& visit) {
  if (!scanned_) {
    scan(section, MagicSet::Fatbins, [&](uint64_t /*offset*/, const Located& found) {
      visit(found.blob);
      return true;
    });
    return;
  }
  const auto last = cache_.lower_bound(section.end());
  for (auto entry = cache_.lower_bound(section.offset); entry != last; ++entry) {
    const auto& [offset, found] = *entry;
    if (found.may_be_data && found.blob.size.value_or(0) <= section.end() - offset)
      visit(found.blob);
  }
}

std::optional<BlobFinder::Located> BlobFinder::read_at(Extent room) {
  constexpr size_t kMarkSize = kCudaRuntimeMark.size() + kCudaRuntimeMarkEnd.size();
  const Bytes front = source_->peek(room.offset, std::max(kBundleMagic.size(), kMarkSize));
  Located found{.may_be_data = true};
  if (front.starts_with(kFatbinMagic)) {
    found.blob = read_fatbin(*source_, room, fatbins_read_++ < most_opened_);
  } else if (front.starts_with(kBundleMagic)) {
    found.blob = read_bundle(*source_, room, *catalog_);
  } else if (front.starts_with(kCompressedBundleMagic)) {
    found.blob = read_compressed_bundle(*source_, room);
  } else if (front.starts_with(kCudaRuntimeMark) &&
             front.text().substr(kCudaRuntimeMark.size()) == kCudaRuntimeMarkEnd) {
    found.blob = {.size = kMarkSize, .cuda_runtime = true};
  } else if (front.starts_with(kOffloadBinaryMagic)) {
    found = {.blob = read_offload_binary(*source_, room)};
  } else if (auto image = read_intel_image(*source_, room, *catalog_)) {
    found = {.blob = std::move(*image)};
  } else {
    return std::nullopt;
  }
  found.next = found.blob.size ? skip_zeros(room.offset + *found.blob.size, room.end())
                               : room.offset + kMagicSize;
  // Every walk goes on from there.
  if (found.next <= room.offset) throw FormatError("corrupt: GPU code of no length", room.offset);
  return found;
}

void BlobFinder::scan(Extent extent, MagicSet magics, const OnFound& on_found) {
  const uint64_t end = extent.end();
  for (uint64_t at = extent.offset; at + kMagicSize <= end;) {
    const std::string_view bytes = source_->chunk(between(at, end), kMagicSize);
    if (bytes.size() < kMagicSize) return;
    const size_t hit = find_magic(bytes, magics);
    if (hit == std::string_view::npos) {
      at += bytes.size() - kMagicSize + 1;
      continue;
    }
    const uint64_t offset = at + hit;
    at = offset + 1;
    std::optional<Located> found;
    try {
      found = read_at(between(offset, end));
    } catch (const Error&) {
      continue;  // a chance match; a source that has itself failed throws again on the next read
    }
    if (!found) continue;
    at = found->next;
    if (!on_found(offset, std::move(*found))) return;
  }
}

uint64_t BlobFinder::skip_zeros(uint64_t offset, uint64_t limit) {
  // Most padding is a few bytes, so start with a short read.
  constexpr size_t kPage = 4096;
  for (size_t useful = 1; offset < limit; useful = kPage) {
    const std::string_view bytes = source_->fetch(offset, 1, useful).substr(0, limit - offset);
    const size_t zeros = std::min(bytes.find_first_not_of('\0'), bytes.size());
    offset += zeros;
    if (zeros < bytes.size() || bytes.empty()) break;
  }
  return offset;
}

uint64_t BlobFinder::next_blob_after(uint64_t offset, uint64_t limit) {
  if (scanned_) {
    const auto next = cache_.upper_bound(offset);
    return next == cache_.end() ? limit : next->first;
  }
  uint64_t next = limit;
  scan(between(offset + 1, limit), MagicSet::All, [&](uint64_t at, Located found) {
    cache_.clear();
    cache_.emplace(at, std::move(found));  // so that it is not read twice
    next = at;
    return false;
  });
  return next;
}

}  // namespace willrun
