// An inode is named by a reference: the offset of its metadata block in the inode table, shifted
// left by 16 bits, plus its offset in that block. It starts with 16 bytes, of which the first four
// are its type and mode. Types 1 to 7 are a folder, a file, a link and the special files, and 8 to
// 14 are the same with wider fields.
//
// A folder's inode points at its listing in the folder table. That is runs of up to 256 entries,
// each run under a header that gives the block of all their inodes.
//
// Every listing is read at the start, into one vector. It takes a moment even for a whole system,
// and proves that the folders form a tree of bounded size, so that no later walk can go round a
// loop. Other inodes are read when they are asked for.

#include "fs/squashfs.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <span>

#include "base/format.h"
#include "base/text.h"
#include "fs/memory_tree.h"
#include "fs/squashfs_volume.h"

namespace willrun {
namespace {

enum class InodeKind : uint8_t { Folder = 1, File = 2, Link = 3, Special = 4 };

struct SquashfsInode {
  InodeKind kind = InodeKind::Special;
  bool is_executable = false;
  uint64_t size = 0;    // of the file, the listing or the link's text
  SquashfsCursor rest;  // the file's block words, the listing or the link's text
  uint64_t data = 0;    // the offset of a file's first block
  uint32_t fragment = 0;
  uint32_t offset_in_fragment = 0;
};

InodeKind kind_of_inode(uint16_t type) {
  constexpr int kKinds = 7;
  if (type == 0 || type > 2 * kKinds) throw Error("corrupt squashfs: an inode has no known type");
  return std::min(static_cast<InodeKind>(((type - 1) % kKinds) + 1), InodeKind::Special);
}

SquashfsInode read_inode(const SquashfsVolume& volume, uint64_t reference) {
  constexpr unsigned kExecuteBits = 0111;
  constexpr uint64_t kDots = 3;  // a listing's size counts "." and "..", which it does not hold
  const SquashfsSuperblock& superblock = volume.superblock();
  SquashfsCursor at{superblock.inode_table + (reference >> 16U), reference & 0xFFFFU};
  std::string record;
  const auto next = [&](size_t size) { return Bytes(record = volume.read_metadata(at, size)); };

  const Bytes header = next(16);
  SquashfsInode inode{.kind = kind_of_inode(header.u16(0)),
                      .is_executable = (header.u16(2) & kExecuteBits) != 0};
  const bool is_wide = header.u16(0) > 7;
  if (inode.kind == InodeKind::Folder) {
    const Bytes fields = next(is_wide ? 24 : 16);
    inode.size = std::max<uint64_t>(is_wide ? fields.u32(4) : fields.u16(8), kDots) - kDots;
    inode.rest = {superblock.folder_table + fields.u32(is_wide ? 8 : 0),
                  fields.u16(is_wide ? 18 : 10)};
    return inode;
  }
  if (inode.kind == InodeKind::File) {
    const Bytes fields = next(is_wide ? 40 : 16);
    inode.data = fields.integer(0, is_wide ? 8 : 4);
    inode.size = is_wide ? fields.u64(8) : fields.u32(12);
    inode.fragment = fields.u32(is_wide ? 28 : 4);
    inode.offset_in_fragment = fields.u32(is_wide ? 32 : 8);
  } else if (inode.kind == InodeKind::Link) {
    inode.size = next(8).u32(4);
  }
  inode.rest = at;
  return inode;
}

class SquashfsSource final : public Source {
 public:
  SquashfsSource(std::shared_ptr<const SquashfsVolume> volume, const SquashfsInode& inode)
      : Source(volume->budget()), volume_(std::move(volume)), inode_(inode), words_(inode.rest) {}

  uint64_t size() override { return inode_.size; }

  std::string_view fetch(uint64_t offset, size_t least, size_t /*useful*/) override {
    if (offset >= inode_.size) return {};
    least = std::min<uint64_t>(least, inode_.size - offset);
    uint64_t index = offset / block_size();
    const std::string_view first = block(index).substr(offset % block_size());
    if (first.size() >= least) return first;
    joined_ = first;
    while (joined_.size() < least) joined_ += block(++index).substr(0, least - joined_.size());
    return joined_;
  }

  [[nodiscard]] std::unique_ptr<Source> clone() const override {
    return std::make_unique<SquashfsSource>(volume_, inode_);
  }

