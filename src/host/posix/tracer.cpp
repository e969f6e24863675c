// A process may trace its own children even in a container with the default permissions. No system
// call is traced, so a thread stops only when it starts, ends, runs a program, gets a signal or
// meets one of the dynamic linker's breakpoints. Each stop must end with the thread going on just
// as it would have without us.

#include "host/posix/tracer.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "host/linux/running_process.h"

namespace willrun::host {
namespace {

// PTRACE_O_EXITKILL and PTRACE_EVENT_STOP, which Linux 3.8 has but glibc 2.17's headers lack.
constexpr uint64_t kExitKill = 1U << 20U;
constexpr int kEventStop = 128;

uint64_t event_message(pid_t thread) {
  unsigned long message = 0;
  ::ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &message);
  return message;
}

uint64_t status_field(pid_t thread, std::string_view key, int base = 10) {
  const std::string status = read_front(formatted("/proc/{}/status", thread), 8192).value_or("");
  return parse_number(value_of(status, key, ':'), base).value_or(0);
}

std::optional<CpuFault> fault_of(int signal) {
  switch (signal) {
    case SIGILL: return CpuFault::IllegalInstruction;
    case SIGSEGV: return CpuFault::Segmentation;
    case SIGBUS: return CpuFault::Bus;
    case SIGFPE: return CpuFault::Arithmetic;
    default: return std::nullopt;
  }
}

/// A process can have only one tracer.
bool is_tracer(std::string_view name) {
  constexpr std::array<std::string_view, 12> kPatterns = {"gdb",       "gdb-*", "*-gdb",  "rocgdb*",
                                                          "gdbserver", "lldb*", "strace", "ltrace",
                                                          "py-spy",    "rr",    "nsys",   "proot"};
  return std::ranges::any_of(kPatterns, [&](auto each) { return matches_pattern(name, each); });
}

/// The kernel withholds those privileges from a traced process, and libcuda itself runs such a
/// program, nvidia-modprobe.
bool gains_privileges(const std::string& program) {
  struct stat file{};
  return ::geteuid() != 0 && ::stat(program.c_str(), &file) == 0 &&
         (file.st_mode & (S_ISUID | S_ISGID)) != 0;
}

/// These read their keys through stderr, and no key reaches our pseudo-terminal.
bool is_pager_on_terminal(std::string_view name, pid_t process) {
  return (name == "less" || name == "more") && is_program("/bin/sh") &&
         link_target(formatted("/proc/{}/fd/2", process)).starts_with("/dev/pts/");
}

const CodeMapping* mapping_at(const std::vector<CodeMapping>& mappings, uint64_t address) {
  return find_first(mappings, [&](const CodeMapping& each) {
    return each.start <= address && address < each.end;
  });
}

}  // namespace

void Tracer::attach(pid_t child) {
  // Without a tracer the breakpoints would be fatal, so the command ends if this process is killed.
  constexpr uint64_t kOptions = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                                PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | kExitKill;
  child_ = child;
  if (::ptrace(PTRACE_SEIZE, child, nullptr, kOptions) == 0) {
    threads_[child] = {std::make_shared<Process>(Process{.id = child})};
    return;
  }
  run_->blind_spots.push_back(
      formatted("willrun could read only the command's output, because ptrace was refused ({})",
                std::generic_category().message(errno)));
}

/// A new thread's first stop may be reported before its creator's.
Tracer::Thread& Tracer::thread_of(pid_t id, std::optional<pid_t> creator) {
  if (const auto known = threads_.find(id); known != threads_.end()) return known->second;
  const auto process_id = static_cast<pid_t>(status_field(id, "Tgid"));
  if (!creator)
    creator = process_id != id ? process_id : static_cast<pid_t>(status_field(id, "PPid"));
  const auto* relative = find_first(threads_, [&](const auto& each) {
    return each.first == creator || each.second.process->id == creator;
  });
  std::shared_ptr<Process> process = relative != nullptr ? relative->second.process : nullptr;
  if (!process || process_id == id) {
    process = std::make_shared<Process>(process ? *process : Process{});
    process->id = process_id;
    process->fault.reset();
    process->stepping = 0;
  }
  return threads_[id] = {std::move(process)};
}

WatchedProgram& Tracer::program_of(const Process& process) {
  if (process.program) return run_->programs[*process.program];
  return unrecorded_ = {};
}

