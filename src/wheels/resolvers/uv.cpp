// uv's --no-build does not keep it from building: `-e .` and `--no-binary NAME` override it. It
// also makes uv fall back on an older release that has a wheel, which an install would not take.
//
// So uv resolves as it always does, but is given an empty environment to build in, whose
// interpreter exits before it runs anything but uv's questions about itself. Source whose metadata
// can be read stays in the lock. Any other makes uv fail, and is left out of the next attempt.

#include <algorithm>
#include <initializer_list>

#include "base/collections.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "host/files.h"
#include "host/piped_child.h"
#include "host/process.h"
#include "pyenv/packages.h"
#include "wheels/resolvers/pip_settings.h"
#include "wheels/resolvers/resolver.h"

namespace willrun {
namespace uv_tool {
namespace {

constexpr std::string_view kRefusal = "willrun builds no source";
constexpr size_t kMostSources = 100;

// Python runs each line of a .pth file as it starts. uv has no flag for a free-threaded target, and
// takes that from the interpreter.
constexpr std::string_view kStartup =
    "import os, sys; asked = 'get_interpreter_info'; "
    "sys.flags.isolated and asked in str(getattr(sys, 'orig_argv', asked)) "
    "or (os.write(2, b'{}'), os._exit(1))\n"
    "import sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = {:d}\n";

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Empty where uv has no name for it, but it is this machine's.
std::string platform_of(const HostInfo& host) {
  const auto& [os, cpu] = host.platform;
  if (os == "windows") return (cpu == "x86" ? "i686" : cpu) + "-pc-windows-msvc";
  if (os == "macos") return cpu + "-apple-darwin";
  if (cpu != "x86_64" && cpu != "aarch64") {
    if (host::platform().os == os && host::platform().cpu == cpu) return {};
    throw Error(formatted("uv cannot resolve for {}; make a lock file on such a machine", cpu));
  }
  if (host.libc && host.libc->kind == Libc::Musl) return cpu + "-unknown-linux-musl";
  const int minor = system_release(host).minor;
  const int known = minor >= 28 ? 28 : 17;
  return formatted("{}-manylinux_2_{}", cpu, minor >= 31 ? std::min(minor, 40) : known);
}

/// From "Failed to download and build `flash-attn==2.8.3`".
std::string unbuilt_package(std::string_view errors) {
  const size_t at = errors.find("build `");
  if (at == std::string_view::npos || !mentions(errors, kRefusal)) return {};
  errors.remove_prefix(at + 7);
  return normal_package_name(errors.substr(0, errors.find_first_of("= @`")));
}

bool lacked_network(std::string_view errors) {
  const std::string words = join(lower_words(errors), " ");
  return mentions(words, "network was disabled") || mentions(words, "connectivity is disabled");
}

std::string reason_in(std::string_view errors) {
  std::string reason;
  for (std::string_view line : split(errors, "\r\n")) {
    line = trim(line);
    if (consume_prefix(line, "cause:")) reason += reason.ends_with('.') ? "" : ":";
    for (const char* mark : {"error:", "\xc3\x97", "\xe2\x95\xb0\xe2\x94\x80\xe2\x96\xb6"})
      consume_prefix(line, mark);
    if (!line.starts_with("warning:")) reason += formatted(" {}", line);
  }
  return reason;
}

class Session {
 public:
  Session(std::string program, ResolverJob job)
      : program_(std::move(program)), job_(std::move(job)), variables_(job_.request.variables) {
    for (const char* name : {"UV_PYTHON", "UV_VENV_SEED", "UV_WORKING_DIR", "UV_SYSTEM_PYTHON",
                             "PYTHONPATH", "PYTHONHOME", "RUST_LOG"})
      variables_.erase(name);
    variables_["UV_PYTHON_DOWNLOADS"] = "never";
    variables_["UV_NO_WRAP"] = "1";
    if (job_.request.host.platform.os == "macos") {
      const Version release = system_release(job_.request.host);
      variables_["MACOSX_DEPLOYMENT_TARGET"] = formatted("{}.{}", release.major, release.minor);
    }
  }

  std::optional<ResolvedRequirements> resolve() {
    make_environment();
    ResolvedRequirements resolved;
    resolved.index_urls = settle_indexes();
    std::erase_if(job_.lines, [&](const RequirementLine& line) {
      if (line.kind != RequirementLine::Kind::Source) return false;
      // uv's failure would not say which of them it was.
      if (!mentions(compile({"--no-deps"}, line.text).errors, kRefusal)) return false;
      add_unique(job_.left_out, line.name);
      return true;
    });
    while (true) {
      ResolverOutput output = compile(target_options(), requirements_text(job_.lines));
      if (output.status == 0) {
        resolved.text = std::move(output.text);
        resolved.source_only = job_.left_out;
        return resolved;
      }
      if (!job_.request.may_use_network && lacked_network(output.errors)) return std::nullopt;
      std::string name = unbuilt_package(output.errors);
      if (name.empty() || contains(job_.left_out, name) || job_.left_out.size() >= kMostSources)
        throw_unresolved("uv", reason_in(output.errors));
      job_.left_out.push_back(std::move(name));
    }
  }

 private:
  [[nodiscard]] std::string environment() const { return join_path(job_.scratch, "venv"); }