 private:
  struct Place {
    uint64_t offset = 0;
    uint32_t word = 0;  // 0 for a hole
  };

  [[nodiscard]] uint64_t block_size() const { return volume_->superblock().block_size; }

  /// The words are read only as far as is needed, since a sparse file may be of any size.
  Place place_of(uint64_t index) {
    constexpr uint64_t kMostBlocks = 1U << 20U;
    if (index >= kMostBlocks)
      throw UnsupportedError(formatted("it passes the limit of {} squashfs blocks", kMostBlocks));
    if (index < places_.size()) return places_[index];
    SquashfsCursor after = words_;
    const std::string words = volume_->read_metadata(after, (index + 1 - places_.size()) * 4);
    words_ = after;
    for (size_t at = 0; at < words.size(); at += 4) {
      const Place last = places_.empty() ? Place{inode_.data, 0} : places_.back();
      places_.push_back(
          {last.offset + SquashfsVolume::stored_size(last.word), Bytes(words).u32(at)});
    }
    return places_[index];
  }

  std::string_view block(uint64_t index) {
    constexpr uint32_t kNoFragment = 0xFFFFFFFF;
    if (held_ && index == held_index_) return held_part_;
    const size_t length = std::min(block_size(), inode_.size - (index * block_size()));
    SquashfsVolume::SharedBlock found;
    size_t start = 0;
    if (length < block_size() && inode_.fragment != kNoFragment) {
      found = volume_->fragment(inode_.fragment);
      start = inode_.offset_in_fragment;
    } else if (const Place place = place_of(index); place.word != 0) {
      found = volume_->data_block(place.offset, place.word);
    } else {
      budget()->spend(length);
      found = std::make_shared<const SquashfsVolume::Block>(
          SquashfsVolume::Block{std::string(length, '\0')});
    }
    if (!fits(start, length, found->bytes.size()))
      throw Error("corrupt squashfs: a block is shorter than its file says");
    held_ = std::move(found);
    held_index_ = index;
    held_part_ = std::string_view(held_->bytes).substr(start, length);
    return held_part_;
  }

  std::shared_ptr<const SquashfsVolume> volume_;
  SquashfsInode inode_;
  SquashfsCursor words_;  // those that `places_` lacks
  std::vector<Place> places_;
  SquashfsVolume::SharedBlock held_;
  uint64_t held_index_ = 0;
  std::string_view held_part_;
  std::string joined_;  // a read that crosses blocks
};

class SquashfsFile final : public FileContent {
 public:
  SquashfsFile(std::shared_ptr<const SquashfsVolume> volume, const SquashfsInode& inode)
      : volume_(std::move(volume)), inode_(inode) {}

  [[nodiscard]] std::unique_ptr<Source> open(OnRead /*on_read*/) const override {
    return std::make_unique<SquashfsSource>(volume_, inode_);
  }

 private:
  std::shared_ptr<const SquashfsVolume> volume_;
  SquashfsInode inode_;
};

/// A device that no disk has, nor any other tree.
uint64_t new_squashfs_device() {
  static std::atomic<uint64_t> last = ~uint64_t{0};
  return --last;
}

class SquashfsTree final : public NodeTree {
 public:
  SquashfsTree(const Source& file, uint64_t offset)
      : volume_(std::make_shared<const SquashfsVolume>(file, offset)) {
    entries_.push_back({.inode = volume_->superblock().root_inode, .kind = InodeKind::Folder});
    std::set<uint64_t> folders;
    add_below(0, 0, 0, folders);
  }

  [[nodiscard]] std::optional<Node> node_at(const std::string& real) const override {
    const Entry* entry = find(real);
    if (entry == nullptr) return std::nullopt;
    Node node{.status = {.identity = {device_, entry->inode}}};
    if (entry->kind == InodeKind::Folder) {
      node.status.type = EntryType::Folder;
    } else if (entry->kind == InodeKind::File) {
      const SquashfsInode inode = inode_of(*entry);
      node.status.type = EntryType::File;
      node.status.size = inode.size;
      node.content = std::make_shared<const SquashfsFile>(volume_, inode);
      node.is_executable = inode.is_executable;
    } else if (entry->kind == InodeKind::Link) {
      SquashfsInode inode = inode_of(*entry);
      if (inode.size > ReadBudget::kLongestName)
        throw Error("corrupt squashfs: a link is longer than any path");
      node.link = volume_->read_metadata(inode.rest, inode.size);
    }
    return node;
  }

