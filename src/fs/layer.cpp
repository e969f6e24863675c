// An image's layer is a list of changes (OCI image-spec, "Image Layer Filesystem Changeset"). Its
// entries replace those of the layers below, except that two folders merge. An entry ".wh.NAME", a
// whiteout, deletes NAME, and ".wh..wh..opq" makes its folder opaque: all that the lower layers
// have in it is deleted. Neither touches its own layer, whatever the order of the entries.
//
// The layers are applied once, so that a lookup costs the same however many there are.

#include "fs/layer.h"

#include <algorithm>
#include <set>

#include "base/paths.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr std::string_view kWhiteout = ".wh.";
constexpr std::string_view kOpaque = ".wh..wh..opq";

std::string_view last_name(std::string_view path) {
  consume_suffix(path, "/");
  return path.substr(path.rfind('/') + 1);
}

bool is_whiteout(const LayerEntry& entry) { return last_name(entry.name).starts_with(kWhiteout); }

std::string rooted(std::string_view name) { return tidy_path("/" + std::string(name)); }

void apply_whiteouts(std::span<const LayerEntry> layer, MemoryTree& lower) {
  if (std::ranges::none_of(layer, is_whiteout)) return;
  // A folder that takes the place of a link starts empty, so a whiteout in it must not follow that.
  std::set<std::string> fresh;
  for (const LayerEntry& entry : layer) {
    if (entry.type != TarEntry::Type::Folder) continue;
    std::string path = rooted(entry.name);
    const auto old = lower.node_at(lower.path_in_real_folder(path));
    if (old && !old->is_folder()) fresh.insert(std::move(path));
  }
  for (const LayerEntry& entry : layer) {
    if (!is_whiteout(entry)) continue;
    const std::string folder = parent_path(rooted(entry.name));
    std::string above = folder;
    while (!fresh.empty() && above != "/" && !fresh.contains(above)) above = parent_path(above);
    if (fresh.contains(above)) continue;
    std::string_view name = last_name(entry.name);
    if (name == kOpaque) {
      lower.empty_folder(folder);
    } else if (consume_prefix(name, kWhiteout) && !name.empty() && name != ".") {
      lower.remove(join_path(folder, name));
    }
  }
}

}  // namespace

void apply_layer(std::span<const LayerEntry> layer, MemoryTree& lower) {
  apply_whiteouts(layer, lower);
  for (const LayerEntry& entry : layer) {
    if (is_whiteout(entry)) continue;
    switch (entry.type) {
      case TarEntry::Type::File:
        lower.add_file(entry.name, entry.size, entry.content, entry.is_executable);
        break;
      case TarEntry::Type::Folder: lower.add_folder(entry.name); break;
      case TarEntry::Type::Link: lower.add_link(entry.name, std::string(entry.target)); break;
      case TarEntry::Type::HardLink: lower.add_hard_link(entry.name, entry.target); break;
      case TarEntry::Type::Device: lower.add(entry.name, {}); break;
    }
  }
}

}  // namespace willrun
