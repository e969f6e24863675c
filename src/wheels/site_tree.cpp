// Nothing is merged ahead, since that would take longer than the check. The tree knows only which
// wheels have each name in the site folder, and asks those, the last one first. The few other files
// are placed one by one: what an installer writes itself, and what it takes from NAME.data.

#include "wheels/site_tree.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "wheels/wheel_entry.h"

namespace willrun {
namespace {

class InstalledWheel {
 public:
  InstalledWheel(SiteWheel wheel, size_t order) : wheel_(std::move(wheel)), order_(order) {}

  [[nodiscard]] const SiteWheel& given() const { return wheel_; }
  [[nodiscard]] const WheelFacts& facts() const { return *wheel_.facts; }
  [[nodiscard]] size_t order() const { return order_; }

  /// Null where the sources cannot be had.
  [[nodiscard]] const WheelFacts* with_sources() const {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(has_asked_, true) && wheel_.with_sources) fuller_ = wheel_.with_sources();
    return fuller_.get();
  }

 private:
  SiteWheel wheel_;
  size_t order_;
  mutable std::mutex mutex_;
  mutable bool has_asked_ = false;
  mutable std::shared_ptr<const WheelFacts> fuller_;
};

using ListItem = BlockItem WheelOutline::*;

MemberList list_in(const WheelFacts& facts, ListItem list) {
  return MemberList(facts.blocks().view(facts.outline().*list));
}

/// A member of a wheel, or else a file that the installer writes.
struct SiteFile {
  const InstalledWheel* wheel = nullptr;
  ListItem list = nullptr;
  size_t index = 0;  // in that list
  std::function<std::string()> written;

  [[nodiscard]] KeptMember member() const { return list_in(wheel->facts(), list).at(index); }

  /// The facts that hold it, which may take a download.
  [[nodiscard]] std::pair<const WheelFacts*, KeptMember> read() const {
    const KeptMember own = member();
    const bool is_wanted = own.kind == MemberKind::Source || own.kind == MemberKind::Text;
    if (is_wanted && own.size > 0 && part_of(wheel->facts()) == WheelPart::Records) {
      if (const WheelFacts* fuller = wheel->with_sources()) {
        const MemberList members = list_in(*fuller, list);
        const size_t at = members.lower_bound(own.name);
        if (at < members.size() && members.name(at) == own.name) return {fuller, members.at(at)};
      }
    }
    return {&wheel->facts(), own};
  }
};

/// Adds the names that follow `folder`, which ends in a slash.
void add_member_names(const MemberList& members, const std::string& folder,
                      std::set<std::string>& names) {
  for (size_t at = members.lower_bound(folder); at < members.size(); ++at) {
    std::string_view name = members.name(at);
    if (!consume_prefix(name, folder)) return;
    const size_t slash = name.find('/');
    names.emplace(name.substr(0, slash));
    if (slash == std::string_view::npos) continue;
    // "0" follows the slash, so this passes over all that is in that folder.
    const size_t next = members.lower_bound(formatted("{}{}0", folder, name.substr(0, slash)));
    at = std::max(at + 1, next) - 1;
  }
}

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find_first_of("\r\n")));
}

class SiteTree final : public FileTree {
 public:
  explicit SiteTree(const PythonInstall& install)
      : prefix_(tidy_path(join_path("/", install.prefix))),
        site_(tidy_path(join_path("/", install.site_folders.at(0)))),
        scripts_(install.windows ? "Scripts" : "bin"),
        lib64_(install.windows ? "" : join_path(prefix_, "lib64")),
        is_uvs_(install.kind == EnvironmentKind::Uv) {
    const std::string version = install.version ? install.python_name() : "3";
    write(join_path(prefix_, "pyvenv.cfg"),
          formatted("{}version = {}\ninclude-system-site-packages = false\n",
                    is_uvs_ ? "uv = 0\n" : "", version));
  }

  void install(SiteWheel given) {
    const InstalledWheel& wheel = wheels_.emplace_back(std::move(given), wheels_.size() + 1);
    const WheelFacts& facts = wheel.facts();
    const WheelOutline& outline = facts.outline();
    for (const std::string& top : outline.tops) owners_[top].push_back(&wheel);
    const std::string info = join_path(site_, outline.info_folder);
    const auto kept = [&facts](BlockItem item) {
      return SiteFile{.written = [&facts, item] { return facts.blocks().copy(item); }};
    };
    placed_[info + "/METADATA"] = kept(outline.metadata);
    placed_[info + "/WHEEL"] = kept(outline.wheel);
    placed_[info + "/RECORD"] = {.written = [&facts, others = place_other_files(wheel)] {
      return formatted("{}{}{}/RECORD,,\n", others, facts.blocks().copy(facts.outline().record),
                       facts.outline().info_folder);
    }};
    write(info + "/INSTALLER", is_uvs_ ? "uv" : "pip");
    if (wheel.given().is_requested) write(info + "/REQUESTED", "");
    if (!wheel.given().is_from_index) write(info + "/direct_url.json", R"({"archive_info": {}})");
  }

