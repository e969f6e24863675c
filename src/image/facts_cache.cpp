// One file for each layer, named after its digest and its reader. It holds the spool, then the
// index, then a footer of text: the index's size and its CRC-32. A file is written under another
// name and then renamed, and one that is open stays readable when another process removes it, so no
// lock is needed.

#include "image/facts_cache.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/kept_files.h"
#include "image/manifest.h"
#include "image/reader_version.h"
#include "io/inflate.h"
#include "io/sha256.h"

namespace willrun {
namespace {

constexpr std::string_view kFactsSuffix = ".facts";
constexpr size_t kFooterSize = 24;

uint64_t limit_in(const Variables& variables) {
  constexpr uint64_t kUsualMebibytes = 4096;
  constexpr uint64_t kMostMebibytes = uint64_t{1} << 40U;
  const std::string text = value_in(variables, "WILLRUN_CACHE_MB");
  const auto mebibytes = text.empty() ? kUsualMebibytes : parse_number(trim(text));
  if (!mebibytes)
    throw Error(formatted("WILLRUN_CACHE_MB is \"{}\", and must be a whole number of MiB", text));
  return std::min(*mebibytes, kMostMebibytes) << 20U;
}

/// An overlay may change which libraries and targets the reader knows.
std::string reader_of(const Catalog& catalog) {
  constexpr size_t kLength = 16;
  std::string known(reader_version());
  for (const GpuLibrary& row : catalog.libraries) {
    known += formatted(" {} {} {} {}", row.pattern, row.vendor ? vendor_id(*row.vendor) : "",
                       static_cast<int>(row.role), row.by_device);
  }
  for (const AmdTarget& row : catalog.amd_targets)
    known += formatted(" {} {}", row.arch, row.elf_id);
  for (const IntelTarget& row : catalog.intel_targets) known += " " + row.arch;
  for (const CpuModel& row : catalog.cpus) known += " " + row.name;
  return sha256_of(known).substr(0, kLength);
}

/// With the drafts that writers have left. Anything else in the folder is not willrun's to remove.
std::vector<host::KeptFile> own_files(const std::string& folder) {
  std::vector<host::KeptFile> files;
  if (!folder.empty()) files = host::list_kept_files(folder);
  std::erase_if(files, [](const host::KeptFile& each) {
    return !each.name.ends_with(kFactsSuffix) && !each.name.starts_with(".willrun-");
  });
  return files;
}

}  // namespace

FactsCache::FactsCache(const Variables& variables, const Catalog& catalog)
    : folder_(host::cache_home(variables)),
      reader_(reader_of(catalog)),
      limit_(limit_in(variables)) {
  if (!folder_.empty()) folder_ = join_path(folder_, "willrun/facts");
}

std::string FactsCache::path_of(const std::string& digest) const {
  if (folder_.empty() || limit_ == 0 || !is_digest(digest)) return {};
  return formatted("{}/{}-{}{}", folder_, digest.substr(digest.find(':') + 1), reader_,
                   kFactsSuffix);
}

std::shared_ptr<const LayerFacts> FactsCache::find(const std::string& digest) const try {
  auto facts = std::make_shared<LayerFacts>();
  facts->saved_as = path_of(digest);
  if (facts->saved_as.empty()) return nullptr;
  const auto file = std::make_shared<host::File>(facts->saved_as);
  if (file->size() < kFooterSize) return nullptr;
  facts->kept = std::make_shared<Spool>(file);
  std::string footer(kFooterSize, '\0');
  const uint64_t end = file->size() - kFooterSize;
  facts->kept->read(end, footer);
  const auto size = parse_number(footer.substr(0, 16), 16);
  if (!size || *size > std::min(end, ReadBudget::kMostNameBytes)) return nullptr;
  facts->index.resize(*size);
  facts->kept->read(end - *size, facts->index);
  if (update_crc32(0, facts->index) != parse_number(footer.substr(16), 16)) return nullptr;
  host::mark_used(facts->saved_as);
  facts->digest = digest;
  return facts;
} catch (const Error&) {
  return nullptr;
}

void FactsCache::add(const LayerFacts& facts) const {
  constexpr uint64_t kBlockSize = 1U << 20U;
  const std::string path = path_of(facts.digest);
  const uint64_t size = facts.kept->size();
  if (path.empty() || size + facts.index.size() > limit_) return;
  std::string rest =
      formatted("{}{:016x}{:08x}", facts.index, facts.index.size(), update_crc32(0, facts.index));
  std::string block;
  uint64_t done = 0;
  host::keep_file(path, [&]() -> std::string_view {
    if (done == size) return block = std::exchange(rest, {});
    block.resize(std::min(kBlockSize, size - done));
    facts.kept->read(std::exchange(done, done + block.size()), block);
    return block;
  });
}

void FactsCache::trim() const {
  constexpr std::chrono::hours kLongestWriting(1);
  if (limit_ == 0) return;
  std::vector<host::KeptFile> files = own_files(folder_);
  std::ranges::sort(files, {}, &host::KeptFile::age);
  uint64_t total = 0;
  for (const host::KeptFile& file : files) {
    const bool is_draft = !file.name.ends_with(kFactsSuffix);
    if (!is_draft) total += file.size;
    if (is_draft ? file.age > kLongestWriting : total > limit_)
      host::remove_file(join_path(folder_, file.name));
  }
}

CacheReport FactsCache::describe() const {
  CacheReport report{.folder = folder_, .limit = limit_};
  for (const host::KeptFile& file : own_files(folder_)) {
    if (file.name.ends_with(kFactsSuffix)) ++report.entries;
    report.size += file.size;
  }
  return report;
}

void FactsCache::clear() const {
  for (const host::KeptFile& file : own_files(folder_))
    host::remove_file(join_path(folder_, file.name));
}

}  // namespace willrun
