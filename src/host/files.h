#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/file_status.h"

namespace willrun::host {

// Paths are UTF-8. Failures throw Error with the cause alone, since callers know the name.

FileStatus status(const std::string& path);
/// Empty where there is nothing to be found.
std::optional<FileStatus> find_status(const std::string& path);
bool exists(const std::string& path);
/// Whether this user lacks the permission to read it, or to reach it.
bool is_denied(const std::string& path);
bool is_folder(const std::string& path);
/// One that a shell hands over, as /dev/fd/63. Opening a named pipe could wait for ever.
bool is_inherited_pipe(const std::string& path);
/// A file that this user may run.
bool is_program(const std::string& path);
/// Sorted by name.
std::vector<FolderEntry> list_folder(const std::string& path);
/// The same names; none where the folder cannot be listed.
std::vector<std::string> names_in(const std::string& path);

/// Absolute, with forward slashes, and through no link. What does not exist is kept as written.
std::string real_path(const std::string& path);
/// The same for its folder alone, so that a link keeps its name.
std::string path_in_real_folder(const std::string& path);

/// What a symbolic link holds; empty for anything else.
std::string link_target(const std::string& path);

enum class Access : uint8_t {
  Granted,
  Missing,
  Denied,    // by the file's owner, group and mode
  Withheld,  // by a device cgroup
};

struct DeviceAccess {
  Access state = Access::Missing;
  uint64_t group = 0;
};

struct Credentials {
  uint64_t user = 0;
  std::vector<uint64_t> groups;
};

/// Whether this process, or one with these credentials, may read and write a device file, which is
/// not opened.
DeviceAccess device_access(const std::string& path, const Credentials* other = nullptr);

/// A regular file, open for reading. Threads may share it.
class File {
 public:
  struct Temporary {};

  explicit File(const std::string& path);
  /// An empty one in the temporary folder, which is gone once it is closed or the process ends.
  explicit File(Temporary /*tag*/);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  File(File&&) = delete;
  File& operator=(File&&) = delete;

  [[nodiscard]] uint64_t size() const { return size_; }
  /// Fills `out`, or as much of it as the file has left, and returns the length.
  [[nodiscard]] size_t read_at(uint64_t offset, std::span<char> out) const;
  /// Only for a temporary one, while no other thread uses it.
  void append(std::string_view bytes);

 private:
  intptr_t handle_;
  uint64_t size_ = 0;
};

/// The whole of a file of at most `limit` bytes.
std::string read_file(const std::string& path, size_t limit);

/// Up to `most` bytes of a regular file; empty if it cannot be read.
std::optional<std::string> read_front(const std::string& path, size_t most);

/// The same as UTF-8, however it was saved; nothing if it cannot be read.
std::string read_text(const std::string& path, size_t most = 4U << 20U);

/// Does nothing if it is there already.
void make_folder(const std::string& path);
/// Does nothing if it cannot.
void remove_file(const std::string& path);
/// Replaces the file in one step, so that a reader never sees a part of it.
void write_file(const std::string& path, std::string_view content);
/// Adds to its end, and makes it if it is not there.
void append_to_file(const std::string& path, std::string_view content);
/// A hidden name beside `path` that no other writer will choose.
std::string draft_path(const std::string& path);

/// A pipe, or for "-" stdin. The result fills its argument, or as much of it as is left, and
/// returns the length.
std::function<size_t(std::span<char>)> open_stream(const std::string& path);

/// All of a file, a pipe, or for "-" stdin, of at most `limit` bytes.
std::string read_stream(const std::string& path, size_t limit);
/// The same, where the limit depends on what its first 4 KiB show it to be.
std::string read_stream(const std::string& path,
                        const std::function<size_t(std::string_view opening)>& limit_for);

}  // namespace willrun::host
