#include "host/child.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/posix/spawn.h"

namespace willrun::host {
namespace {

using Clock = std::chrono::steady_clock;

int parent_channel = STDOUT_FILENO;

ChildEnding read_until(int input, Clock::time_point end, const OutputReader& read) {
  constexpr int64_t kLongestWait = 50;  // milliseconds, so that cancellation is noticed
  std::array<char, 16384> buffer{};
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()).count();
    if (left <= 0 || is_cancelled()) return ChildEnding::TimedOut;
    pollfd waiting{input, POLLIN, 0};
    if (::poll(&waiting, 1, static_cast<int>(std::min<int64_t>(left, kLongestWait))) <= 0) continue;
    const ssize_t length = ::read(input, buffer.data(), buffer.size());
    if (length < 0 && errno == EINTR) continue;
    if (length <= 0) return ChildEnding::Died;
    if (read({buffer.data(), static_cast<size_t>(length)})) return ChildEnding::Finished;
  }
}

/// A process stuck inside a wedged driver outlives SIGKILL, so this gives up on it.
std::optional<int> reap(pid_t child) {
  using std::chrono::microseconds;
  constexpr microseconds kLongestPause{100'000};
  for (microseconds pause{20}; pause < kLongestPause; pause += pause / 2) {
    int status = 0;
    const pid_t ended = ::waitpid(child, &status, WNOHANG);
    if (ended == child) return status;
    if (ended < 0 && errno != EINTR) break;
    std::this_thread::sleep_for(pause);
  }
  return std::nullopt;
}

}  // namespace

std::string probe_program() {
  // The kernel's name for the mapping, since the loader's may be relative to a folder long left.
  const auto address = std::bit_cast<uintptr_t>(&probe_program);
  const std::string maps = read_front("/proc/self/maps", size_t{64} << 20U).value_or("");
  std::string folder = "/";
  for (const std::string_view line : split(maps, "\n")) {
    const auto range = split(line.substr(0, line.find(' ')), "-");
    const size_t slash = line.find('/');
    if (range.size() == 2 && slash != std::string_view::npos &&
        parse_number(range[0], 16) <= address && address < parse_number(range[1], 16))
      folder = parent_path(line.substr(slash));
  }
  const std::string installed = folder + "/willrun/willrun-probe";
  return exists(installed) ? installed : folder + "/willrun-probe";
}

ChildResult run_child(const std::string& program, const std::vector<std::string>& arguments,
                      const Variables& variables, std::chrono::milliseconds deadline,
                      const OutputReader& read) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    return {ChildEnding::NotStarted, std::generic_category().message(errno)};
  pid_t child = 0;
  std::vector<std::string> words = arguments;
  words.insert(words.begin(), "willrun");
  const int error = spawn_helper(child, program.empty() ? "/proc/self/exe" : program,
                                 std::move(words), variables, {-1, ends[1], ends[1]});
  ::close(ends[1]);
  ChildResult result{ChildEnding::NotStarted, std::generic_category().message(error)};
  if (error == 0) {
    result = {read_until(ends[0], Clock::now() + deadline, read)};
    ::kill(child, SIGKILL);
    const std::optional<int> status = reap(child);
    if (result.ending == ChildEnding::Died && status) {
      result.detail = WIFSIGNALED(*status) ? formatted("signal {}", WTERMSIG(*status))
                                           : formatted("exit status {}", WEXITSTATUS(*status));
    }
  }
  ::close(ends[0]);
  throw_if_cancelled();
  return result;
}

void become_child() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have died before that, and then no one reads the pipe.
  pollfd channel{STDOUT_FILENO, 0, 0};
  if (::poll(&channel, 1, 0) > 0) ::_exit(1);
  if (::chdir("/") != 0) ::_exit(1);  // so that no library loads from the user's folder
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  parent_channel = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

void write_to_parent(std::string_view text) {
  if (::write(parent_channel, text.data(), text.size()) < 0) ::_exit(1);
}

SharedLibrary::SharedLibrary(const std::string& path)
    : handle_(::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Error(::dlerror());
}

void* SharedLibrary::find(const char* name) const { return ::dlsym(handle_, name); }

}  // namespace willrun::host
