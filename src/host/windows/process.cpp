#include "host/process.h"

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "host/files.h"
#include "host/windows/wide.h"

// This needs windows.h first.
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>

namespace willrun::host {
namespace {

HANDLE handle_of(std::FILE* stream) {
  return GetStdHandle(stream == stderr ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE);
}

/// Windows' shells leave `dist\*.whl` to the program. Only the last part may have a wildcard.
std::vector<std::string> expand(const std::string& argument) {
  const std::string_view pattern = base_name(argument);
  const std::string folder = argument.substr(0, argument.size() - pattern.size());
  if (pattern.find('*') == std::string_view::npos || !exists(folder + ".")) return {argument};
  std::vector<std::string> paths;
  for (const FolderEntry& entry : list_folder(folder + ".")) {
    if (matches_pattern(lower(entry.name), lower(pattern))) paths.push_back(folder + entry.name);
  }
  return paths.empty() ? std::vector{argument} : paths;
}

}  // namespace

std::vector<std::string> program_arguments(std::span<char*> /*arguments*/) {
  int count = 0;
  wchar_t** words = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> arguments;
  for (int i = 1; i < count; ++i) {
    for (std::string& word : expand(from_wide(words[i]))) arguments.push_back(std::move(word));
  }
  LocalFree(static_cast<void*>(words));
  return arguments;
}

// Names are folded to upper case, as Windows ignores their case.
Variables environment() {
  Variables variables;
  wchar_t* block = GetEnvironmentStringsW();
  for (const wchar_t* entry = block; *entry != L'\0'; entry += std::wcslen(entry) + 1) {
    std::wstring text = entry;
    const size_t equals = text.find(L'=', 1);
    if (equals == std::wstring::npos) continue;
    CharUpperBuffW(text.data(), static_cast<DWORD>(equals));
    variables.emplace(from_wide(text.substr(0, equals)), from_wide(text.substr(equals + 1)));
  }
  FreeEnvironmentStringsW(block);
  return variables;
}

std::optional<std::string> environment_variable(const std::string& name) {
  // Not getenv: a host such as Python has a C library of its own, whose changes ours cannot see.
  const std::wstring wide_name = to_wide(name);
  const DWORD size = GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0);
  if (size == 0) return std::nullopt;
  std::wstring value(size, L'\0');
  value.resize(GetEnvironmentVariableW(wide_name.c_str(), value.data(), size));
  return from_wide(value);
}

std::optional<std::string> settings_folder() { return environment_variable("APPDATA"); }

std::string host_name() {
  std::array<wchar_t, 256> name{};
  DWORD size = name.size();
  return GetComputerNameExW(ComputerNameDnsHostname, name.data(), &size) != 0
             ? from_wide(name.data())
             : "";
}

Platform platform() {
  SYSTEM_INFO info{};
  GetNativeSystemInfo(&info);
  return {
      .os = "windows",
      .cpu = info.wProcessorArchitecture == PROCESSOR_ARCHITECTURE_ARM64 ? "aarch64" : "x86_64"};
}

std::optional<size_t> terminal_width(std::FILE* stream) {
  HANDLE handle = handle_of(stream);
  DWORD mode = 0;
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  // A console that cannot show colours is treated as a file.
  if (GetConsoleMode(handle, &mode) == 0 || GetConsoleScreenBufferInfo(handle, &screen) == 0 ||
      SetConsoleMode(handle, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) == 0) {
    return std::nullopt;
  }
  return static_cast<size_t>(screen.srWindow.Right - screen.srWindow.Left);
}

void read_standard_input_as_bytes() { _setmode(_fileno(stdin), _O_BINARY); }

void write_text(std::FILE* stream, std::string_view text) {
  HANDLE handle = handle_of(stream);
  DWORD mode = 0;
  DWORD written = 0;
  bool done = false;
  if (GetConsoleMode(handle, &mode) != 0) {  // whatever its code page is
    const std::wstring wide = to_wide(text);
    done =
        WriteConsoleW(handle, wide.data(), static_cast<DWORD>(wide.size()), &written, nullptr) != 0;
  } else {
    done = WriteFile(handle, text.data(), static_cast<DWORD>(text.size()), &written, nullptr) != 0;
  }
  if (!done && !text.empty()) throw Error(describe_error(GetLastError()));
}

}  // namespace willrun::host
