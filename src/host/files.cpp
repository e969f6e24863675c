#include "host/files.h"

#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <random>

#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/process.h"

namespace willrun::host {

namespace {

size_t name_start(const std::string& path) {
  return path.find_last_of(kIsWindows ? "/\\" : "/") + 1;
}

void check_size(uint64_t size, size_t limit) {
  if (size <= limit) return;
  const bool is_large = limit >= 1U << 20U;
  throw Error(formatted("larger than the limit of {} {}", limit >> (is_large ? 20U : 10U),
                        is_large ? "MiB" : "KiB"));
}

}  // namespace

std::string read_file(const std::string& path, size_t limit) {
  const File file(path);
  check_size(file.size(), limit);
  std::string content;
  std::array<char, 4096> block{};
  // The files of /sys and /proc do not know their size.
  while (const size_t length = file.read_at(content.size(), block)) {
    content.append(block.data(), length);
    check_size(content.size(), limit);
  }
  return content;
}

std::string read_text(const std::string& path, size_t most) {
  return decode_text(read_front(path, most).value_or(""));
}

std::function<size_t(std::span<char>)> open_stream(const std::string& path) {
  read_standard_input_as_bytes();
  const std::shared_ptr<std::FILE> stream(path == "-" ? stdin : std::fopen(path.c_str(), "rb"),
                                          [](std::FILE* file) {
                                            if (file != nullptr && file != stdin)
                                              static_cast<void>(std::fclose(file));
                                          });
  if (!stream) throw Error("it cannot be read");
  return [stream](std::span<char> out) {
    if (std::feof(stream.get()) != 0) return size_t{0};
    const size_t length = std::fread(out.data(), 1, out.size(), stream.get());
    if (std::ferror(stream.get()) != 0) throw Error("it cannot be read");
    return length;
  };
}

std::string read_stream(const std::string& path, size_t limit) {
  return read_stream(path, [limit](std::string_view /*opening*/) { return limit; });
}

std::string read_stream(const std::string& path,
                        const std::function<size_t(std::string_view opening)>& limit_for) {
  std::array<char, 4096> block{};
  if (path != "-" && status(path).type != EntryType::Other)
    return read_file(path, limit_for(read_front(path, block.size()).value_or("")));
  const auto read = open_stream(path);
  std::string content;
  std::optional<size_t> limit;
  while (const size_t length = read(block)) {
    content.append(block.data(), length);
    if (!limit) limit = limit_for(content);
    check_size(content.size(), *limit);
  }
  return content;
}

std::optional<FileStatus> find_status(const std::string& path) {
  if (!exists(path)) return std::nullopt;
  try {
    return status(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_inherited_pipe(const std::string& path) {
  if (!path.starts_with("/dev/") && !path.starts_with("/proc/")) return false;
  std::error_code error;
  return std::filesystem::is_fifo(std::u8string(path.begin(), path.end()), error);
}

bool is_folder(const std::string& path) {
  return find_status(path).value_or(FileStatus{}).type == EntryType::Folder;
}

std::vector<std::string> names_in(const std::string& path) {
  std::vector<std::string> names;
  if (!is_folder(path)) return names;
  try {
    for (FolderEntry& entry : list_folder(path)) names.push_back(std::move(entry.name));
  } catch (const Error&) {
    return {};
  }
  return names;
}

std::string path_in_real_folder(const std::string& path) {
  const size_t name = name_start(path);
  return join_path(real_path(name == 0 ? "." : path.substr(0, name)), path.substr(name));
}

void append_to_file(const std::string& path, std::string_view content) {
  std::ofstream file(std::filesystem::path(std::u8string(path.begin(), path.end())),
                     std::ios::app | std::ios::binary);
  file << content;
  file.close();
  if (!file) throw Error("it cannot be written");
}

std::string draft_path(const std::string& path) {
  std::random_device random;
  return formatted("{}.willrun-{:08x}{:08x}", path.substr(0, name_start(path)), random(), random());
}

}  // namespace willrun::host
