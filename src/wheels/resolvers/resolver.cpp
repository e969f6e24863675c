#include "wheels/resolvers/resolver.h"

#include <array>
#include <chrono>

#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "host/piped_child.h"

namespace willrun {

ResolverOutput run_resolver(const std::string& program, const std::vector<std::string>& arguments,
                            const Variables& variables, std::string input) {
  constexpr size_t kLargestOutput = 256U << 20U;
  host::PipedChild child(program, arguments, variables, std::move(input));
  std::string text;
  std::array<char, 16384> block{};
  while (const size_t length =
             child.read(block, std::chrono::steady_clock::time_point::max()).value_or(0)) {
    text.append(block.data(), length);
    if (text.size() > kLargestOutput) throw Error(program + " wrote over 256 MiB");
  }
  std::string errors = child.errors();
  // A URL that is cut short may have lost the "@" by which its login is recognised.
  if (errors.size() == host::PipedChild::kMostErrorBytes)
    errors.resize(errors.find_last_of(" \n") + 1);
  return {child.status(), std::move(text), without_colour(errors)};
}

std::string requirements_text(const std::vector<RequirementLine>& lines) {
  std::string text;
  for (const RequirementLine& line : lines) text += line.text + "\n";
  return text;
}

void throw_unresolved(const std::string& tool, const std::string& reason) {
  constexpr size_t kLongestReason = 1000;
  const std::string safe = without_url_secrets(reason);
  std::string line;
  for (const std::string_view word : split(safe, " \t\r\n")) {
    if (word.find_first_not_of('^') == std::string_view::npos) continue;  // it pointed at a column
    const bool is_full = line.size() + word.size() > kLongestReason;
    line += formatted(" {}", is_full ? "..." : word);
    if (is_full) break;
  }
  throw Error(
      formatted("{} cannot resolve it:{}", tool, line.empty() ? " it gave no reason" : line));
}

Version system_release(const HostInfo& host) {
  if (host.platform.os == "macos") return host.os_version.value_or(Version{40, 0});
  if (host.libc && host.libc->version) return *host.libc->version;
  return host.libc && host.libc->kind == Libc::Musl ? Version{1, 2} : Version{2, 60};
}

}  // namespace willrun
