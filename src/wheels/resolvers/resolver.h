#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "wheels/resolution.h"
#include "wheels/resolvers/requirements_file.h"

// What the two resolvers share.

namespace willrun {

struct ResolverJob {
  const ResolveRequest& request;
  std::vector<RequirementLine> lines;
  std::vector<std::string> left_out;  // packages whose lines were taken out of those
  std::string scratch;                // a folder for the job alone
};

struct ResolverOutput {
  int status = 0;
  std::string text;
  std::string errors;
};

/// Waits for as long as it takes, since both tools give up on a silent server by themselves.
ResolverOutput run_resolver(const std::string& program, const std::vector<std::string>& arguments,
                            const Variables& variables, std::string input = {});

std::string requirements_text(const std::vector<RequirementLine>& lines);

/// Throws Error, with `reason` as one line and without its secrets.
[[noreturn]] void throw_unresolved(const std::string& tool, const std::string& reason);

/// The release of its C library or of macOS; one that suits every wheel where that is open.
Version system_release(const HostInfo& host);

std::optional<ResolvedRequirements> resolve_with_uv(const std::string& uv, ResolverJob job);

/// Throws NoPip if that interpreter has none.
std::optional<ResolvedRequirements> resolve_with_pip(const std::string& python,
                                                     const ResolverJob& job);
struct NoPip : std::exception {};

}  // namespace willrun
