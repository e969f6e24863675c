#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fs/node_tree.h"

namespace willrun {

/// A tree whose names are in memory; the bytes of its files may lie anywhere. It is filled as an
/// archive is unpacked: missing folders are made, a later entry replaces an earlier one, and two
/// folders merge. Threads may share it once it is filled.
class MemoryTree final : public NodeTree {
 public:
  static constexpr size_t kDeepest = 256;

  MemoryTree();

  // Each throws LimitError for a path that is too deep, or once all paths are too long together.

  void add_file(std::string_view path, std::string content, bool is_executable = false);
  void add_file(std::string_view path, uint64_t size, std::shared_ptr<const FileContent> content,
                bool is_executable = false);
  void add_folder(std::string_view path);
  void add_link(std::string_view path, std::string target);
  /// Does nothing where `existing` is missing or a folder, as unpacking would fail there.
  void add_hard_link(std::string_view path, std::string_view existing);
  /// A node of another tree, which keeps its identity.
  void add(std::string_view path, Node node);

  /// With all that is below it. A link is removed, and not what it leads to.
  void remove(std::string_view path);
  void empty_folder(std::string_view path);

  [[nodiscard]] std::optional<Node> node_at(const std::string& real) const override;
  [[nodiscard]] std::vector<FolderEntry> entries_at(const std::string& real) const override;

 private:
  /// The key of the entry itself, with only its folder resolved. Empty for the root, and for a
  /// path that ends in "..".
  [[nodiscard]] std::string key_of(std::string_view path) const;
  void put(const std::string& key, Node node);
  void erase_below(const std::string& key);

  std::map<std::string, Node> nodes_;  // by real path
  uint64_t key_bytes_ = 0;
};

}  // namespace willrun
