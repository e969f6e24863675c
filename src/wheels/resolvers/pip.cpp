// pip's --only-binary does not keep it from building a folder, an archive or a URL, even one that
// a wheel requires. It also makes pip fall back on an older release that has a wheel. And whatever
// --platform says, pip evaluates markers for its own interpreter.
//
// So pip runs under a short script. An audit hook lets it start no program, which every build
// needs. Where pip would build, it is handed the metadata that can be read without that.

#include "base/collections.h"
#include "base/format.h"
#include "base/json_document.h"
#include "base/paths.h"
#include "wheels/resolvers/pip_settings.h"
#include "wheels/resolvers/resolver.h"

namespace willrun {
namespace pip_tool {
namespace {

constexpr int kUnresolved = 3;  // the script's status where pip failed, and where there is no pip
constexpr int kAbsent = 4;

constexpr std::string_view kScript = R"python(
import sys
sys.path[:] = [folder for folder in sys.path if folder not in ("", ".")]
import atexit, contextlib, io, json, os, re, runpy, shutil, tempfile
from pathlib import Path

def refuse(event, details):
    if event == "subprocess.Popen":
        program = details[1].split('" ')[0] if isinstance(details[1], str) else details[1][0]
        if not re.search(r"(^|[/\\])keyring(\.exe)?(\s|$)", str(program), re.I):
            raise PermissionError("willrun builds no source")
    if event in ("socket.getaddrinfo", "socket.connect") and job["offline"]:
        os._exit(3)

def stated_metadata(wanted):
    source = Path(wanted.unpacked_source_directory)
    if (source / "PKG-INFO").is_file():
        return (source / "PKG-INFO").read_text("utf-8", "replace")
    project = {}
    with contextlib.suppress(OSError, ValueError):
        project = tomllib.loads((source / "pyproject.toml").read_text("utf-8")).get("project", {})
    stem = re.sub(r"(-\d.*)?\.(tar|tgz|zip).*", "", wanted.link.filename)
    name = wanted.name or project.get("name") or "-".join(re.findall("[A-Za-z0-9]+", stem))
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {project.get('version', 0)}"]
    lines += [f"Requires-Dist: {each}" for each in project.get("dependencies", [])]
    for extra, requirements in project.get("optional-dependencies", {}).items():
        lines.append(f"Provides-Extra: {extra}")
        for each, _, marker in (each.partition(";") for each in requirements):
            marker = marker and f"({marker}) and "
            lines.append(f"Requires-Dist: {each} ; {marker}extra == '{extra}'")
    return "\n".join(lines) + "\n"

def prepare_metadata(self, *_, **__):
    text = stated_metadata(self.req)
    name = re.sub(r"\W", "_", re.search(r"(?m)^Name: *(\S+)", text)[1])
    folder = Path(tempfile.mkdtemp(dir=job["scratch"]), f"{name}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(text, "utf-8")
    self.req.metadata_directory = str(folder)
    if not self.req.name:
        self.req._set_requirement()

def main():
    global tomllib
    try:
        import pip
    except ImportError:
        sys.exit(4)
    if [int(part) for part in re.findall(r"\d+", pip.__version__)[:2]] < [22, 2]:
        sys.exit(f"it is {pip.__version__}, and 22.2 is needed; upgrade it or install uv")
    sys.addaudithook(refuse)
    from pip._internal.cli import cmdoptions
    from pip._internal.distributions.sdist import SourceDistribution
    from pip._vendor import tomli as tomllib
    from pip._vendor.packaging.markers import Marker
    SourceDistribution.prepare_distribution_metadata = prepare_metadata
    cmdoptions.check_dist_restriction = lambda *_, **__: None
    evaluate = Marker.evaluate
    Marker.evaluate = lambda self, environment=None, *more, **named: evaluate(
        self, {**job["markers"], **(environment or {})}, *more, **named)

    folder = Path(job["scratch"])
    atexit.register(shutil.rmtree, folder, True)  # it holds logins, and Ctrl-C ends willrun at once
    (folder / "requirements.txt").write_text(job["requirements"], "utf-8-sig")
    sys.argv = ["pip", "install", "--dry-run", "--ignore-installed", "--no-input", "--quiet",
                "--disable-pip-version-check", f"--report={folder / 'report.json'}",
                f"--target={folder / 'target'}", f"--src={folder / 'src'}",
                f"--requirement={folder / 'requirements.txt'}", *job["options"]]
    said = io.StringIO()
    try:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            runpy.run_module("pip", run_name="__main__")
    except SystemExit as end:
        if end.code:
            text = re.sub(r" \((from -r |from line \d+ of )?" + re.escape(str(folder)) + r".*?\)+",
                          "", said.getvalue())
            text = re.sub(r"(?m)^(Traceback .*|  File .*(\n    .*)*)", "", text)
            errors = re.search(r"(?ims)^error: .*", text)
            sys.stderr.write(re.sub(r"(?im)^error: ", "", errors[0] if errors else text[-1000:]))
            sys.exit(3 if "matching distribution" in text or "Impossible" in text else 1)
    report = json.loads((folder / "report.json").read_text("utf-8"))
    report["environment"].update(job["markers"])
    report["install"] = [each for each in report["install"] if job["left_out"].count(
        re.sub(r"[-_.]+", "-", each["metadata"]["name"]).lower()) == 0]
    json.dump(report, sys.stdout, indent=1)
)python";

Json markers_of(const HostInfo& host, const Version& python) {
  const auto& [os, cpu] = host.platform;
  const bool is_arm = cpu == "aarch64";
  const std::string full = formatted("{}.{}.{}", python.major, python.minor, python.patch);
  Json markers = {{"implementation_name", "cpython"},
                  {"implementation_version", full},
                  {"os_name", "posix"},
                  {"platform_machine", cpu},
                  {"platform_python_implementation", "CPython"},
                  {"platform_system", "Linux"},
                  {"python_full_version", full},
                  {"python_version", formatted("{}.{}", python.major, python.minor)},
                  {"sys_platform", "linux"}};
  if (os == "macos") {
    markers["platform_machine"] = is_arm ? "arm64" : cpu;
    markers["platform_system"] = "Darwin";
    markers["sys_platform"] = "darwin";
  } else if (os == "windows") {
    if (cpu != "x86") markers["platform_machine"] = is_arm ? "ARM64" : "AMD64";
    markers["os_name"] = "nt";
    markers["platform_system"] = "Windows";
    markers["sys_platform"] = "win32";
  }
  return markers;
}

/// The best first. pip finds the older releases of macOS by itself, but not those of a C library.
std::vector<std::string> platforms_of(const HostInfo& host) {
  const auto& [os, cpu] = host.platform;
  const bool is_arm = cpu == "aarch64";
  if (os == "windows" && cpu == "x86") return {"win32"};
  if (os == "windows") return {is_arm ? "win_arm64" : "win_amd64"};
  const Version release = system_release(host);
  if (os == "macos")
    return {formatted("macosx_{}_{}_{}", release.major, release.minor, is_arm ? "arm64" : cpu)};
  const bool is_musl = host.libc && host.libc->kind == Libc::Musl;
  const std::string machine = cpu == "x86" ? "i686" : cpu;
  std::vector<std::string> platforms;
  for (int minor = release.minor; minor >= 0; --minor) {
    platforms.push_back(
        formatted("{}linux_{}_{}_{}", is_musl ? "musl" : "many", release.major, minor, machine));
    if (!is_musl && minor == 17) platforms.push_back("manylinux2014_" + machine);
  }
  platforms.push_back("linux_" + machine);
  return platforms;
}

std::string script_for(const ResolverJob& job) {
  const HostInfo& host = job.request.host;
  const PythonAbi python = host.python.value_or(PythonAbi{});
  std::vector<std::string> options = {
      "--implementation=cp", "--python-version=" + python.version.text(),
      formatted("--abi=cp{}{}{}", python.version.major, python.version.minor,
                python.is_free_threaded ? "t" : "")};
  for (const std::string& platform : platforms_of(host))
    options.push_back("--platform=" + platform);
  if (!job.request.may_use_network) options.emplace_back("--no-index");
  const Json settings = {{"scratch", job.scratch},
                         {"requirements", requirements_text(job.lines)},
                         {"left_out", job.left_out},
                         {"options", options},
                         {"offline", job.request.may_use_network ? 0 : 1},
                         {"markers", markers_of(host, python.version)}};
  // Without true, false and null, JSON is also Python.
  return formatted("{}\njob = {}\nmain()\n", kScript,
                   settings.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace
}  // namespace pip_tool

std::optional<ResolvedRequirements> resolve_with_pip(const std::string& python,
                                                     const ResolverJob& job) {
  Variables variables = job.request.variables;
  variables.erase("PIP_PYTHON");
  variables["PIP_REQUIRE_VIRTUALENV"] = variables["PIP_USER"] = "0";
  variables["PYTHONIOENCODING"] = "utf-8";
  ResolverOutput output = run_resolver(python, {"-"}, variables, pip_tool::script_for(job));
  if (output.status == pip_tool::kAbsent) throw NoPip();
  if (output.status == pip_tool::kUnresolved && !job.request.may_use_network) return std::nullopt;
  if (output.status != 0) throw_unresolved("pip", output.errors);

  auto settings = read_pip_settings(variables, parent_path(parent_path(python)));
  std::vector<std::string> urls = urls_in(requirements_text(job.lines));
  for (const char* name : {"index-url", "extra-index-url", "find-links"})
    append(urls, urls_in(settings[name]));
  return ResolvedRequirements{LockFormat::PipReport, std::move(output.text), job.left_out,
                              std::move(urls)};
}

}  // namespace willrun
