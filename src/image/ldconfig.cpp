// ldconfig(8) reads the folders that /etc/ld.so.conf lists, and then the system's own. In each it
// groups the libraries by soname, and makes the soname a link to the one with the highest number in
// its name. The cache lists every folder's link, and the loader takes the first. So running it
// again changes which library loads wherever an image's last step did not run it.

#include "image/ldconfig.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "formats/object/elf.h"
#include "fs/memory_tree.h"
#include "linker/linker.h"

namespace willrun {
namespace {

constexpr const char* kLoaderConfiguration = "/etc/ld.so.conf";

bool is_debian_like(const FileTree& root) { return root.exists("/etc/debian_version"); }

class FolderList {
 public:
  explicit FolderList(const FileTree& root) : root_(&root) {}

  void add(std::string path, const std::string& listed_in) {
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (root_->is_folder(path) && real_folders_.insert(root_->real_path(path)).second)
      folders_.push_back({std::move(path), listed_in});
  }

  void include(std::string_view pattern) {
    count_line();
    for (const std::string& file : expand_pattern(*root_, pattern)) read(file);
  }

  std::vector<ListedFolder> take() && { return std::move(folders_); }

 private:
  static constexpr size_t kMostLines = 1000;
  static constexpr size_t kLargestFile = 1U << 20U;

  void count_line() {
    if (++lines_ > kMostLines) {
      throw LimitError(
          formatted("{} and what it includes pass the limit of {} folders and patterns",
                    kLoaderConfiguration, kMostLines));
    }
  }

  void read(const std::string& file) {
    if (!read_files_.insert(root_->real_path(file)).second) return;
    const std::string text = root_->read_front(file, kLargestFile).value_or("");
    for (const std::string_view whole : split(text, "\n")) {
      std::string_view line = trim(whole.substr(0, whole.find('#')));
      if (consume_prefix(line, "include ") || consume_prefix(line, "include\t")) {
        for (const std::string_view pattern : split(line, " \t"))
          include(join_path(parent_path(file), pattern));
      } else if (!line.empty()) {
        count_line();
        add(join_path("/", trim(line.substr(0, line.find('=')))), file);
      }
    }
  }

  const FileTree* root_;
  std::vector<ListedFolder> folders_;
  std::set<std::string> real_folders_;
  std::set<std::string> read_files_;
  size_t lines_ = 0;
};

/// Empty unless it is a shared library for that CPU. One without a soname goes by its name.
std::optional<std::string> soname_at(const FileTree& root, const std::string& path,
                                     const std::string& cpu) try {
  constexpr uint16_t kSharedObject = 3;
  const auto source = root.open(path);
  if (!source->peek(0, kElfMagic.size()).starts_with(kElfMagic) ||
      read_elf_header(*source).type != kSharedObject)
    return std::nullopt;
  const HostLayout layout = read_elf_layout(*source);
  if ((!cpu.empty() && layout.platform.cpu != cpu) || contains(layout.soname, '/'))
    return std::nullopt;
  return layout.soname.empty() ? std::string(base_name(path)) : layout.soname;
} catch (const Error&) {
  return std::nullopt;
}

/// Runs of digits compare as numbers, and come after any other character.
bool is_lower_release(std::string_view one, std::string_view other) {
  const auto take = [](std::string_view& name) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    const std::string_view part = name.substr(0, std::max<size_t>(digits, 1));
    name.remove_prefix(part.size());
    return std::pair(digits > 0, digits > 0 ? parse_number(part).value_or(0)
                                            : uint64_t{static_cast<uint8_t>(part.front())});
  };
  while (!one.empty() && !other.empty()) {
    const auto left = take(one);
    const auto right = take(other);
    if (left != right) return left < right;
  }
  return !other.empty();
}

/// In the format that linker/glibc.cpp reads.
std::string cache_of(const std::vector<std::pair<std::string, std::string>>& entries) {
  constexpr size_t kHeaderSize = 48;
  constexpr size_t kEntrySize = 24;
  std::string cache = "glibc-ld.so.cache1.1";
  cache.resize(kHeaderSize + (kEntrySize * entries.size()));
  const auto put = [&](size_t at, size_t value) {
    for (size_t i = 0; i < 4; ++i) cache[at + i] = static_cast<char>((value >> (8 * i)) & 0xFFU);
  };
  put(20, entries.size());
  size_t at = kHeaderSize;
  for (const auto& [soname, path] : entries) {
    put(at + 4, cache.size());
    cache.append(soname) += '\0';
    put(at + 8, cache.size());
    cache.append(path) += '\0';
    at += kEntrySize;
  }
  return cache;
}

/// A tree with a few entries put over it.
class AmendedTree final : public NodeTree {
 public:
  explicit AmendedTree(std::shared_ptr<const NodeTree> base) : base_(std::move(base)) {}

  MemoryTree& changes() { return changes_; }

  [[nodiscard]] std::optional<Node> node_at(const std::string& real) const override {
    std::optional<Node> changed = changes_.node_at(real);
    if (changed && !changed->is_folder()) return changed;
    if (std::optional<Node> own = base_->node_at(real)) return own;
    return changed;
  }

