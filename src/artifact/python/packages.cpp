// An installed package ("Recording installed projects", packaging.python.org) has a folder
// name-version.dist-info, with METADATA in mail-header form, INSTALLER, and RECORD, a CSV file of
// path, hash and size. System packages may have no RECORD, and old ones an egg-info instead.

#include "artifact/python/packages.h"

#include <algorithm>
#include <map>

#include "artifact/folder.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"

namespace willrun {
namespace {

constexpr size_t kLargestRecord = 256U << 20U;
constexpr size_t kMostLibraries = 100'000;

std::string normal_name(std::string_view name) { return join(lower_words(name), "-"); }

/// "nvidia-cudnn-cu12[extra] (>=9.1) ; extra == 'cuda'".
PackageRequirement parse_requirement(std::string_view line) {
  const size_t marker = std::min(line.find(';'), line.size());
  const std::string_view wanted = trim(line.substr(0, marker));
  const size_t name_end = std::min(wanted.find_first_of(" [(<>=!~@"), wanted.size());
  std::string versions(wanted.substr(std::max(name_end, wanted.find(']') + 1)));
  std::erase_if(versions, [](char c) { return c == ' ' || c == '(' || c == ')'; });
  if (versions.starts_with('@')) versions.clear();
  return {normal_name(wanted.substr(0, name_end)), versions,
          line.find("extra", marker) != std::string_view::npos};
}

void read_metadata(const std::string& path, Package& package) {
  const std::string text = host::read_text(path);
  for (std::string_view line : split(text, "\n", EmptyParts::Keep)) {
    if (line.empty() || line == "\r") break;
    if (consume_prefix(line, "Version:")) package.version = trim(line);
    if (consume_prefix(line, "Requires-Dist:"))
      package.requirements.push_back(parse_requirement(line));
  }
}

/// The hash and the size hold no comma, so only the path may be quoted.
RecordedFile parse_record_line(std::string_view line) {
  const size_t last = line.rfind(',');
  const size_t middle =
      last == 0 || last == std::string_view::npos ? last : line.rfind(',', last - 1);
  if (middle == std::string_view::npos || middle == last) return {std::string(line)};
  RecordedFile file{.hash = std::string(line.substr(middle + 1, last - middle - 1)),
                    .size = parse_number(line.substr(last + 1))};
  std::string_view path = line.substr(0, middle);
  const bool quoted = consume_prefix(path, "\"") && consume_suffix(path, "\"");
  for (size_t at = 0; at < path.size(); at += quoted && path[at] == '"' ? 2U : 1U)
    file.path += path[at] == '\\' ? '/' : path[at];
  return file;
}

void add_libraries_under(const std::string& folder, Package& package) {
  if (!host::is_folder(folder)) return;
  try {
    for (const FolderFile& file : list_files(folder).files) {
      if (is_named_as_library(file.path))
        package.libraries.push_back({join_path(folder, file.path)});
    }
  } catch (const Error&) {
    return;  // Python could not import from it either
  }
}

/// For a package whose record does not list its files, from the folders that it is imported from.
void find_libraries(const std::string& info, const std::vector<std::string>& places,
                    Package& package) {
  std::string tops = host::read_text(info + "/top_level.txt");
  if (trim(tops).empty()) tops = join(lower_words(package.name), "_");
  auto names = split(tops, "\r\n");
  drop_duplicates(names);
  for (const std::string_view top : names) {
    if (top.find_first_of("./\\") != std::string_view::npos) continue;
    for (const std::string& place : places) add_libraries_under(join_path(place, top), package);
  }
}

/// An editable install leaves its files in the source tree, which a .pth file or its URL names.
std::vector<std::string> source_folders(const std::string& info,
                                        const std::vector<std::string>& path_files) {
  std::vector<std::string> folders;
  const std::string origin = host::read_text(info + "/direct_url.json");
  if (origin.find("\"editable\": true") == std::string::npos &&
      origin.find("\"editable\":true") == std::string::npos)
    return folders;
  for (const std::string& path : path_files) {
    const std::string lines = host::read_text(path);
    for (const std::string_view line : split(lines, "\r\n")) {
      if (is_absolute_path(line)) add_unique(folders, host::real_path(std::string(line)));
    }
  }
  constexpr std::string_view kScheme = "file://";
  if (const size_t url = origin.find(kScheme); url != std::string::npos && folders.empty()) {
    std::string_view path = std::string_view(origin).substr(url + kScheme.size());
    path = path.substr(0, path.find('"'));
    if (matches_pattern(path, "/*:/*")) path.remove_prefix(1);
    folders = {std::string(path), join_path(path, "src")};
  }
  return folders;
}

void read_record(const std::string& site, const std::string& info, Package& package) {
  const std::string record = host::read_text(info + "/RECORD", kLargestRecord);

  std::vector<std::string> path_files;
  for (std::string_view rest = record; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const auto has = [&](std::string_view part) {
      return line.find(part) != std::string_view::npos;
    };
    if (!has(".so") && !has(".dll") && !has(".pyd") && !has(".DLL") && !has(".pth")) continue;
    RecordedFile file = parse_record_line(line);
    file.path = tidy_path(join_path(site, file.path));
    if (file.path.ends_with(".pth")) path_files.push_back(file.path);
    if (is_named_as_library(file.path)) package.libraries.push_back(std::move(file));
    if (package.libraries.size() + path_files.size() > kMostLibraries)
      throw Error(formatted("the record of {} passes the limit of {} libraries", package.name,
                            kMostLibraries));
  }
  if (!package.libraries.empty()) return;
  std::vector<std::string> places = source_folders(info, path_files);
  // A whole record lists itself.
  if (record.find("RECORD") == std::string::npos) places.push_back(site);
  if (!places.empty()) find_libraries(info, places, package);
}

void read_package(const std::string& info, bool is_egg, Package& package) {
  package.installer = lower(trim(host::read_text(info + "/INSTALLER")));
  read_metadata(info + (is_egg ? "/PKG-INFO" : "/METADATA"), package);
  read_record(package.site, info, package);
  package.is_from_index = !host::exists(info + "/direct_url.json");
  const std::string tags = package.libraries.empty() ? "" : host::read_text(info + "/WHEEL");
  package.is_portable =
      matches_pattern(tags, "*Tag: *-abi3-*") || matches_pattern(tags, "*Tag: *-none-*");
}

/// Higher is better. An interrupted upgrade leaves the record of a release that is no longer there.
auto claim_of(const Package& package) {
  const bool matches_disk = std::ranges::all_of(package.libraries, [](const RecordedFile& file) {
    const auto status = host::find_status(file.path);
    return status && file.size.value_or(status->size) == status->size;
  });
  return std::pair(matches_disk, Version::leading(package.version));
}

/// The text that a line such as `cuda: Optional[str] = '12.8'` assigns; empty for None.
std::string assigned_text(std::string_view source, std::string_view name) {
  for (std::string_view line : split(source, "\r\n")) {
    if (!consume_prefix(line, name) || line.empty() || line.find_first_of(": =") != 0) continue;
    const size_t open = line.find_first_of("'\"", line.find('='));
    if (open == std::string_view::npos) return {};
    return std::string(line.substr(open + 1, line.find(line[open], open + 1) - open - 1));
  }
  return {};
}

}  // namespace

std::vector<Package> read_packages(const PythonInstall& install) {
  std::map<std::string, Package> by_name;
  for (const std::string& site : install.site_folders) {
    for (const std::string& entry : host::names_in(site)) {
      std::string_view stem = entry;
      const bool is_egg = consume_suffix(stem, ".egg-info");
      // pip renames what it is removing to start with a tilde, and may leave that behind.
      if ((!is_egg && !consume_suffix(stem, ".dist-info")) || stem.starts_with('~')) continue;
      const size_t hyphen = is_egg ? stem.find('-') : stem.rfind('-');
      Package package{.name = normal_name(stem.substr(0, hyphen)), .site = site};
      const auto known = by_name.find(package.name);
      if (package.name.empty() || (known != by_name.end() && known->second.site != site)) continue;
      if (hyphen != std::string_view::npos) package.version = stem.substr(hyphen + 1);
      read_package(join_path(site, entry), is_egg, package);
      if (known == by_name.end() || claim_of(package) > claim_of(known->second))
        by_name[package.name] = package;
    }
  }
  std::vector<Package> packages;
  packages.reserve(by_name.size());
  for (auto& [name, package] : by_name) packages.push_back(std::move(package));
  return packages;
}

std::optional<TorchBuild> read_torch_build(Package& torch) {
  std::string folder = torch.site + "/torch";
  for (const RecordedFile& file : torch.libraries) {
    if (matches_pattern(file.path, "*/torch/_C.*")) folder = parent_path(file.path);
  }
  const std::string source = host::read_text(folder + "/version.py");
  if (source.empty()) return std::nullopt;
  if (std::string version = assigned_text(source, "__version__"); !version.empty())
    torch.version = std::move(version);
  for (const auto& [vendor, name] :
       {std::pair{Vendor::Amd, "hip"}, {Vendor::Nvidia, "cuda"}, {Vendor::Intel, "xpu"}}) {
    if (std::string toolkit = assigned_text(source, name); !toolkit.empty())
      return TorchBuild{vendor, std::move(toolkit), folder};
  }
  return TorchBuild{.folder = folder};
}

}  // namespace willrun
