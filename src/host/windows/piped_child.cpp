#include "host/piped_child.h"

#include <algorithm>
#include <array>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/format.h"
#include "host/windows/command_line.h"
#include "host/windows/job.h"

namespace willrun::host {
namespace piped {

struct Closer {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, Closer>;

struct Pipe {
  Handle reader;
  Handle writer;

  explicit Pipe(size_t capacity) {
    HANDLE from = nullptr;
    HANDLE to = nullptr;
    if (CreatePipe(&from, &to, nullptr, static_cast<DWORD>(capacity)) == 0)
      throw Error("cannot make a pipe: " + describe_error(GetLastError()));
    reader.reset(from);
    writer.reset(to);
  }

  /// What is there now, without waiting.
  [[nodiscard]] size_t take(std::span<char> out) const {
    DWORD length = 0;
    if (PeekNamedPipe(reader.get(), nullptr, 0, nullptr, &length, nullptr) == 0 || length == 0)
      return 0;
    const auto most = static_cast<DWORD>(std::min<size_t>(length, out.size()));
    return ReadFile(reader.get(), out.data(), most, &length, nullptr) != 0 ? length : 0;
  }
};

namespace {

/// The child inherits these three handles alone, and so none of another thread's pipes.
PROCESS_INFORMATION start_suspended(const std::vector<std::string>& words,
                                    const Variables& variables, std::array<HANDLE, 3> streams) {
  for (HANDLE stream : streams)
    SetHandleInformation(stream, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<char> storage(size);
  STARTUPINFOEXW startup{
      .StartupInfo = {.cb = sizeof(STARTUPINFOEXW),
                      .dwFlags = STARTF_USESTDHANDLES,
                      .hStdInput = streams[0],
                      .hStdOutput = streams[1],
                      .hStdError = streams[2]},
      .lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage.data())};
  InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size);
  UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                            static_cast<void*>(streams.data()), sizeof streams, nullptr, nullptr);
  PROCESS_INFORMATION child{};
  const bool started = CreateProcessW(nullptr, command_line(words).data(), nullptr, nullptr, TRUE,
                                      CREATE_UNICODE_ENVIRONMENT | CREATE_SUSPENDED |
                                          CREATE_NO_WINDOW | EXTENDED_STARTUPINFO_PRESENT,
                                      environment_block(variables).data(), nullptr,
                                      &startup.StartupInfo, &child) != 0;
  const DWORD error = GetLastError();
  DeleteProcThreadAttributeList(startup.lpAttributeList);
  if (!started) throw Error(formatted("cannot start {}: {}", words.front(), describe_error(error)));
  return child;
}

}  // namespace
}  // namespace piped

struct PipedChild::State {
  piped::Pipe output{size_t{4} << 20U};  // enough for one tick of the system's clock
  piped::Pipe error{size_t{64} << 10U};
  piped::Handle process;
  piped::Handle job;  // closing it ends the child and all that it started
  std::string errors;
  std::optional<int> status;
};

PipedChild::PipedChild(const std::string& program, const std::vector<std::string>& arguments,
                       const Variables& variables, std::string input)
    : state_(std::make_unique<State>()) {
  // The pipe holds all of the input, so writing it cannot wait.
  const std::string text = std::move(input);
  piped::Pipe given(text.size() + 4096);
  DWORD written = 0;
  if (!text.empty())
    WriteFile(given.writer.get(), text.data(), static_cast<DWORD>(text.size()), &written, nullptr);
  given.writer.reset();

  std::vector<std::string> words = arguments;
  words.insert(words.begin(), program);
  std::ranges::replace(words.front(), '/', '\\');  // cmd, which runs a .cmd, takes "/" for a flag
  const PROCESS_INFORMATION child = piped::start_suspended(
      words, variables,
      {given.reader.get(), state_->output.writer.get(), state_->error.writer.get()});
  state_->output.writer.reset();
  state_->error.writer.reset();
  state_->process.reset(child.hProcess);
  state_->job.reset(resume_in_job(child));
  CloseHandle(child.hThread);
}

PipedChild::~PipedChild() { TerminateProcess(state_->process.get(), 1); }

// An anonymous pipe cannot be waited on, so this waits on the process in short steps.
std::optional<size_t> PipedChild::read(std::span<char> out,
                                       std::chrono::steady_clock::time_point end) {
  State& state = *state_;
  std::array<char, kMostErrorBytes> block{};
  while (true) {
    throw_if_cancelled();
    const size_t said = state.error.take(block);
    state.errors.append(block.data(), std::min(said, kMostErrorBytes - state.errors.size()));
    const size_t length = state.output.take(out);
    if (length > 0 || state.status) return length;
    if (WaitForSingleObject(state.process.get(), 1) == WAIT_OBJECT_0) {
      DWORD code = 0;
      GetExitCodeProcess(state.process.get(), &code);
      state.status = static_cast<int>(code);
    } else if (std::chrono::steady_clock::now() >= end) {
      return std::nullopt;
    }
  }
}

int PipedChild::status() const { return state_->status.value_or(0); }

const std::string& PipedChild::errors() const { return state_->errors; }

}  // namespace willrun::host
