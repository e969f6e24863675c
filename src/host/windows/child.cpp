#include "host/child.h"

#include <array>
#include <mutex>

#include "base/error.h"
#include "base/format.h"
#include "host/windows/job.h"

namespace willrun::host {
namespace {

using Clock = std::chrono::steady_clock;

HANDLE parent_channel = nullptr;

/// With null, that of the program.
std::wstring path_of(HMODULE module) {
  constexpr DWORD kLongestPath = 32768;
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), kLongestPath));
  return path;
}

/// Returns a Win32 error. The arguments are names and file paths, which cannot hold a quote.
DWORD spawn(const std::wstring& program, const std::vector<std::string>& arguments,
            const Variables& variables, HANDLE& input, PROCESS_INFORMATION& child) {
  std::wstring command = L"willrun";
  for (const std::string& argument : arguments) command += L" \"" + to_wide(argument) + L"\"";

  // One at a time, or a child would inherit another's pipe and keep it open.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  HANDLE output = nullptr;
  if (CreatePipe(&input, &output, nullptr, 1U << 16U) == 0) return GetLastError();
  SetHandleInformation(output, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  STARTUPINFOW startup{.cb = sizeof(STARTUPINFOW),
                       .dwFlags = STARTF_USESTDHANDLES,
                       .hStdOutput = output,
                       .hStdError = output};
  const bool started =
      CreateProcessW(program.c_str(), command.data(), nullptr, nullptr, TRUE,
                     CREATE_UNICODE_ENVIRONMENT | CREATE_SUSPENDED | DETACHED_PROCESS,
                     environment_block(variables).data(), nullptr, &startup, &child) != 0;
  const DWORD error = started ? 0 : GetLastError();
  CloseHandle(output);
  if (!started) CloseHandle(input);
  return error;
}

// An anonymous pipe cannot be waited on, so this waits on the process in short steps.
ChildEnding read_until(HANDLE input, HANDLE process, Clock::time_point end,
                       const OutputReader& read) {
  std::array<char, 16384> buffer{};
  for (bool ended = false; Clock::now() < end;) {
    DWORD length = 0;
    if (PeekNamedPipe(input, nullptr, 0, nullptr, &length, nullptr) != 0 && length > 0) {
      if (ReadFile(input, buffer.data(), buffer.size(), &length, nullptr) != 0 &&
          read({buffer.data(), length}))
        return ChildEnding::Finished;
    } else if (ended) {
      return ChildEnding::Died;
    } else {
      ended = WaitForSingleObject(process, 1) == WAIT_OBJECT_0;
    }
  }
  return ChildEnding::TimedOut;
}

LONG WINAPI end_at_once(EXCEPTION_POINTERS* exception) {
  TerminateProcess(GetCurrentProcess(), exception->ExceptionRecord->ExceptionCode);
  return EXCEPTION_EXECUTE_HANDLER;
}

}  // namespace

std::string probe_program() {
  HMODULE module = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      reinterpret_cast<const wchar_t*>(&parent_channel), &module);
  const std::wstring path = path_of(module);
  return from_wide(path.substr(0, path.rfind(L'\\'))) + "\\willrun-probe.exe";
}

ChildResult run_child(const std::string& program, const std::vector<std::string>& arguments,
                      const Variables& variables, std::chrono::milliseconds deadline,
                      const OutputReader& read) {
  HANDLE input = nullptr;
  PROCESS_INFORMATION child{};
  const std::wstring path = program.empty() ? path_of(nullptr) : to_wide(program);
  if (const DWORD error = spawn(path, arguments, variables, input, child))
    return {ChildEnding::NotStarted, describe_error(error)};
  HANDLE job = resume_in_job(child);

  ChildResult result{read_until(input, child.hProcess, Clock::now() + deadline, read)};
  DWORD code = 0;
  if (result.ending == ChildEnding::Died && GetExitCodeProcess(child.hProcess, &code) != 0)
    result.detail = formatted("exit status {:#x}", code);
  TerminateProcess(child.hProcess, 1);
  for (HANDLE handle : {input, child.hThread, child.hProcess, job}) CloseHandle(handle);
  return result;
}

void become_child() {
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  SetUnhandledExceptionFilter(end_at_once);
  SetDllDirectoryW(L"");  // takes the current folder out of the search
  DuplicateHandle(GetCurrentProcess(), GetStdHandle(STD_OUTPUT_HANDLE), GetCurrentProcess(),
                  &parent_channel, 0, FALSE, DUPLICATE_SAME_ACCESS);
}

void write_to_parent(std::string_view text) {
  DWORD written = 0;
  if (WriteFile(parent_channel, text.data(), static_cast<DWORD>(text.size()), &written, nullptr) ==
      0)
    ExitProcess(1);
}

SharedLibrary::SharedLibrary(const std::string& path)
    : handle_(LoadLibraryExW(to_wide(path).c_str(), nullptr,
                             LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_SYSTEM32)) {
  if (handle_ == nullptr) throw Error(describe_error(GetLastError()));
}

void* SharedLibrary::find(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

}  // namespace willrun::host