  void install(const SiteRecord& record) {
    // The reader takes the version from METADATA.
    const std::string name = join(lower_words(record.name), "_") + "-0.dist-info";
    const std::string info = join_path(site_, name);
    std::string metadata =
        formatted("Name: {}\nVersion: {}\n", first_line(record.name), first_line(record.version));
    for (const std::string& each : record.dependencies)
      metadata += formatted("Requires-Dist: {}\n", first_line(each));
    write(info + "/METADATA", std::move(metadata));
    write(info + "/RECORD", name + "/RECORD,,\n");
    write(info + "/INSTALLER", is_uvs_ ? "uv" : "pip");
  }

  using FileTree::open;

  [[nodiscard]] FileStatus status(const std::string& path) const override {
    const std::optional<FileStatus> found = find_status(path);
    if (!found) throw Error("no such file or directory");
    return *found;
  }

  [[nodiscard]] std::optional<FileStatus> find_status(const std::string& path) const override {
    const std::optional<std::string> real = reach(path);
    if (!real) return std::nullopt;
    const std::pair<uint64_t, uint64_t> identity(real->size(), std::hash<std::string>{}(*real));
    if (const std::optional<SiteFile> file = file_at(*real)) {
      return FileStatus{EntryType::File,
                        file->written ? file->written().size() : file->member().size, identity};
    }
    if (has_folder(*real)) return FileStatus{EntryType::Folder, 0, identity};
    return std::nullopt;
  }

  [[nodiscard]] std::vector<FolderEntry> list_folder(const std::string& path) const override {
    if (status(path).type != EntryType::Folder) throw Error("not a directory");
    const std::string real = real_path(path);
    const std::string folder = join_path(real, "");
    std::set<std::string> names;
    const auto add = [&](std::string_view inside) {
      if (!consume_prefix(inside, folder)) return false;
      names.emplace(inside.substr(0, inside.find('/')));
      return true;
    };
    for (auto at = placed_.lower_bound(folder); at != placed_.end() && add(at->first);) ++at;
    add(site_);
    if (real == site_) {
      for (const auto& [top, wheels] : owners_) names.emplace(top);
    }
    for (const InstalledWheel* wheel : owners_of(real)) {
      add_member_names(list_in(wheel->facts(), &WheelOutline::site_files),
                       folder.substr(site_.size() + 1), names);
    }
    std::vector<FolderEntry> entries;
    for (const std::string& name : names) {
      if (!name.empty() && name != "." && name != "..") entries.push_back({name});
    }
    return entries;
  }

  [[nodiscard]] std::string real_path(const std::string& path) const override {
    const bool is_tidy = path.starts_with('/') && !path.ends_with('/') &&
                         path.find("/.") == std::string::npos &&
                         path.find("//") == std::string::npos;
    std::string real = is_tidy ? path : tidy_path(join_path("/", path));
    // A virtual environment's one link.
    if (real == lib64_ || is_inside(real, lib64_)) real.erase(lib64_.size() - 2, 2);
    return real;
  }

  [[nodiscard]] std::unique_ptr<Source> open(const std::string& path,
                                             OnRead /*on_read*/) const override {
    std::optional<std::string> text = read_front(path, Source::kLargestRead);
    if (text) return std::make_unique<MemorySource>(std::move(*text));
    throw Error(status(path).type == EntryType::File ? "it was not kept when its wheel was read"
                                                     : "not a regular file");
  }

  [[nodiscard]] std::optional<std::string> read_front(const std::string& path,
                                                      size_t most) const override {
    const std::optional<SiteFile> file = find_file(path);
    if (!file) return std::nullopt;
    std::optional<std::string> text;
    if (file->written) {
      text = file->written();
    } else {
      const auto [facts, member] = file->read();
      text = facts->text_of(member);
    }
    if (text && text->size() > most) text->resize(most);
    return text;
  }

  [[nodiscard]] std::shared_ptr<const FileSummary> summary(const std::string& path) const override {
    const std::optional<SiteFile> file = find_file(path);
    if (!file || file->written) return nullptr;
    const auto [facts, member] = file->read();
    return facts->summary_of(member);
  }

  [[nodiscard]] bool is_denied(const std::string& /*path*/) const override { return false; }

