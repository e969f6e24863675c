#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/xattr.h>
#endif

#include "base/bytes.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/posix/held_signals.h"
#include "host/process.h"

namespace willrun::host {
namespace {

constexpr unsigned kReadAndWrite = 6;

[[noreturn]] void throw_system_error(int code) {
  std::string cause = std::generic_category().message(code);
  cause.replace(0, 1, lower(cause.substr(0, 1)));
  throw Error(cause);
}

/// Returns an errno value.
int write_all(int descriptor, std::string_view content) {
  int error = 0;
  while (!content.empty() && error == 0) {
    const ssize_t length = ::write(descriptor, content.data(), content.size());
    if (length >= 0) content.remove_prefix(static_cast<size_t>(length));
    if (length < 0 && errno != EINTR) error = errno;
  }
  return error;
}

int open_temporary() {
  const std::string folder = variable_text("TMPDIR");
  std::string path = join_path(folder.empty() ? "/tmp" : folder, "willrun-XXXXXX");
  const HeldSignals held({SIGINT, SIGTERM, SIGHUP, SIGQUIT});  // or the name would stay behind
  const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) throw_system_error(errno);
  ::unlink(path.c_str());
  return descriptor;
}

/// Returns an errno value.
int write_and_close(int descriptor, std::string_view content, bool durable) {
  int error = write_all(descriptor, content);
  if (error == 0 && durable && ::fsync(descriptor) != 0) error = errno;
  if (::close(descriptor) != 0 && error == 0) error = errno;
  return error;
}

/// The access list (Linux, posix_acl_xattr.h) is a version word, then 8 bytes for each entry: its
/// kind, its permissions, and a user or group. logind uses it to let the user at the seat in.
bool access_list_admits([[maybe_unused]] const std::string& path, const Credentials& credentials) {
  constexpr uint16_t kUser = 2;
  constexpr uint16_t kGroup = 8;
  std::array<char, 4096> buffer{};
  ssize_t length = 0;
#ifdef __linux__
  length = ::getxattr(path.c_str(), "system.posix_acl_access", buffer.data(), buffer.size());
#endif
  const Bytes list(std::string_view(buffer.data(), length > 0 ? static_cast<size_t>(length) : 0));
  for (size_t at = 4; at + 8 <= list.size(); at += 8) {
    const uint64_t id = list.u32(at + 4);
    const bool applies = (list.u16(at) == kUser && id == credentials.user) ||
                         (list.u16(at) == kGroup && contains(credentials.groups, id));
    if (applies && (list.u16(at + 2) & kReadAndWrite) == kReadAndWrite) return true;
  }
  return false;
}

bool mode_admits(const struct stat& info, const Credentials& credentials) {
  unsigned shift = contains(credentials.groups, info.st_gid) ? 3 : 0;
  if (credentials.user == info.st_uid) shift = 6;
  return credentials.user == 0 || ((info.st_mode >> shift) & kReadAndWrite) == kReadAndWrite;
}

}  // namespace

FileStatus status(const std::string& path) {
  struct stat info{};
  if (::stat(path.c_str(), &info) != 0) throw_system_error(errno);
  FileStatus result{.size = static_cast<uint64_t>(info.st_size),
                    .identity = {info.st_dev, info.st_ino}};
  if (S_ISREG(info.st_mode)) result.type = EntryType::File;
  if (S_ISDIR(info.st_mode)) result.type = EntryType::Folder;
  return result;
}

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool is_denied(const std::string& path) {
  return ::access(path.c_str(), R_OK) != 0 && errno == EACCES;
}

std::vector<FolderEntry> list_folder(const std::string& path) {
  // std::filesystem takes five times as long, since it parses the whole path of each entry.
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  if (!folder) throw_system_error(errno);
  std::vector<FolderEntry> entries;
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(folder.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    const bool is_link = entry->d_type == DT_UNKNOWN ? !link_target(join_path(path, name)).empty()
                                                     : entry->d_type == DT_LNK;
    entries.push_back({std::string(name), is_link});
  }
  if (errno != 0) throw_system_error(errno);
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error).string();
  if (error) return path;
  const std::string real = std::filesystem::weakly_canonical(absolute, error).string();
  return tidy_path(error ? absolute : real);
}

