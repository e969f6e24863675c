// The command stays in this process's group, so the terminal signals it directly. A signal that is
// sent to willrun alone, as by a scheduler, is forwarded.

#include "host/watch.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <deque>
#include <system_error>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/collections.h"
#include "base/format.h"
#include "host/posix/descendants.h"
#include "host/posix/held_signals.h"
#include "host/posix/output_relay.h"
#include "host/posix/spawn.h"
#include "host/posix/tracer.h"

namespace willrun::host {
namespace {

using std::chrono::seconds;
using std::chrono::steady_clock;

constexpr std::array kEndingSignals = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
constexpr std::array kStoppingSignals = {SIGTSTP, SIGTTIN, SIGTTOU};

std::vector<int> signals_of_a_watch() {
  std::vector signals = {SIGCHLD, SIGPIPE, SIGCONT, SIGWINCH, SIGUSR1,
                         SIGUSR2, SIGALRM, SIGXCPU, SIGABRT,  SIGPWR};
  for (int each = SIGRTMIN; each <= SIGRTMAX; ++each) signals.push_back(each);
  signals.insert(signals.end(), kEndingSignals.begin(), kEndingSignals.end());
  signals.insert(signals.end(), kStoppingSignals.begin(), kStoppingSignals.end());
  return signals;
}

bool is_ignored(int signal) {
  struct sigaction action{};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

class CommandWatch {
 public:
  CommandWatch(WatchedRun& run, const WatchHooks& hooks)
      : run_(&run), tracer_(run, hooks.find_symbol), spared_(&adopt_descendants()) {
    open_relays(hooks);
  }

  /// Returns the error of starting it, or 0.
  int run(const std::vector<std::string>& words) {
    const HeldSignals signals(signals_of_a_watch());
    const int channel = start(words, signals.before());
    while (!has_ended_) wait(signals, seconds(60));
    wait(signals, {});  // for the signal that ended it, which may come second
    // A program may well take Ctrl-C as an order, and later end as it meant to.
    run_->was_interrupted =
        interrupted_ && (run_->status != 0 || steady_clock::now() - *interrupted_ < seconds(10));
    run_->stops_shell = has_had_ctrl_c_ && run_->signal == SIGINT && ::getsid(0) != ::getpid();
    tracer_.start_leaving();
    wait_until(signals, seconds(2), [&] { return tracer_.has_left(); });
    if (run_->was_interrupted) end_descendants(signals);
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // the status must stay the command's
    while (signals.take({}) > 0) continue;

    int error = 0;
    if (::read(channel, &error, sizeof error) != sizeof error) error = 0;
    ::close(channel);
    return error;
  }

 private:
  /// Two streams that lead to one place share a relay, which keeps their order.
  void open_relays(const WatchHooks& hooks) {
    std::array<std::optional<std::pair<dev_t, ino_t>>, 3> places;
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      struct stat file{};
      if (::fstat(stream, &file) == 0) {
        places.at(static_cast<size_t>(stream)) = {file.st_dev, file.st_ino};
      } else {
        ::open("/dev/null", O_RDWR | O_CLOEXEC);  // so that no pipe of ours gets its number
      }
    }
    if (places[1])
      output_ = relays_.emplace_back(STDOUT_FILENO, hooks.read_output, run_->output_error).inlet();
    if (places[2] == places[1]) {
      errors_ = output_;
    } else if (places[2]) {
      errors_ = relays_.emplace_back(STDERR_FILENO, hooks.read_errors, run_->output_error).inlet();
    }
  }

  /// Returns a socket, on which the child reports an error of exec.
  int start(const std::vector<std::string>& words, const sigset_t& mask) {
    ArgumentArray arguments(words);
    char* const* pointers = arguments.pointers();
    const auto inherited = std::signal(SIGCHLD, SIG_DFL);
    std::array<int, 2> channel{};
    const int made = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.data());
    child_ = made == 0 ? ::fork() : -1;
    if (child_ < 0)
      throw Error(formatted("cannot start a process: {}", std::generic_category().message(errno)));
    if (child_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::close(channel[0]);
      if (output_ >= 0) ::dup2(output_, STDOUT_FILENO);
      if (errors_ >= 0) ::dup2(errors_, STDERR_FILENO);
      static_cast<void>(std::signal(SIGCHLD, inherited));
      int error = 0;
      if (::read(channel[1], &error, 1) == 0) {  // the parent has attached
        ::sigprocmask(SIG_SETMASK, &mask, nullptr);
        ::execvp(pointers[0], pointers);
      }
      error = errno;
      ::_exit(::write(channel[1], &error, sizeof error) > 0 ? 0 : 1);
    }
    ::close(channel[1]);
    tracer_.attach(child_);
    ::shutdown(channel[0], SHUT_WR);
    for (OutputRelay& relay : relays_) relay.start();
    return channel[0];
  }

