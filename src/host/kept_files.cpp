#include "host/kept_files.h"

#include <filesystem>
#include <fstream>

#include "base/paths.h"
#include "host/files.h"
#include "host/process.h"

namespace willrun::host {
namespace {

std::filesystem::path utf8_path(std::string_view path) {
  return std::u8string(path.begin(), path.end());
}

}  // namespace

std::string cache_home(const Variables& variables) {
  if (std::string named = value_in(variables, "XDG_CACHE_HOME"); is_absolute_path(named))
    return named;
  const std::string home = value_in(variables, kIsWindows ? "LOCALAPPDATA" : "HOME");
  return home.empty() || kIsWindows ? home : join_path(home, ".cache");
}

std::vector<KeptFile> list_kept_files(const std::string& folder) {
  const auto now = std::filesystem::file_time_type::clock::now();
  std::vector<KeptFile> files;
  for (std::string& name : names_in(folder)) {
    const std::string path = join_path(folder, name);
    const auto found = find_status(path);
    std::error_code error;
    const auto written = std::filesystem::last_write_time(utf8_path(path), error);
    if (error || !found || found->type != EntryType::File) continue;
    files.push_back({std::move(name), found->size,
                     std::chrono::duration_cast<std::chrono::milliseconds>(now - written)});
  }
  return files;
}

void mark_used(const std::string& path) {
  std::error_code ignored;
  std::filesystem::last_write_time(utf8_path(path), std::filesystem::file_time_type::clock::now(),
                                   ignored);
}

void keep_file(const std::string& path, const std::function<std::string_view()>& next,
               KeptFor kept_for) {
  const std::filesystem::path folder = utf8_path(parent_path(path));
  std::error_code error;
  if (std::filesystem::create_directories(folder, error) && kept_for == KeptFor::User)
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
  const std::filesystem::path draft = utf8_path(draft_path(path));
  std::ofstream out(draft, std::ios::binary);
  for (std::string_view bytes = next(); out && !bytes.empty(); bytes = next())
    out.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  out.close();
  if (out) std::filesystem::rename(draft, utf8_path(path), error);
  if (!out || error) std::filesystem::remove(draft, error);
}

}  // namespace willrun::host
