// The child stays in our process group, so that Ctrl-C reaches it and a credential helper can ask
// for a passphrase on the terminal. It counts as ended when it exits and not when its pipes close,
// because an agent that it started may hold them for hours.

#include "host/piped_child.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/format.h"
#include "host/posix/spawn.h"

namespace willrun::host {
namespace piped {

class Pipe {
 public:
  Pipe() {
    if (::pipe2(ends_.data(), O_CLOEXEC) != 0)
      throw Error("cannot make a pipe: " + std::generic_category().message(errno));
  }
  ~Pipe() {
    close_reader();
    close_writer();
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  Pipe(Pipe&&) = delete;
  Pipe& operator=(Pipe&&) = delete;

  // Each is -1 once it is closed, which poll passes over.
  [[nodiscard]] int reader() const { return ends_[0]; }
  [[nodiscard]] int writer() const { return ends_[1]; }
  void close_reader() { close(ends_[0]); }
  void close_writer() { close(ends_[1]); }

  /// What is there now, without waiting.
  size_t take(std::span<char> out) {
    if (reader() < 0) return 0;
    const ssize_t length = ::read(reader(), out.data(), out.size());
    if (length > 0) return static_cast<size_t>(length);
    if (length == 0 || (errno != EAGAIN && errno != EINTR)) close_reader();
    return 0;
  }

 private:
  static void close(int& end) {
    if (end >= 0) ::close(end);
    end = -1;
  }

  std::array<int, 2> ends_{};
};

}  // namespace piped

struct PipedChild::State {
  piped::Pipe input;  // its reader stays open here too, so that writing cannot raise SIGPIPE
  piped::Pipe output;
  piped::Pipe error;
  std::string unsent;
  std::string errors;
  pid_t child = 0;
  std::optional<int> status;

  void send_input() {
    if (input.writer() < 0) return;
    const ssize_t length = ::write(input.writer(), unsent.data(), unsent.size());
    if (length > 0) unsent.erase(0, static_cast<size_t>(length));
    if (unsent.empty()) input.close_writer();
  }

  void take_errors() {
    std::array<char, kMostErrorBytes> block{};
    const size_t length = error.take(block);
    errors.append(block.data(), std::min(length, kMostErrorBytes - errors.size()));
  }

  void look_for_end() {
    int code = 0;
    const pid_t ended = ::waitpid(child, &code, WNOHANG);
    if (ended == 0 || (ended < 0 && errno == EINTR)) return;
    take_errors();
    if (ended == child) {
      status = WIFSIGNALED(code) ? 128 + WTERMSIG(code) : WEXITSTATUS(code);
    } else {
      status = errors.empty() ? 0 : 1;  // a host that ignores SIGCHLD has thrown the real one away
    }
  }
};

PipedChild::PipedChild(const std::string& program, const std::vector<std::string>& arguments,
                       const Variables& variables, std::string input)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.unsent = std::move(input);
  for (const int ours : {state.input.writer(), state.output.reader(), state.error.reader()})
    ::fcntl(ours, F_SETFL, O_NONBLOCK);
  // The child can then run well ahead of its reader. Where this is refused, it is only slower.
  ::fcntl(state.output.reader(), F_SETPIPE_SZ, 1 << 20);

  std::vector<std::string> words = arguments;
  words.insert(words.begin(), program);
  const int error =
      spawn_helper(state.child, program, std::move(words), variables,
                   {state.input.reader(), state.output.writer(), state.error.writer()});
  if (error != 0)
    throw Error(formatted("cannot start {}: {}", program, std::generic_category().message(error)));
  state.output.close_writer();
  state.error.close_writer();
  state.send_input();
}

PipedChild::~PipedChild() {
  if (state_->status || ::waitpid(state_->child, nullptr, WNOHANG) != 0) return;
  ::kill(state_->child, SIGKILL);
  while (::waitpid(state_->child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<size_t> PipedChild::read(std::span<char> out,
                                       std::chrono::steady_clock::time_point end) {
  State& state = *state_;
  while (true) {
    throw_if_cancelled();
    const size_t length = state.output.take(out);
    if (length > 0 || state.status) return length;
    state.look_for_end();
    if (state.status) continue;  // for what it wrote last
    if (std::chrono::steady_clock::now() >= end) return std::nullopt;

    std::array<pollfd, 3> events = {{{state.output.reader(), POLLIN, 0},
                                     {state.error.reader(), POLLIN, 0},
                                     {state.input.writer(), POLLOUT, 0}}};
    // In milliseconds. A child that has closed its output is about to exit.
    ::poll(events.data(), events.size(), state.output.reader() < 0 ? 1 : 50);
    if (events[1].revents != 0) state.take_errors();
    if (events[2].revents != 0) state.send_input();
  }
}

int PipedChild::status() const { return state_->status.value_or(0); }

const std::string& PipedChild::errors() const { return state_->errors; }

}  // namespace willrun::host