  [[nodiscard]] bool is_program(const std::string& path) const override {
    const std::optional<SiteFile> file = find_file(path);
    return file && !file->written && file->member().is_executable;
  }

 private:
  void write(const std::string& path, std::string text) {
    placed_[path] = {.written = [text = std::move(text)] { return text; }};
  }

  /// Returns their lines of RECORD, whose paths start from the site folder.
  std::string place_other_files(const InstalledWheel& wheel) {
    if (wheel.facts().outline().other_files.size == 0) return {};
    const MemberList members = list_in(wheel.facts(), &WheelOutline::other_files);
    std::set<std::string> lines;
    for (size_t i = 0; i < members.size(); ++i) {
      const KeptMember member = members.at(i);
      std::string_view name = member.name;
      const bool is_script = consume_prefix(name, "scripts/");
      if (!is_script) consume_prefix(name, "data/");
      const std::string path =
          real_path(formatted("{}/{}", is_script ? join_path(prefix_, scripts_) : prefix_, name));
      placed_[path] = {&wheel, &WheelOutline::other_files, i};
      std::string from = site_;
      std::string up;
      for (; !is_inside(path, from) && from != parent_path(from); from = parent_path(from))
        up += "../";
      lines.insert(record_line(up + relative_path(path, from), member));
    }
    return join({lines.begin(), lines.end()}, "");
  }

  /// The wheels that may have something at this path, in their order.
  [[nodiscard]] std::span<const InstalledWheel* const> owners_of(std::string_view real) const {
    if (!is_inside(real, site_)) return {};
    real.remove_prefix(site_.size() + 1);
    const auto found = owners_.find(real.substr(0, real.find('/')));
    if (found == owners_.end()) return {};
    return found->second;
  }

  [[nodiscard]] std::optional<SiteFile> file_at(const std::string& real) const {
    const auto placed = placed_.find(real);
    const SiteFile* rival = placed == placed_.end() ? nullptr : &placed->second;
    for (const InstalledWheel* wheel : std::views::reverse(owners_of(real))) {
      if (rival != nullptr && (rival->written || rival->wheel->order() >= wheel->order())) break;
      const std::string_view name = std::string_view(real).substr(site_.size() + 1);
      const MemberList members = list_in(wheel->facts(), &WheelOutline::site_files);
      const size_t at = members.lower_bound(name);
      if (at < members.size() && members.name(at) == name)
        return SiteFile{wheel, &WheelOutline::site_files, at};
    }
    return rival != nullptr ? std::optional(*rival) : std::nullopt;
  }

  [[nodiscard]] bool has_folder(const std::string& real) const {
    const std::string folder = join_path(real, "");
    const auto placed = placed_.lower_bound(folder);
    if (real == site_ || site_.starts_with(folder) ||
        (placed != placed_.end() && placed->first.starts_with(folder)))
      return true;
    return std::ranges::any_of(owners_of(real), [&](const InstalledWheel* wheel) {
      const std::string_view name = std::string_view(folder).substr(site_.size() + 1);
      const MemberList members = list_in(wheel->facts(), &WheelOutline::site_files);
      const size_t at = members.lower_bound(name);
      return at < members.size() && members.name(at).starts_with(name);
    });
  }

  /// The real path, unless the way there leads through a folder that is missing.
  [[nodiscard]] std::optional<std::string> reach(const std::string& path) const {
    if (path.empty()) return std::nullopt;
    for (size_t at = path.find("/../"); at != std::string::npos; at = path.find("/../", at + 1)) {
      if (!has_folder(real_path(path.substr(0, at)))) return std::nullopt;
    }
    return real_path(path);
  }

  [[nodiscard]] std::optional<SiteFile> find_file(const std::string& path) const {
    const std::optional<std::string> real = reach(path);
    return real ? file_at(*real) : std::nullopt;
  }

  std::string prefix_;
  std::string site_;
  std::string scripts_;
  std::string lib64_;
  bool is_uvs_;
  std::deque<InstalledWheel> wheels_;
  std::unordered_map<std::string_view, std::vector<const InstalledWheel*>> owners_;
  std::map<std::string, SiteFile> placed_;  // by real path
};

}  // namespace

std::shared_ptr<const FileTree> site_tree(const PythonInstall& install,
                                          std::vector<SiteWheel> wheels,
                                          const std::vector<SiteRecord>& records) {
  auto tree = std::make_shared<SiteTree>(install);
  for (SiteWheel& wheel : wheels) {
    if (wheel.facts) tree->install(std::move(wheel));
  }
  for (const SiteRecord& record : records) tree->install(record);
  return tree;
}

}  // namespace willrun