  [[nodiscard]] std::vector<FolderEntry> entries_at(const std::string& real) const override {
    std::vector<FolderEntry> listed;
    if (const Entry* folder = find(real)) {
      for (const Entry& entry : children_of(*folder))
        listed.push_back({entry.name, entry.kind == InodeKind::Link});
    }
    return listed;
  }

 private:
  struct Entry {
    std::string name;
    uint64_t inode = 0;
    InodeKind kind = InodeKind::Special;
    size_t first_child = 0;  // they lie together, sorted by name
    size_t child_count = 0;
  };

  [[nodiscard]] std::span<const Entry> children_of(const Entry& folder) const {
    return std::span(entries_).subspan(folder.first_child, folder.child_count);
  }

  [[nodiscard]] const Entry* find(std::string_view real) const {
    const Entry* entry = &entries_.front();
    for (const std::string_view name : split(real, "/")) {
      const std::span<const Entry> children = children_of(*entry);
      const auto found = std::ranges::lower_bound(children, name, std::less{}, &Entry::name);
      if (found == children.end() || found->name != name) return nullptr;
      entry = &*found;
    }
    return entry;
  }

  [[nodiscard]] SquashfsInode inode_of(const Entry& entry) const {
    const SquashfsInode inode = read_inode(*volume_, entry.inode);
    if (inode.kind != entry.kind)
      throw Error("corrupt squashfs: an inode is not what its folder says");
    return inode;
  }

  void add_listing(SquashfsInode folder, size_t path_size) {
    constexpr uint32_t kLongestRun = 256;
    std::string record;
    const auto next = [&](size_t size) {
      if (size > folder.size) throw Error("corrupt squashfs: a folder's listing runs on");
      folder.size -= size;
      return Bytes(record = volume_->read_metadata(folder.rest, size));
    };
    const std::string prefix(path_size, '/');  // only its length counts
    while (folder.size > 0) {
      const Bytes header = next(12);
      const uint32_t last = header.u32(0);
      const uint64_t block = header.u32(4);
      if (last >= kLongestRun) throw Error("corrupt squashfs: a folder's listing runs on");
      for (uint32_t i = 0; i <= last; ++i) {
        const Bytes fields = next(8);
        Entry entry{.inode = (block << 16U) | fields.u16(0), .kind = kind_of_inode(fields.u16(4))};
        entry.name = next(fields.u16(6) + 1U).text();
        if (entry.name == "." || entry.name == ".." ||
            entry.name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
          throw Error("corrupt squashfs: a folder holds a name that no file can have");
        }
        volume_->budget()->count_member(prefix + entry.name);
        entries_.push_back(std::move(entry));
      }
    }
  }

  void add_below(size_t index, size_t depth, size_t path_size, std::set<uint64_t>& folders) {
    if (depth > MemoryTree::kDeepest) {
      throw LimitError(formatted("its folders pass the limit of {} levels", MemoryTree::kDeepest));
    }
    if (!folders.insert(entries_[index].inode).second)
      throw Error("corrupt squashfs: a folder lies inside itself, or in two places");
    const size_t first = entries_.size();
    add_listing(inode_of(entries_[index]), path_size);
    const size_t end = entries_.size();
    entries_[index].first_child = first;
    entries_[index].child_count = end - first;
    const std::span<Entry> children = std::span(entries_).subspan(first);
    std::ranges::sort(children, {}, &Entry::name);
    if (std::ranges::adjacent_find(children, {}, &Entry::name) != children.end())
      throw Error("corrupt squashfs: a folder holds one name twice");
    for (size_t child = first; child < end; ++child) {
      if (entries_[child].kind == InodeKind::Folder)
        add_below(child, depth + 1, path_size + entries_[child].name.size() + 1, folders);
    }
  }

  std::shared_ptr<const SquashfsVolume> volume_;
  uint64_t device_ = new_squashfs_device();
  std::vector<Entry> entries_;  // the root comes first
};

}  // namespace

bool is_squashfs(Bytes front) {
  // The magic is plain letters, so the version must be plausible too.
  return front.size() >= 32 && front.starts_with("hsqs") && front.u16(28) <= 4;
}

std::shared_ptr<const NodeTree> squashfs_tree(const Source& file, uint64_t offset) {
  return std::make_shared<const SquashfsTree>(file, offset);
}

}  // namespace willrun
