#include "wheels/local_wheel.h"

#include <utility>

#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "net/logins.h"

namespace willrun {
namespace {

bool is_url_of_file(std::string_view url) { return lower(url.substr(0, 5)) == "file:"; }

std::string path_in_url(std::string_view url) {
  const std::string bare = bare_url(url.substr(0, url.find('?')));
  std::string_view text = std::string_view(bare).substr(5);
  if (text.starts_with("//localhost/")) consume_prefix(text, "//localhost");
  if (text.starts_with("///")) consume_prefix(text, "//");
  std::string path = percent_decoded(text);
  if (path.size() > 2 && path[0] == '/' && is_letter(path[1]) && path[2] == ':') path.erase(0, 1);
  return path;
}

}  // namespace

std::string path_in_lock(const WheelFile& wheel) {
  return wheel.path.empty() && is_url_of_file(wheel.url) ? path_in_url(wheel.url) : wheel.path;
}

bool is_on_server(const WheelFile& wheel) {
  return !wheel.url.empty() && !is_url_of_file(wheel.url);
}

std::vector<LocalWheel> find_local_wheels(const WheelFile& wheel,
                                          const std::vector<std::string>& folders) {
  std::vector<LocalWheel> found;
  const auto add = [&](std::string path, bool is_named_by_lock) {
    if (const auto status = host::find_status(path); status && status->type == EntryType::File)
      found.push_back({std::move(path), status->size, is_named_by_lock});
  };
  if (std::string path = path_in_lock(wheel); !path.empty()) add(std::move(path), true);
  // A name must not lead out of a folder.
  if (wheel.name.find_first_of("/\\") != std::string::npos) return found;
  for (const std::string& folder : folders) add(join_path(folder, wheel.name), false);
  return found;
}

}  // namespace willrun
