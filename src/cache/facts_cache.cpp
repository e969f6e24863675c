// One file for each layer or wheel, named after its hash and its reader. It holds a body, then an
// index, then a footer of text: the index's size and its CRC-32. Nothing in it depends on where it
// lies, on its time or on its mode, so a folder may be copied anywhere. A file is written under
// another name and then renamed, and one that is open stays readable when another process removes
// it, so no lock is needed.

#include "cache/facts_cache.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "cache/reader_version.h"
#include "host/files.h"
#include "host/kept_files.h"
#include "host/process.h"
#include "io/inflate.h"
#include "io/sha256.h"
#include "loader/symbol_table.h"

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
  std::string known = formatted("{} {}", reader_version(), SymbolTable::hash_sample());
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

std::optional<CacheEntry> load_entry(std::string path) {
  if (!host::exists(path)) return std::nullopt;
  const auto file = std::make_shared<host::File>(path);
  if (file->size() < kFooterSize) return std::nullopt;
  CacheEntry entry{.path = std::move(path), .body = std::make_shared<Spool>(file)};
  std::string footer(kFooterSize, '\0');
  const uint64_t end = file->size() - kFooterSize;
  entry.body->read(end, footer);
  const auto size = parse_number(footer.substr(0, 16), 16);
  if (!size || *size > std::min(end, ReadBudget::kMostNameBytes)) return std::nullopt;
  entry.index.resize(*size);
  entry.body->read(end - *size, entry.index);
  if (update_crc32(0, entry.index) != parse_number(footer.substr(16), 16)) return std::nullopt;
  return entry;
}

bool offer_entry(const std::string& path, const std::function<bool(CacheEntry)>& take) try {
  std::optional<CacheEntry> entry = load_entry(path);
  return entry && take(std::move(*entry));
} catch (const Error&) {
  return false;
}

}  // namespace

FactsCache::FactsCache(const Variables& variables, const Catalog& catalog)
    : folder_(value_in(variables, "WILLRUN_CACHE_DIR")),
      is_private_(folder_.empty()),
      reader_(reader_of(catalog)),
      limit_(limit_in(variables)) {
  if (const std::string home = host::cache_home(variables); is_private_ && !home.empty())
    folder_ = join_path(home, "willrun/facts");
  const std::string others = value_in(variables, "WILLRUN_SHARED_CACHE");
  for (const std::string_view other : split(others, host::kIsWindows ? ";" : ":"))
    others_.emplace_back(other);
}

std::string FactsCache::name_of(std::string_view key, std::string_view kind) const {
  constexpr size_t kDigits = 64;
  if (key.size() != kDigits || key.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    return {};
  return formatted("{}-{}{}{}{}", key, kind, kind.empty() ? "" : "-", reader_, kFactsSuffix);
}

bool FactsCache::find(std::string_view key, std::string_view kind,
                      const std::function<bool(CacheEntry)>& take) const {
  const std::string name = name_of(key, kind);
  if (name.empty()) return false;
  if (const std::string own = join_path(folder_, name);
      !folder_.empty() && limit_ > 0 && offer_entry(own, take)) {
    host::mark_used(own);
    return true;
  }
  return std::ranges::any_of(
      others_, [&](const std::string& other) { return offer_entry(join_path(other, name), take); });
}

void FactsCache::add(std::string_view key, std::string_view kind, std::string_view index,
                     const Spool& body) const {
  constexpr uint64_t kBlockSize = 1U << 20U;
  const std::string name = name_of(key, kind);
  const uint64_t size = body.size();
  if (name.empty() || folder_.empty() || limit_ == 0 || size + index.size() > limit_) return;
  std::string rest = formatted("{}{:016x}{:08x}", index, index.size(), update_crc32(0, index));
  std::string block;
  uint64_t done = 0;
  const auto next = [&]() -> std::string_view {
    if (done == size) return block = std::exchange(rest, {});
    block.resize(std::min(kBlockSize, size - done));
    body.read(std::exchange(done, done + block.size()), block);
    return block;
  };
  host::keep_file(join_path(folder_, name), next,
                  is_private_ ? host::KeptFor::User : host::KeptFor::Team);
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
