#include "fs/memory_tree.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"

namespace willrun {
namespace {

class BytesInMemory final : public FileContent {
 public:
  explicit BytesInMemory(std::string bytes)
      : bytes_(std::make_shared<const std::string>(std::move(bytes))) {}
  [[nodiscard]] std::unique_ptr<Source> open(OnRead /*on_read*/) const override {
    return std::make_unique<MemorySource>(bytes_);
  }

 private:
  std::shared_ptr<const std::string> bytes_;
};

/// Its identity is like no other, in any tree or on a disk.
FileStatus new_status(EntryType type, uint64_t size = 0) {
  constexpr uint64_t kNoDevice = ~uint64_t{0};
  static std::atomic<uint64_t> last = 0;
  return {type, size, {kNoDevice, ++last}};
}

std::string with_slash(const std::string& folder) { return folder == "/" ? folder : folder + "/"; }

/// The first text that sorts after every path inside a folder, which is given with its last slash.
std::string past_folder(std::string folder) {
  ++folder.back();
  return folder;
}

}  // namespace

MemoryTree::MemoryTree() { nodes_["/"] = {.status = new_status(EntryType::Folder)}; }

void MemoryTree::add_file(std::string_view path, std::string content, bool is_executable) {
  const uint64_t size = content.size();
  add_file(path, size, std::make_shared<const BytesInMemory>(std::move(content)), is_executable);
}

void MemoryTree::add_file(std::string_view path, uint64_t size,
                          std::shared_ptr<const FileContent> content, bool is_executable) {
  add(path, {.status = new_status(EntryType::File, size),
             .content = std::move(content),
             .is_executable = is_executable});
}

void MemoryTree::add_folder(std::string_view path) {
  add(path, {.status = new_status(EntryType::Folder)});
}

void MemoryTree::add_link(std::string_view path, std::string target) {
  add(path, {.status = new_status(EntryType::Other), .link = std::move(target)});
}

void MemoryTree::add_hard_link(std::string_view path, std::string_view existing) {
  std::optional<Node> node = node_at(key_of(existing));
  if (node && !node->is_folder()) add(path, std::move(*node));
}

void MemoryTree::add(std::string_view path, Node node) {
  const std::string key = key_of(path);
  if (key.empty()) return;
  if (std::cmp_greater(std::ranges::count(key, '/'), kDeepest))
    throw LimitError(formatted("a path passes the limit of {} nested folders", kDeepest));
  for (std::string folder = parent_path(key);; folder = parent_path(folder)) {
    const auto known = nodes_.find(folder);
    if (known != nodes_.end() && known->second.is_folder()) break;
    put(folder, {.status = new_status(EntryType::Folder), .is_implied = true});
  }
  if (!node.is_folder()) erase_below(key);
  put(key, std::move(node));
}

void MemoryTree::remove(std::string_view path) {
  const std::string key = key_of(path);
  if (nodes_.erase(key) > 0) erase_below(key);
}

void MemoryTree::empty_folder(std::string_view path) { erase_below(resolve(path).path); }

std::optional<Node> MemoryTree::node_at(const std::string& real) const {
  const auto found = nodes_.find(real);
  return found == nodes_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<FolderEntry> MemoryTree::entries_at(const std::string& real) const {
  const std::string prefix = with_slash(real);
  std::vector<FolderEntry> entries;
  for (auto at = nodes_.upper_bound(prefix); at != nodes_.end() && at->first.starts_with(prefix);) {
    const size_t slash = at->first.find('/', prefix.size());
    if (slash == std::string::npos) {
      entries.push_back({at->first.substr(prefix.size()), !at->second.link.empty()});
      ++at;
    } else {
      at = nodes_.lower_bound(past_folder(at->first.substr(0, slash + 1)));
    }
  }
  return entries;
}

std::string MemoryTree::key_of(std::string_view path) const {
  while (consume_suffix(path, "/") || consume_suffix(path, "/.")) continue;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (name.empty() || name == "." || name == "..") return {};
  path.remove_suffix(name.size());
  consume_suffix(path, "/");
  std::string folder = std::string(path.starts_with('/') ? "" : "/").append(path);
  // Most entries of an archive lie in a folder that an earlier one has made.
  const auto known = nodes_.find(folder);
  if (known == nodes_.end() || !known->second.is_folder()) folder = resolve(folder).path;
  return with_slash(folder).append(name);
}

void MemoryTree::put(const std::string& key, Node node) {
  key_bytes_ += key.size() + node.link.size() + sizeof(Node);
  if (key_bytes_ > ReadBudget::kMostNameBytes) {
    throw LimitError(formatted("its list of files passes the limit of {} MiB",
                               ReadBudget::kMostNameBytes >> 20U));
  }
  nodes_.insert_or_assign(key, std::move(node));
}

void MemoryTree::erase_below(const std::string& key) {
  const std::string prefix = with_slash(key);
  nodes_.erase(nodes_.upper_bound(prefix), nodes_.lower_bound(past_folder(prefix)));
}

}  // namespace willrun
