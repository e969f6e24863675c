#include "base/paths.h"

#include <algorithm>

#include "base/text.h"

namespace willrun {

bool is_absolute_path(std::string_view path) {
  return path.starts_with('/') || (path.size() > 2 && is_letter(path[0]) && path[1] == ':' &&
                                   (path[2] == '/' || path[2] == '\\'));
}

std::string parent_path(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string join_path(std::string_view folder, std::string_view name) {
  if (is_absolute_path(name) || folder.empty()) return std::string(name);
  std::string path;
  path.reserve(folder.size() + 1 + name.size());
  path.append(folder).append(folder.ends_with('/') ? "" : "/").append(name);
  return path;
}

std::string tidy_path(std::string_view path) {
  std::vector<std::string_view> names;
  for (const std::string_view name : split(path, "/")) {
    if (name == ".." && !names.empty() && names.back() != "..") {
      names.pop_back();
    } else if (name != ".") {
      names.emplace_back(name);
    }
  }
  // Two slashes start a Windows share.
  const size_t slashes = std::min({path.find_first_not_of('/'), path.size(), size_t{2}});
  std::string tidy(slashes, '/');
  tidy.reserve(path.size());
  for (const std::string_view name : names)
    tidy.append(tidy.size() > slashes ? "/" : "").append(name);
  return tidy;
}

bool is_inside(std::string_view path, std::string_view folder) {
  if (folder.empty()) return false;
  consume_suffix(folder, "/");
  return consume_prefix(path, folder) && path.starts_with('/');
}

std::string relative_path(std::string_view path, std::string_view folder) {
  if (is_inside(path, folder)) path.remove_prefix(folder.size() + (folder.ends_with('/') ? 0 : 1));
  return std::string(path);
}

bool is_named_as_library(std::string_view path) {
  const std::string name = lower(base_name(path));
  const size_t so = name.rfind(".so");
  const bool shared_object =
      so != std::string::npos && name.find_first_not_of(".0123456789", so + 3) == std::string::npos;
  // macOS archivers keep a file's attributes beside it under "._name".
  return (shared_object || name.ends_with(".dll") || name.ends_with(".pyd") ||
          name.ends_with(".dylib") || name.ends_with(".metallib")) &&
         !name.starts_with("._");
}

}  // namespace willrun
