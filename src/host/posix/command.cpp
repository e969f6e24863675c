#include "host/command.h"

#include <cerrno>
#include <csignal>
#include <system_error>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/format.h"
#include "host/posix/descendants.h"
#include "host/posix/held_signals.h"
#include "host/posix/spawn.h"

namespace willrun::host {
namespace {

using Clock = std::chrono::steady_clock;
using Ending = CommandResult::Ending;

/// They are held during a run, so that none can slip between checks.
std::vector<int> signals_that_end_a_run() {
  std::vector signals = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT};
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) signals.push_back(SIGHUP);  // nohup stays in force
  return signals;
}

pid_t start(const std::vector<std::string>& words, const Variables& variables,
            const std::string& log, const sigset_t& mask) {
  constexpr mode_t kMode = 0666;
  const int output = ::open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, kMode);
  if (output < 0) throw Error(formatted("{}: {}", log, std::generic_category().message(errno)));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  // POSIX_SPAWN_SETSID. glibc before 2.26 refuses it, and the child then gets only its own group.
  constexpr int kNewSession = 0x80;
  if (posix_spawnattr_setflags(&attributes, kNewSession | POSIX_SPAWN_SETSIGMASK) != 0)
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, words.front().c_str(), &actions, &attributes,
                   ArgumentArray(words).pointers(), ArgumentArray(variables).pointers());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  ::close(output);
  if (error != 0)
    throw Error(
        formatted("cannot start {}: {}", words.front(), std::generic_category().message(error)));
  return child;
}

/// It leaves the child unreaped, so that its group's number is not given to another.
CommandResult wait_for(pid_t child, const HeldSignals& signals, Clock::time_point end) {
  while (true) {
    siginfo_t state{};
    ::waitid(P_PID, static_cast<id_t>(child), &state, WEXITED | WNOHANG | WNOWAIT);
    if (state.si_pid == child)
      return {state.si_code == CLD_EXITED ? Ending::Exited : Ending::Signalled, state.si_status};
    if (Clock::now() >= end) return {Ending::TimedOut};
    const int signal = signals.take(end - Clock::now());
    if (signal > 0 && signal != SIGCHLD) return {Ending::Interrupted, signal};
  }
}

}  // namespace

CommandResult run_command(const std::vector<std::string>& words, const Variables& variables,
                          const std::string& log, std::chrono::milliseconds limit) {
  constexpr std::chrono::seconds kGrace{2};
  const std::vector<pid_t>& inherited = adopt_descendants();
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const HeldSignals signals(signals_that_end_a_run());
  const pid_t child = start(words, variables, log, signals.before());
  CommandResult result = wait_for(child, signals, Clock::now() + limit);
  if (result.ending == Ending::TimedOut || result.ending == Ending::Interrupted) {
    ::kill(-child, SIGTERM);
    const CommandResult after = wait_for(child, signals, Clock::now() + kGrace);
    if (after.ending == Ending::Interrupted) result = after;
  }
  ::kill(-child, SIGKILL);
  ::waitpid(child, nullptr, WNOHANG);
  kill_descendants(inherited);
  return result;
}

}  // namespace willrun::host
