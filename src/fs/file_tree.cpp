#include "fs/file_tree.h"

#include <algorithm>
#include <deque>
#include <set>
#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "host/process.h"

namespace willrun {

std::optional<std::string> FileTree::read_front(const std::string& path, size_t most) const {
  if (find_status(path).value_or(FileStatus{}).type != EntryType::File) return std::nullopt;
  try {
    const auto source = open(path);
    return std::string(source->peek(0, std::min<uint64_t>(most, source->size())).text());
  } catch (const LimitError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool FileTree::is_folder(const std::string& path) const {
  return find_status(path).value_or(FileStatus{}).type == EntryType::Folder;
}

std::vector<std::string> FileTree::names_in(const std::string& path) const {
  std::vector<std::string> names;
  if (!is_folder(path)) return names;
  try {
    for (FolderEntry& entry : list_folder(path)) names.push_back(std::move(entry.name));
  } catch (const Error&) {
    return {};
  }
  return names;
}

std::string FileTree::path_in_real_folder(const std::string& path) const {
  const size_t name = path.find_last_of(host::kIsWindows ? "/\\" : "/") + 1;
  return join_path(real_path(name == 0 ? "." : path.substr(0, name)), path.substr(name));
}

std::string FileTree::read_text(const std::string& path, size_t most) const {
  std::string bytes = read_front(path, most).value_or("");
  // No byte-order mark starts with ASCII, and so most texts need no copy.
  if (!bytes.empty() && static_cast<uint8_t>(bytes[0]) >= 0x80) return decode_text(bytes);
  return bytes;
}

FolderListing list_files(const FileTree& files, const std::string& root) {
  FolderListing listing;
  std::set seen = {files.status(root).identity};
  std::deque<std::string> paths;
  std::deque<std::string> links;  // followed last, so that a file's own name wins
  const auto add_entries = [&](const std::string& prefix) {
    for (const FolderEntry& entry : files.list_folder(formatted("{}/{}", root, prefix))) {
      (entry.is_link ? links : paths).push_back(prefix + entry.name);
    }
  };

  add_entries("");
  while (!paths.empty() || !links.empty()) {
    const bool is_link = paths.empty();
    std::deque<std::string>& queue = is_link ? links : paths;
    const std::string path = std::move(queue.front());
    queue.pop_front();
    try {
      const FileStatus status = files.status(formatted("{}/{}", root, path));
      if (!seen.insert(status.identity).second) continue;
      if (status.type == EntryType::Folder) add_entries(path + "/");
      if (status.type == EntryType::File) listing.files.push_back({path, status.size});
    } catch (const Error& error) {
      // A link that leads nowhere hides no bytes, unlike a folder that we may not open.
      listing.problems.push_back(
          {path, (is_link ? "a broken link: " : "") + std::string(error.what()), !is_link});
    }
  }
  std::ranges::sort(listing.files, {}, &FolderFile::path);
  return listing;
}

}  // namespace willrun