  void take_events() {
    int status = 0;
    while (true) {
      const pid_t thread = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
      if (thread <= 0) return;
      const bool is_stopped = tracer_.take(thread, status);
      if (thread != child_) continue;
      is_stopped_ = is_stopped;
      if (WIFSTOPPED(status)) continue;
      has_ended_ = true;
      run_->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      run_->status = WIFSIGNALED(status) ? 128 + run_->signal : WEXITSTATUS(status);
    }
  }

  void forward(const siginfo_t& info) {
    const int signal = info.si_signo;
    if (contains(kEndingSignals, signal) && !is_ignored(signal)) interrupted_ = steady_clock::now();
    if (signal == SIGINT && info.si_code == SI_KERNEL) has_had_ctrl_c_ = true;
    if (contains(kStoppingSignals, signal)) is_asked_to_stop_ = true;
    if (signal == SIGCONT) is_asked_to_stop_ = is_stopped_ = false;
    if (has_ended_) return;
    // A hangup goes to the session's leader alone.
    bool has_reached_it = info.si_code == SI_KERNEL && signal != SIGHUP && signal != SIGALRM;
    const bool has_own_group = has_reached_it && ::getpgid(child_) == child_;
    for (const OutputRelay& relay : relays_) {
      if (signal == SIGWINCH && relay.copy_window_size()) has_reached_it = false;
    }
    if (has_own_group || !has_reached_it) ::kill(has_own_group ? -child_ : child_, signal);
  }

  void wait(const HeldSignals& signals, steady_clock::duration most) {
    siginfo_t info{};
    const int signal = signals.take(most, &info);
    if (signal > 0 && signal != SIGCHLD && signal != SIGPIPE) forward(info);
    take_events();
    // The shell waits for us, and so must see us stop once the command has.
    if (is_stopped_ && std::exchange(is_asked_to_stop_, false)) static_cast<void>(::raise(SIGSTOP));
  }

  void wait_until(const HeldSignals& signals, steady_clock::duration most,
                  const std::function<bool()>& is_done) {
    for (const auto end = steady_clock::now() + most; !is_done() && steady_clock::now() < end;)
      wait(signals, std::chrono::milliseconds(20));
  }

  void end_descendants(const HeldSignals& signals) {
    for (const pid_t each : own_children(*spared_)) ::kill(each, SIGTERM);
    wait_until(signals, seconds(2), [&] { return own_children(*spared_).empty(); });
    kill_descendants(*spared_);
  }

  WatchedRun* run_;
  Tracer tracer_;
  const std::vector<pid_t>* spared_;
  std::deque<OutputRelay> relays_;
  int output_ = -1;  // the command's ends of them
  int errors_ = -1;
  pid_t child_ = 0;
  bool has_ended_ = false;
  bool has_had_ctrl_c_ = false;
  bool is_stopped_ = false;
  bool is_asked_to_stop_ = false;
  std::optional<steady_clock::time_point> interrupted_;
};

}  // namespace

WatchedRun watch_command(const std::vector<std::string>& words, const WatchHooks& hooks) {
  WatchedRun run;
  if (const int error = CommandWatch(run, hooks).run(words); error != 0) {
    throw StartError(
        formatted("cannot start {}: {}", words.front(), std::generic_category().message(error)),
        error == ENOENT);
  }
  return run;
}

}  // namespace willrun::host