std::optional<size_t> Tracer::note_program(pid_t id) {
  constexpr size_t kMostOfOnePath = 16;
  constexpr size_t kMostPrograms = 512;
  RunningProcess process;
  try {
    process = read_running_process(static_cast<uint64_t>(id));
  } catch (const Error&) {
    return std::nullopt;  // it was killed, or its program may not be read
  }
  if (!process.root.empty()) {
    add_unique(run_->blind_spots,
               "What ran under another root folder, as in a container, was not judged; start "
               "willrun run inside it");
    return std::nullopt;
  }
  std::vector<WatchedProgram>& programs = run_->programs;
  size_t alike = 0;
  for (size_t i = 0; i < programs.size(); ++i) {
    const WatchedProgram& each = programs[i];
    if (each.path != process.program || each.invoked_as != process.invoked_as) continue;
    if (each.variables == process.variables || ++alike == kMostOfOnePath) return i;
  }
  if (programs.size() == kMostPrograms) {
    add_unique(run_->blind_spots,
               formatted("Only the first {} different programs were watched", kMostPrograms));
    return std::nullopt;
  }
  programs.push_back({std::move(process.program), std::move(process.invoked_as),
                      std::move(process.folder), std::move(process.variables)});
  return programs.size() - 1;
}

/// A new program starts in its dynamic linker, if it has one.
std::optional<LinkerWatch> Tracer::watch_linker(const Tracee& tracee) {
  const std::vector<CodeMapping> mappings = read_code_mappings(static_cast<uint64_t>(tracee.id()));
  const CodeMapping* linker = mapping_at(mappings, tracee.next_instruction());
  if (linker == nullptr || !base_name(linker->path).starts_with("ld")) return std::nullopt;
  return LinkerWatch::start(tracee, [&](std::string_view name) {
    const auto [entry, is_new] = symbols_.try_emplace({linker->path, std::string(name)});
    if (is_new) entry->second = (*find_)(linker->path, name);
    const std::optional<uint64_t> address = entry->second;
    return address ? std::optional(linker->file_start + *address) : std::nullopt;
  });
}

void Tracer::finish(Process& process, bool has_given_up) {
  if (process.linker) {
    process.linker->finish(program_of(process), has_given_up);
  } else if (process.program) {
    // Of musl's linker, and of a static program, only the outcome can be seen.
    std::vector<std::string> paths;
    for (CodeMapping& each : read_code_mappings(static_cast<uint64_t>(process.id)))
      paths.push_back(std::move(each.path));
    add_libraries(program_of(process), paths);
  }
}

void Tracer::take_exec(pid_t id) {
  // The thread that made the call has taken over the id of its process.
  if (const auto former = threads_.extract(static_cast<pid_t>(event_message(id)))) {
    Process& old = *former.mapped().process;
    if (old.linker) finish(old);
  }
  const auto process = std::make_shared<Process>(Process{.id = id});
  threads_[id] = {process};
  const std::string program = formatted("/proc/{}/exe", id);
  const std::string name(base_name(link_target(program)));
  std::optional<Tracee> tracee = Tracee::of(id);
  const bool is_privileged = gains_privileges(program);
  if (is_privileged && tracee) tracee->repeat_exec();
  const bool is_pager = tracee && !is_privileged && is_pager_on_terminal(name, id);
  if (is_pager && tracee)
    tracee->repeat_exec(
        {"/bin/sh", "-c", R"((: <>/dev/tty) 2>&- && exec 2<>/dev/tty; exec "$0" "$@")"});
  const bool is_blind_spot = is_tracer(name) || name == "sudo";
  if (is_blind_spot)
    add_unique(run_->blind_spots, formatted("What {} ran could not be watched", name));
  if (is_privileged || is_pager || is_blind_spot || is_leaving_) {
    let_go(id);
    return;
  }
  process->program = note_program(id);
  if (tracee && process->program) process->linker = watch_linker(*tracee);
  resume(id);
}

void Tracer::take_exit(pid_t id) {
  constexpr int kLinkerGaveUp = 127;
  constexpr size_t kMostCrashes = 8;
  const auto status = static_cast<int>(event_message(id));
  const std::shared_ptr<Process> process = thread_of(id).process;
  if (std::optional<Fault> fault = status != 0 ? std::exchange(process->fault, {}) : std::nullopt) {
    Crash& crash = fault->crash;
    const std::vector<CodeMapping> mappings = read_code_mappings(static_cast<uint64_t>(id));
    if (const CodeMapping* code = mapping_at(mappings, fault->address)) {
      crash.file = code->path;
      crash.offset = fault->address - code->file_start;
    }
    const CodeMapping* caller = mapping_at(mappings, fault->return_address);
    if (caller != nullptr && caller->path != crash.file) crash.caller = caller->path;
    crash.program = link_target(formatted("/proc/{}/exe", id));
    crash.is_fatal = WIFSIGNALED(status) && WTERMSIG(status) == fault->signal;
    if (run_->crashes.size() == kMostCrashes) run_->crashes.pop_back();  // the last may matter most
    run_->crashes.push_back(std::move(crash));
  }
  if (id == process->id || status != 0 || process.use_count() == 2)
    finish(*process, WIFEXITED(status) && WEXITSTATUS(status) == kLinkerGaveUp);
  let_go(id);
}

