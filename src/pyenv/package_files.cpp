// RECORD is a CSV file of path, hash and size. System packages may have none.

#include "pyenv/package_files.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/paths.h"
#include "base/text.h"
#include "fs/file_tree.h"

namespace willrun {
namespace {

constexpr size_t kLargestRecord = 256U << 20U;
constexpr size_t kMostLibraries = 100'000;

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

/// Adds the folder or module `top` of `place`.
void add_files_under(const FileTree& files, const std::string& place, std::string_view top,
                     Package& package) {
  for (const std::string& name : files.names_in(place)) {
    if (name.starts_with(formatted("{}.", top))) add_package_file(package, place, name);
  }
  const std::string folder = join_path(place, top);
  if (!files.is_folder(folder)) return;
  package.source_root = place;
  try {
    for (const FolderFile& file : list_files(files, folder).files)
      add_package_file(package, place, join_path(top, file.path));
  } catch (const Error&) {
    if (files.is_denied(folder)) package.unreadable = folder;
  }
}

/// For a package whose record does not list its files, from the folders that it is imported from.
void find_files(const FileTree& files, const std::string& info,
                const std::vector<std::string>& places, Package& package) {
  std::string tops = files.read_text(info + "/top_level.txt");
  if (trim(tops).empty()) tops = join(lower_words(package.name), "_");
  auto names = split(tops, "\r\n");
  drop_duplicates(names);
  package.sources.clear();
  for (const std::string_view top : names) {
    if (top.find_first_of("./\\") != std::string_view::npos) continue;
    for (const std::string& place : places) add_files_under(files, place, top, package);
  }
}

/// The project's folder, if direct_url.json (PEP 610) says that the install is editable. It is an
/// empty text where the URL is not that of a local folder.
std::optional<std::string> editable_project(const FileTree& files, const std::string& info) {
  const std::string text = files.read_text(info + "/direct_url.json");
  if (text.empty()) return std::nullopt;
  std::string url;
  try {
    const Json origin = parse_within_limits(text);
    if (!origin.value(Json::json_pointer("/dir_info/editable"), false)) return std::nullopt;
    url = percent_decoded(origin.value("url", ""));
  } catch (const Json::exception&) {
    return std::nullopt;  // pip takes such a package for an ordinary one too
  } catch (const Error&) {
    return std::nullopt;
  }
  std::string_view path = url;
  if (!consume_prefix(path, "file://localhost") && !consume_prefix(path, "file://")) return "";
  if (path.size() > 2 && path[2] == ':') path.remove_prefix(1);  // "/C:/project"
  // What does not start with a slash or a drive names a Windows share.
  return (is_absolute_path(path) ? "" : "//") + std::string(path);
}

/// An editable install leaves its files in the source tree, which a .pth file or its URL names.
std::vector<std::string> source_folders(const FileTree& files, const std::string& info,
                                        const std::vector<std::string>& path_files) {
  std::vector<std::string> folders;
  const auto project = editable_project(files, info);
  if (!project) return folders;
  for (const std::string& path : path_files) {
    const std::string lines = files.read_text(path);
    for (const std::string_view line : split(lines, "\r\n")) {
      if (is_absolute_path(line)) add_unique(folders, files.real_path(std::string(line)));
    }
  }
  if (folders.empty() && !project->empty()) folders = {*project, join_path(*project, "src")};
  return folders;
}

}  // namespace

bool may_be_of_interest(std::string_view line) {
  if (line.starts_with('"')) return true;
  const std::string_view path = line.substr(0, line.find(','));
  if (path.size() < 4) return false;
  constexpr std::array<std::string_view, 13> kEnds = {
      ".py",  ".cu",    ".pth",      ".so",  "pyd",   ".dll", ".DLL",
      ".PYD", ".dylib", ".metallib", ".exe", "ptxas", "nvcc"};
  return is_digit(path.back()) || std::ranges::any_of(kEnds, [&](std::string_view each) {
           return each.back() == path.back() && path.ends_with(each);
         });
}

RecordedFile* add_package_file(Package& package, const std::string& root, std::string_view path) {
  if (path.ends_with(".py")) {
    if (!path.starts_with("..")) package.sources.emplace_back(path);
    return nullptr;
  }
  if (path.ends_with(".cu")) {
    ++package.cuda_sources;
    return nullptr;
  }
  const auto whole = [&] { return tidy_path(join_path(root, path)); };
  std::string_view name = base_name(path);
  consume_suffix(name, ".exe");
  if (name == "ptxas" || name == "nvcc") package.compilers.push_back(whole());
  if (name == "pyd") package.nameless_modules.push_back(whole());
  if (!is_named_as_library(path)) return nullptr;
  if (package.libraries.size() == kMostLibraries)
    throw Error(formatted("the record of {} passes the limit of {} libraries", package.name,
                          kMostLibraries));
  return &package.libraries.emplace_back(RecordedFile{whole()});
}

void read_package_files(const FileTree& files, const std::string& info, Package& package) {
  const std::string record = files.read_text(info + "/RECORD", kLargestRecord);
  const char line_end = line_end_of(record);
  package.source_root = package.site;
  std::vector<std::string> path_files;
  for (std::string_view rest = record; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find(line_end));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    consume_suffix(line, "\r");
    if (!may_be_of_interest(line)) continue;
    // Only a library's hash and size are kept.
    const std::string_view path = line.substr(0, line.find(','));
    const bool is_source = path.ends_with(".py") || path.ends_with(".cu");
    if (is_source && path[0] != '"' && path.find('\\') == std::string_view::npos) {
      add_package_file(package, package.site, path);
      continue;
    }
    RecordedFile file = parse_record_line(line);
    if (file.path.ends_with(".pth") && path_files.size() < kMostLibraries)
      path_files.push_back(tidy_path(join_path(package.site, file.path)));
    if (RecordedFile* library = add_package_file(package, package.site, file.path)) {
      library->hash = std::move(file.hash);
      library->size = file.size;
    }
  }
  if (!package.libraries.empty()) return;
  std::vector<std::string> places = source_folders(files, info, path_files);
  // A whole record lists itself.
  const bool is_whole = record.find("RECORD") != std::string::npos;
  if (!is_whole) places.push_back(package.site);
  if (!places.empty()) find_files(files, info, places, package);
  package.has_lost_record = !is_whole && info.ends_with(".dist-info") &&
                            (!package.libraries.empty() || !files.exists(info + "/RECORD"));
}

}  // namespace willrun
