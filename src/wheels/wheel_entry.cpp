// A lock has hundreds of wheels and 100,000 files, and a check asks about few of them. So the index
// holds only the outline and the table of blocks, and a list of members is searched as it lies:
//
//   the count 4, then a row for each member, then all the names
//   a row: where its name starts 4, its length 2, size 8, CRC-32 4, kind 1, is_executable 1, an
//   item

#include "wheels/wheel_entry.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.h"
#include "cache/stand_ins.h"

namespace willrun {
namespace {

constexpr size_t kMemberRowSize = 20 + BlockItem::kCodedSize;

template <typename Outline>
auto items_of(Outline& it) {
  return std::array{&it.metadata, &it.wheel, &it.record, &it.site_files, &it.other_files};
}

CacheEntry entry_of(const WheelOutline& outline, BlockWriter blocks) {
  CacheEntry entry;
  put_integer(entry.index, static_cast<uint8_t>(outline.part), 1);
  put_text(entry.index, outline.info_folder);
  put_integer(entry.index, outline.tops.size(), 4);
  for (const std::string& top : outline.tops) put_text(entry.index, top);
  for (const BlockItem* item : items_of(outline)) item->encode(entry.index);
  entry.body = std::move(blocks).finish(entry.index);
  return entry;
}

std::string_view cache_kind(WheelPart part) {
  constexpr std::array<std::string_view, 3> kKinds = {"records", "sources", "wheel"};
  return kKinds.at(static_cast<size_t>(part));
}

/// Most entries are small, and a process may have only so many files open.
std::shared_ptr<Spool> in_memory_if_small(std::shared_ptr<Spool> body) {
  constexpr uint64_t kSmallEntry = 32U << 10U;
  const uint64_t size = body->size();
  if (size > kSmallEntry) return body;
  std::string bytes(size, '\0');
  body->read(0, bytes);
  MemorySource source(std::move(bytes));
  auto copy = std::make_shared<Spool>(size);
  copy->add(source, {0, size});
  return copy;
}

std::shared_ptr<const WheelFacts> find_part(const FactsCache& cache, const std::string& key,
                                            WheelPart part, bool verifies_all) {
  std::shared_ptr<const WheelFacts> facts;
  const bool is_found = cache.find(key, cache_kind(part), [&](CacheEntry entry) {
    entry.body = in_memory_if_small(std::move(entry.body));
    facts = std::make_shared<const WheelFacts>(std::move(entry));
    return part_of(*facts) == part && (!verifies_all || facts->blocks().is_intact());
  });
  return is_found ? facts : nullptr;
}

}  // namespace

MemberList::MemberList(std::string_view coded) : bytes_(coded) {
  if (coded.empty()) return;
  size_ = bytes_.u32(0);
  static_cast<void>(bytes_.slice(4, uint64_t{size_} * kMemberRowSize));
}

std::string MemberList::encode(const std::vector<KeptMember>& sorted) {
  std::string rows;
  std::string names;
  if (sorted.empty()) return rows;
  put_integer(rows, sorted.size(), 4);
  for (const KeptMember& member : sorted) {
    put_integer(rows, names.size(), 4);
    put_integer(rows, member.name.size(), 2);
    put_integer(rows, member.size, 8);
    put_integer(rows, member.crc32, 4);
    put_integer(rows, static_cast<uint8_t>(member.kind), 1);
    put_integer(rows, member.is_executable ? 1 : 0, 1);
    member.item.encode(rows);
    names += member.name;
  }
  return rows + names;
}

std::string_view MemberList::name(size_t index) const {
  const uint64_t row = 4 + (index * kMemberRowSize);
  return bytes_.slice(4 + (size_ * kMemberRowSize) + bytes_.u32(row), bytes_.u16(row + 4)).text();
}

KeptMember MemberList::at(size_t index) const {
  FieldReader row(bytes_.slice(4 + (index * kMemberRowSize) + 6, kMemberRowSize - 6).text());
  return {name(index),
          row.integer(8),
          static_cast<uint32_t>(row.integer(4)),
          static_cast<MemberKind>(row.integer(1)),
          row.integer(1) != 0,
          BlockItem::decode(row)};
}

size_t MemberList::lower_bound(std::string_view name) const {
  size_t low = 0;
  for (size_t high = size_; low < high;) {
    const size_t middle = low + ((high - low) / 2);
    if (this->name(middle) < name) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

WheelFacts::WheelFacts(const WheelOutline& outline, BlockWriter blocks)
    : WheelFacts(entry_of(outline, std::move(blocks))) {}

WheelFacts::WheelFacts(CacheEntry entry) : entry_(std::move(entry)) {
  FieldReader fields(entry_.index);
  const auto name = [&] {
    const std::string_view text = fields.text();
    if (text.empty() || text == "." || text == ".." || text.find('/') != std::string_view::npos)
      throw Error("its index is damaged");
    return text;
  };
  outline_.part = static_cast<WheelPart>(fields.integer(1));
  outline_.info_folder = name();
  for (uint64_t left = fields.integer(4); left > 0; --left) outline_.tops.emplace_back(name());
  for (BlockItem* item : items_of(outline_)) *item = BlockItem::decode(fields);
  blocks_ = std::make_shared<const BlockReader>(fields, entry_.body, entry_.path);
}

std::optional<std::string> WheelFacts::text_of(const KeptMember& member) const {
  if (member.size == 0) return "";
  if (member.item.size == 0 || member.kind == MemberKind::Binary) return std::nullopt;
  const BlockItem text =
      member.kind == MemberKind::Source ? text_of_source(blocks_->view(member.item)) : member.item;
  return text.size == 0 ? std::nullopt : std::optional(blocks_->copy(text));
}

std::shared_ptr<const FileSummary> WheelFacts::summary_of(const KeptMember& member) const try {
  if (member.item.size == 0) return nullptr;
  if (member.kind == MemberKind::Source) return decode_source(member.item, blocks_);
  if (member.kind != MemberKind::Binary) return nullptr;
  const std::scoped_lock lock(mutex_);
  auto& summary = binaries_[{member.item.block, member.item.offset}];
  if (!summary) summary = decode_binary(blocks_->view(member.item), blocks_);
  return summary;
} catch (const Error&) {
  throw Error("what the cache holds of a wheel is damaged: " + entry_.path);
}

std::string record_line(std::string_view path, const KeptMember& member) {
  const std::string rest =
      member.kind == MemberKind::Binary
          ? formatted(",crc32={:08x}-{},{}\n", member.crc32, member.size, member.size)
          : ",,\n";
  if (path.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(path) + rest;
  std::string quoted;
  for (const char c : path) quoted.append(c == '"' ? 2 : 1, c);
  return formatted("\"{}\"{}", quoted, rest);
}

WheelPart part_of(const WheelFacts& facts) { return facts.outline().part; }

std::shared_ptr<const WheelFacts> find_wheel_facts(const FactsCache& cache, const std::string& key,
                                                   bool verifies_all) {
  for (const WheelPart part : {WheelPart::Whole, WheelPart::Sources, WheelPart::Records}) {
    if (auto facts = find_part(cache, key, part, verifies_all)) return facts;
  }
  return nullptr;
}

std::shared_ptr<const WheelFacts> save_wheel_facts(const FactsCache& cache, const std::string& key,
                                                   std::shared_ptr<const WheelFacts> facts) {
  const WheelPart part = part_of(*facts);
  cache.add(key, cache_kind(part), facts->entry().index, *facts->entry().body);
  // If it could not be written, what is found may be the damaged entry that it was to replace.
  auto saved = find_part(cache, key, part, true);
  return saved && saved->entry().index == facts->entry().index ? std::move(saved)
                                                               : std::move(facts);
}

}  // namespace willrun