/// A signal for the whole process group reaches the child twice: directly, and through us.
bool Tracer::is_duplicate(const siginfo_t& info) {
  constexpr std::chrono::milliseconds kSameSending{200};
  if (info.si_signo == SIGWINCH || info.si_signo == SIGCHLD) return false;
  const Delivery now{info.si_signo, info.si_code == SI_USER && info.si_pid == ::getpid(),
                     std::chrono::steady_clock::now()};
  const Delivery last = std::exchange(last_delivery_, now);
  if (last.signal != now.signal || last.is_forwarded == now.is_forwarded ||
      now.time - last.time > kSameSending)
    return false;
  last_delivery_ = {};
  return true;
}

void Tracer::take_signal(pid_t id, int signal) {
  constexpr size_t kLongestInstruction = 16;
  Thread& thread = thread_of(id);
  Process& process = *thread.process;
  siginfo_t info{};
  ::ptrace(PTRACE_GETSIGINFO, id, nullptr, &info);
  const bool is_from_cpu = info.si_code > 0;
  const std::optional<CpuFault> fault = is_from_cpu ? fault_of(signal) : std::nullopt;
  const bool is_trap = signal == SIGTRAP && is_from_cpu;
  std::optional<Tracee> tracee =
      is_trap || fault || thread.is_stepping ? Tracee::of(id) : std::nullopt;

  if (std::exchange(thread.is_stepping, false)) {
    // If another signal has come first, the thread will meet the breakpoint again.
    if (--process.stepping == 0 && tracee && process.linker && !is_leaving_)
      process.linker->set_breakpoints(*tracee);
    if (is_trap) signal = 0;
  } else if (is_trap && tracee && process.linker &&
             process.linker->take_trap(*tracee, program_of(process))) {
    thread.is_stepping = true;
    ++process.stepping;
    signal = 0;
  }
  if (fault && tracee) {
    const uint64_t address = tracee->next_instruction();
    process.fault = {{.fault = *fault, .code = tracee->read_bytes(address, kLongestInstruction)},
                     signal,
                     address,
                     tracee->return_address()};
  }
  if (signal != 0 && process.id == child_ && is_duplicate(info)) signal = 0;
  resume(id, signal);
}

void Tracer::resume(pid_t id, int signal) {
  const Thread& thread = thread_of(id);
  const auto has_trap_waiting = [&] {
    return (status_field(id, "SigPnd", 16) & (1U << (SIGTRAP - 1U))) != 0;
  };
  if (!is_leaving_ || has_trap_waiting()) {
    ::ptrace(thread.is_stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, id, nullptr,
             static_cast<uint64_t>(signal));
    return;
  }
  Process& process = *thread.process;
  const auto tracee = Tracee::of(id);
  if (tracee && process.linker) process.linker->remove_breakpoints(*tracee);
  if (id == process.id) finish(process);
  let_go(id, signal);
}

void Tracer::let_go(pid_t id, int signal) {
  ::ptrace(PTRACE_DETACH, id, nullptr, static_cast<uint64_t>(signal));
  threads_.erase(id);
}

bool Tracer::take(pid_t thread, int status) {
  if (!WIFSTOPPED(status)) {
    // SIGKILL may end a thread without a last stop.
    const auto ended = threads_.extract(thread);
    if (ended && ended.mapped().process.use_count() == 1) finish(*ended.mapped().process);
    return false;
  }
  const int signal = WSTOPSIG(status);
  switch (static_cast<unsigned>(status) >> 16U) {
    case PTRACE_EVENT_EXEC: take_exec(thread); break;
    case PTRACE_EVENT_EXIT: take_exit(thread); break;
    case kEventStop:
      if (signal != SIGTRAP && !is_leaving_) {
        thread_of(thread);
        ::ptrace(PTRACE_LISTEN, thread, nullptr, nullptr);
        return true;
      }
      resume(thread);
      break;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE: {
      // The new one may have come and gone already.
      const auto created = static_cast<pid_t>(event_message(thread));
      if (status_field(created, "TracerPid") != 0) thread_of(created, thread);
      resume(thread);
      break;
    }
    default:
      if (!threads_.contains(thread)) return true;  // a child that is not traced
      take_signal(thread, signal);
  }
  return false;
}

void Tracer::start_leaving() {
  is_leaving_ = true;
  std::erase_if(threads_, [](const auto& each) {
    return ::ptrace(PTRACE_INTERRUPT, each.first, nullptr, nullptr) != 0;
  });
}

}  // namespace willrun::host