  void make_environment() const {
    std::vector<std::string> arguments = {"venv",        "--quiet",      "--offline",
                                          "--no-config", "--no-project", environment()};
    ResolverOutput made = run_resolver(program_, arguments, variables_);
    // By itself, uv passes over a Python that belongs to an environment.
    const auto python3 = host::find_program(host::kIsWindows ? "python" : "python3", variables_);
    if (made.status != 0 && python3) {
      arguments.push_back("--python=" + *python3);
      made = run_resolver(program_, arguments, variables_);
    }
    if (made.status != 0) throw_unresolved("uv", reason_in(made.errors));
    const std::string lib = join_path(environment(), host::kIsWindows ? "Lib" : "lib");
    const std::vector<std::string> names = host::names_in(lib);
    if (names.size() != 1) throw Error("uv made an environment of an unknown layout");
    const std::string site = join_path(lib, names[0]) + (host::kIsWindows ? "" : "/site-packages");
    const PythonAbi python = job_.request.host.python.value_or(PythonAbi{});
    host::write_file(join_path(site, "0.pth"),
                     formatted(kStartup, kRefusal, python.is_free_threaded));
  }

  [[nodiscard]] ResolverOutput compile(std::vector<std::string> options, std::string input) const {
    std::vector<std::string> arguments = {"pip",      "compile",       "-",
                                          "--quiet",  "--color=never", "--no-header",
                                          "--python", environment(),   "--no-build-isolation"};
    if (!job_.request.may_use_network) arguments.emplace_back("--offline");
    append(arguments, std::move(options));
    return run_resolver(program_, arguments, variables_, std::move(input));
  }

  [[nodiscard]] std::vector<std::string> target_options() const {
    const HostInfo& host = job_.request.host;
    std::vector<std::string> options = {
        "--format=pylock.toml",
        "--python-version=" + host.python.value_or(PythonAbi{}).version.text()};
    if (const std::string platform = platform_of(host); !platform.empty())
      options.push_back("--python-platform=" + platform);
    if (job_.left_out.empty()) return options;

    std::string overrides;
    for (const std::string& name : job_.left_out) overrides += name + "; os_name == 'none'\n";
    const std::string path = join_path(job_.scratch, "overrides.txt");
    host::write_file(path, overrides);
    options.push_back("--overrides=" + file_url_of(path));
    const std::string own = value_in(variables_, "UV_OVERRIDE");  // which the flag would replace
    for (const std::string_view file : split(own, " "))
      options.push_back(formatted("--overrides={}", file));
    return options;
  }

  /// Those that uv's settings name, or else those of pip's, which uv is then given.
  std::vector<std::string> settle_indexes() {
    std::vector<std::string> urls =
        urls_in(compile({"--format=requirements.txt", "--emit-index-url"}, "").text);
    std::erase(urls, "https://pypi.org/simple");
    const bool has_its_own = !urls.empty() || variables_.contains("UV_DEFAULT_INDEX") ||
                             variables_.contains("UV_INDEX_URL");
    if (!has_its_own) adopt_pip_settings();
    append(urls, named_indexes());
    append(urls, urls_in(value_in(variables_, "UV_FIND_LINKS")));
    append(urls, urls_in(requirements_text(job_.lines)));
    return urls;
  }

  /// UV_INDEX_CORP_PASSWORD is for the index "corp=URL". uv tells the names only in a dump of its
  /// settings, where each comes before its URL.
  [[nodiscard]] std::vector<std::string> named_indexes() const {
    if (std::ranges::none_of(variables_, [](const auto& variable) {
          return matches_pattern(variable.first, "UV_INDEX_*_PASSWORD") ||
                 matches_pattern(variable.first, "UV_INDEX_*_USERNAME");
        }))
      return {};
    const std::string dump =
        run_resolver(program_, {"pip", "compile", "-", "--offline", "--show-settings"}, variables_)
            .text;
    std::vector<std::string> indexes;
    std::string_view previous;
    std::string_view name;
    for (const std::string_view word : split(dump, " \r\n\",")) {
      if (previous == "IndexName(") name = word;
      previous = word;
      if (name.empty() || !mentions(word, "://")) continue;
      indexes.push_back(formatted("{}={}", name, word));
      name = {};
    }
    return indexes;
  }

  void adopt_pip_settings() {
    std::string prefix = value_in(variables_, "VIRTUAL_ENV");
    if (prefix.empty()) prefix = value_in(variables_, "CONDA_PREFIX");
    auto settings = read_pip_settings(variables_, prefix);
    const bool has_no_index =
        contains(std::initializer_list<std::string_view>{"1", "true", "yes", "on"},
                 lower(settings["no-index"]));
    if (!has_no_index && settings["index-url"].empty() && settings["extra-index-url"].empty())
      return;
    const auto add = [&](const std::string& option) {
      for (const std::string_view place : split(settings[option], " \t\r\n")) {
        const std::string text(place);
        if (!mentions(text, "://") && !host::exists(text)) continue;  // as pip passes it over
        job_.lines.push_back(classify_requirement(
            formatted("--{} {}", option, mentions(text, "://") ? text : file_url_of(text))));
      }
    };
    add("find-links");
    if (has_no_index) {
      job_.lines.push_back(classify_requirement("--no-index"));
      return;
    }
    // For pip, the file's index replaces the others.
    if (contains(job_.lines, RequirementLine::Kind::Index, &RequirementLine::kind)) return;
    add("index-url");
    add("extra-index-url");
    variables_.emplace("UV_INDEX_STRATEGY", "unsafe-best-match");
    if (!settings["cert"].empty()) variables_.emplace("SSL_CERT_FILE", settings["cert"]);
  }

  std::string program_;
  ResolverJob job_;
  Variables variables_;
};

}  // namespace
}  // namespace uv_tool

std::optional<ResolvedRequirements> resolve_with_uv(const std::string& uv, ResolverJob job) {
  return uv_tool::Session(uv, std::move(job)).resolve();
}

}  // namespace willrun