std::string link_target(const std::string& path) {
  std::array<char, 4096> target{};
  const ssize_t length = ::readlink(path.c_str(), target.data(), target.size());
  return {target.data(), length > 0 ? static_cast<size_t>(length) : 0};
}

DeviceAccess device_access(const std::string& path, const Credentials* other) {
  struct stat info{};
  if (::stat(path.c_str(), &info) != 0) return {errno == EACCES ? Access::Denied : Access::Missing};
  if (other != nullptr) {
    const bool admitted = mode_admits(info, *other) || access_list_admits(path, *other);
    return {admitted ? Access::Granted : Access::Denied, info.st_gid};
  }
  // In a copy of a machine the mode speaks for its user, even to root.
  if (S_ISREG(info.st_mode) && (info.st_mode & S_IWUSR) == 0 && (info.st_mode & S_IRUSR) == 0)
    return {Access::Denied, info.st_gid};
  if (S_ISREG(info.st_mode) || ::access(path.c_str(), R_OK | W_OK) == 0) return {Access::Granted};
  return {errno == EPERM ? Access::Withheld : Access::Denied, info.st_gid};
}

std::optional<std::string> read_front(const std::string& path, size_t most) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) return std::nullopt;
  struct stat info{};
  if (::fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) {
    ::close(descriptor);
    return std::nullopt;
  }
  std::string content;
  content.reserve(std::min(static_cast<size_t>(info.st_size), most));
  std::array<char, 16384> block;  // filled before it is read
  ssize_t length = 0;
  while (content.size() < most &&
         (length = ::read(descriptor, block.data(),
                          std::min(block.size(), most - content.size()))) > 0) {
    content.append(block.data(), static_cast<size_t>(length));
  }
  ::close(descriptor);
  return length < 0 ? std::nullopt : std::optional(std::move(content));
}

bool is_program(const std::string& path) {
  return ::access(path.c_str(), X_OK) == 0 && !is_folder(path);
}

void remove_file(const std::string& path) { ::unlink(path.c_str()); }

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw_system_error(error.value());
}

void write_file(const std::string& path, std::string_view content) {
  constexpr mode_t kMode = 0666;
  // A rename must not replace /dev/stdout, or a link in place of what it points to.
  const bool special = exists(path) && status(path).type != EntryType::File;
  std::error_code unresolved;
  const std::string real_path =
      special ? path : std::filesystem::weakly_canonical(path, unresolved).string();
  if (unresolved) throw_system_error(unresolved.value());
  const std::string draft = special ? path : draft_path(real_path);
  std::optional<HeldSignals> held;  // or the draft would stay behind
  if (!special) held.emplace(std::vector{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ});
  const int descriptor =
      ::open(draft.c_str(), O_WRONLY | O_CLOEXEC | (special ? 0 : O_CREAT | O_EXCL), kMode);
  if (descriptor < 0) throw_system_error(errno);
  int error = write_and_close(descriptor, content, !special);
  if (error == 0 && !special && ::rename(draft.c_str(), real_path.c_str()) != 0) error = errno;
  if (error == 0) return;
  if (!special) ::unlink(draft.c_str());
  throw_system_error(error);
}

// O_NONBLOCK, since opening a FIFO would otherwise wait for a writer.
File::File(const std::string& path)
    : handle_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  if (handle_ < 0) throw_system_error(errno);
  struct stat info{};
  if (::fstat(static_cast<int>(handle_), &info) != 0 || !S_ISREG(info.st_mode)) {
    ::close(static_cast<int>(handle_));
    throw Error("not a regular file");
  }
  size_ = static_cast<uint64_t>(info.st_size);
}

File::File(Temporary /*tag*/) : handle_(open_temporary()) {}

void File::append(std::string_view bytes) {
  if (const int error = write_all(static_cast<int>(handle_), bytes)) throw_system_error(error);
  size_ += bytes.size();
}

File::~File() { ::close(static_cast<int>(handle_)); }

size_t File::read_at(uint64_t offset, std::span<char> out) const {
  size_t done = 0;
  while (done < out.size()) {
    const ssize_t length = ::pread(static_cast<int>(handle_), out.data() + done, out.size() - done,
                                   static_cast<off_t>(offset + done));
    if (length == 0) break;
    if (length < 0 && errno != EINTR) throw_system_error(errno);
    if (length > 0) done += static_cast<size_t>(length);
  }
  return done;
}

}  // namespace willrun::host