  [[nodiscard]] std::vector<FolderEntry> entries_at(const std::string& real) const override {
    if (!changes_.node_at(real)) return base_->entries_at(real);
    std::vector<FolderEntry> entries = changes_.entries_at(real);
    if (base_->node_at(real)) append(entries, base_->entries_at(real));
    std::ranges::stable_sort(entries, {}, &FolderEntry::name);
    entries.erase(std::ranges::unique(entries, {}, &FolderEntry::name).begin(), entries.end());
    return entries;
  }

  [[nodiscard]] bool is_denied(const std::string& path) const override {
    return base_->is_denied(path);
  }

 private:
  std::shared_ptr<const NodeTree> base_;
  MemoryTree changes_;
};

/// ldconfig replaces only a link, and only one that leads elsewhere.
bool needs_link(const NodeTree& root, const std::string& folder, const IndexedLibrary& library) {
  const std::string path = join_path(folder, library.soname);
  const std::optional<Node> there = root.node_at(path);
  if (library.is_link || library.soname.starts_with('.')) return false;
  return !there || (!there->link.empty() &&
                    root.real_path(path) != root.real_path(join_path(folder, library.name)));
}

}  // namespace

std::vector<std::string> expand_pattern(const FileTree& root, std::string_view pattern) {
  constexpr size_t kMostMatches = 10'000;
  std::vector<std::string> paths = {"/"};
  for (const std::string_view part : split(pattern, "/")) {
    std::vector<std::string> longer;
    for (const std::string& folder : paths) {
      if (!contains(part, '*')) {
        if (root.exists(join_path(folder, part))) longer.push_back(join_path(folder, part));
        continue;
      }
      for (const std::string& name : root.names_in(folder)) {
        if (matches_pattern(name, part) && (!name.starts_with('.') || part.starts_with('.')))
          longer.push_back(join_path(folder, name));
      }
      if (longer.size() > kMostMatches)
        throw LimitError(formatted("{} passes the limit of {} matches", pattern, kMostMatches));
    }
    paths = std::move(longer);
  }
  std::ranges::sort(paths);
  return paths;
}

std::string main_library_folder(const FileTree& root, const std::string& cpu) {
  return is_debian_like(root) ? formatted("/usr/lib/{}-linux-gnu", cpu) : "/usr/lib64";
}

std::vector<ListedFolder> ldconfig_folders(const FileTree& root, const std::string& cpu) {
  FolderList list(root);
  // NVIDIA's toolkit gives an image that has no configuration the usual one.
  list.include(root.exists(kLoaderConfiguration) ? kLoaderConfiguration
                                                 : "/etc/ld.so.conf.d/*.conf");
  const std::string main = main_library_folder(root, cpu);
  for (const std::string& folder :
       std::initializer_list<std::string>{main.substr(4), main, "/lib", "/usr/lib"})
    list.add(folder, "");
  return std::move(list).take();
}

std::vector<IndexedLibrary> index_folder(const FileTree& root, const std::string& folder,
                                         const std::string& cpu, std::string_view prefix) {
  std::map<std::string, IndexedLibrary> by_soname;
  std::map<std::string, std::optional<std::string>> sonames;  // by real path
  for (const std::string& name : root.names_in(folder)) {
    if (!name.starts_with(prefix) ||
        (!matches_pattern(name, "lib*.so*") && !matches_pattern(name, "ld-*.so*")))
      continue;
    const std::string path = join_path(folder, name);
    const std::string real = root.real_path(path);
    const auto [known, is_new] = sonames.try_emplace(real);
    if (is_new) known->second = soname_at(root, path, cpu);
    const std::string soname = known->second.value_or("");
    if (soname.empty()) continue;
    // Any other link counts as the file that it leads to.
    const bool is_link = real != root.path_in_real_folder(path) &&
                         (name == soname || (name.ends_with(".so") && soname.starts_with(name)));
    const IndexedLibrary library{is_link ? name : soname, name, is_link};
    IndexedLibrary& best = by_soname.try_emplace(library.soname, library).first->second;
    if (best.is_link == is_link ? is_lower_release(best.name, name) : best.is_link) best = library;
  }
  std::vector<IndexedLibrary> libraries;
  libraries.reserve(by_soname.size());
  for (auto& [soname, library] : by_soname) libraries.push_back(std::move(library));
  return libraries;
}

std::shared_ptr<const NodeTree> after_ldconfig(std::shared_ptr<const NodeTree> root,
                                               const std::string& cpu) {
  if (root->exists("/etc") && !root->is_folder("/etc")) return root;
  auto amended = std::make_shared<AmendedTree>(root);
  std::vector<std::pair<std::string, std::string>> entries;
  for (const ListedFolder& folder : ldconfig_folders(*root, cpu)) {
    const std::string real = root->real_path(folder.path);
    for (const IndexedLibrary& library : index_folder(*root, real, cpu)) {
      entries.emplace_back(library.soname, join_path(folder.path, library.soname));
      if (needs_link(*root, real, library))
        amended->changes().add_link(join_path(real, library.soname), library.name);
    }
  }
  amended->changes().add_file(root->path_in_real_folder(kGlibcCache), cache_of(entries));
  return amended;
}

}  // namespace willrun
