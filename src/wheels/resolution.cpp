#include "wheels/resolution.h"

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"
#include "base/text.h"
#include "host/piped_child.h"
#include "host/process.h"
#include "host/scratch_folder.h"
#include "model/pep508.h"
#include "wheels/resolvers/requirements_file.h"
#include "wheels/resolvers/resolver.h"

namespace willrun {
namespace {

std::vector<ResolvedRequirements::Asked> asked_in(const std::vector<RequirementLine>& lines) {
  std::vector<ResolvedRequirements::Asked> asked;
  for (const RequirementLine& line : lines) {
    const std::string_view text = line.text;
    std::string name = line.name;
    if (name.empty())
      name = name_in_requirement(
          trim(text.substr(0, std::min(text.find(" --"), text.find_first_of(";@")))));
    if (name.empty()) continue;
    auto& its = asked.emplace_back(ResolvedRequirements::Asked{std::move(name), line.number});
    for (std::string_view word : split(text, " \t=")) {
      if (consume_prefix(word, "sha256:")) its.sha256.push_back(lower(word));
    }
  }
  return asked;
}

std::optional<ResolvedRequirements> run_resolver_of_user(ResolverJob job) {
  const ResolveRequest& request = job.request;
  if (const auto uv = host::find_program("uv", request.variables))
    return resolve_with_uv(*uv, std::move(job));
  for (const char* name :
       {host::kIsWindows ? "python" : "python3", host::kIsWindows ? "py" : "python"}) {
    try {
      if (const auto python = host::find_program(name, request.variables))
        return resolve_with_pip(*python, job);
    } catch (const NoPip&) {
      continue;
    }
  }
  throw Error(
      "resolving requirements takes uv, or a Python with pip, and neither is on PATH; install "
      "one, or check a lock file");
}

}  // namespace

std::optional<ResolvedRequirements> resolve_requirements(const ResolveRequest& request) {
  std::vector<RequirementLine> lines;
  if (!request.file.empty()) lines = read_requirements(request.file, request.variables);
  for (const std::string& requirement : request.requirements)
    lines.push_back(single_requirement(requirement));
  for (const std::string& folder : request.wheel_folders)
    lines.push_back(classify_requirement("--find-links " + file_url_of(folder)));

  std::vector<ResolvedRequirements::Asked> asked = asked_in(lines);
  const host::ScratchFolder scratch;
  ResolverJob job{request, {}, {}, scratch.path()};
  for (RequirementLine& line : lines) {
    // A clone is slow, may ask questions, and has the URL's login among git's arguments.
    if (line.kind == RequirementLine::Kind::Repository) {
      add_unique(job.left_out, line.name);
    } else {
      job.lines.push_back(std::move(line));
    }
  }

  std::optional<ResolvedRequirements> resolved = run_resolver_of_user(std::move(job));
  if (resolved) resolved->asked = std::move(asked);
  return resolved;
}

}  // namespace willrun
