// A build can fail before any GPU matters. An installer refuses a wheel by its tags, and the loader
// refuses a file that asks more of the system than it has. Where the loader was followed on the
// very machine that is asked about, its answer stands. For any other, the file's needs are compared
// with what is known of the host, and what is not known is taken to suit.

#include "judge/host_judge.h"

#include <algorithm>

#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "judge/cpu_judge.h"
#include "judge/mac_judge.h"
#include "model/wheel_tags.h"

namespace willrun {
namespace {

constexpr Version kFirstToRefuseExecutableStacks = {2, 41};

bool has_loaders_answer(const Question& question) {
  const HostInfo& host = question.machine->host;
  return question.is_resolved &&
         (host.is_image || (question.machine->is_here() && !host.is_os_assumed));
}

std::string describe_host(const HostInfo& host) {
  if (host.os_version) {
    return formatted("macOS {}{}{}", host.os_version->text(),
                     host.platform.cpu.empty() ? "" : " on ", host.platform.cpu);
  }
  const std::string platform = describe_platform(host.platform);
  return host.libc ? formatted("{} with {}", platform, host.libc->text()) : platform;
}

class NeedJudge {
 public:
  NeedJudge(const BinaryFile& file, const HostNeed& need, const Question& question)
      : path_(need.file.empty() ? file.path : need.file),
        need_(&need),
        question_(&question),
        host_(&question.machine->host) {}

  [[nodiscard]] std::optional<Finding> run() const {
    switch (need_->kind) {
      case HostNeed::Kind::Glibc: return c_library(Libc::Glibc);
      case HostNeed::Kind::Musl: return c_library(Libc::Musl);
      case HostNeed::Kind::Glibcxx: return libstdcxx();
      case HostNeed::Kind::ExecutableStack: return executable_stack();
      case HostNeed::Kind::IsaLevel:
      case HostNeed::Kind::Instructions: break;  // judged all together
      case HostNeed::Kind::MacOs: return judge_minimum_macos(path_, need_->version, *host_);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Finding fail(Code code, const std::string& predicate,
                             std::vector<Fix> fixes) const {
    return make_finding(code, Effect::Fails, path_, formatted("{} {}", base_name(path_), predicate),
                        std::move(fixes))
        .about(need_->label);
  }

  [[nodiscard]] std::optional<Finding> c_library(Libc wanted) const {
    if (!host_->libc || has_loaders_answer(*question_)) return std::nullopt;
    const CLibrary& has = *host_->libc;
    if (has.kind != wanted) {
      return fail(Code::WrongPlatform,
                  formatted("is built for the C library {}, and the machine has {}",
                            CLibrary{wanted}.text(), has.text()),
                  {{formatted("Use a build for {}, or a container with {}",
                              CLibrary{has.kind}.text(), CLibrary{wanted}.text())}});
    }
    if (!has.version || Version{need_->version.major, need_->version.minor} <= *has.version)
      return std::nullopt;
    return fail(
        Code::MissingSymbolVersion,
        formatted("needs the symbol version {}, and the machine has only {}", need_->label,
                  has.text()),
        {{formatted("Use a build for {} or older, or a system or container with glibc {} or newer",
                    has.text(), need_->version.text())}});
  }

  [[nodiscard]] std::optional<Finding> libstdcxx() const {
    if (!host_->glibcxx || need_->version <= *host_->glibcxx || has_loaders_answer(*question_))
      return std::nullopt;
    return fail(
        Code::MissingSymbolVersion,
        formatted("needs the symbol version {}, and the machine's libstdc++ goes only up to "
                  "GLIBCXX_{}",
                  need_->label, host_->glibcxx->text()),
        {{"Use a build made with an older GCC, or a newer libstdc++, such as conda-forge's "
          "package libstdcxx in a conda environment"}});
  }

  [[nodiscard]] std::optional<Finding> executable_stack() const {
    if (!host_->libc || host_->libc->kind != Libc::Glibc ||
        host_->libc->version < kFirstToRefuseExecutableStacks || host_->has_executable_stacks)
      return std::nullopt;
    const Fix allow{"Or else let programs start with an executable stack, which is less safe",
                    {SetVariable{"GLIBC_TUNABLES", "glibc.rtld.execstack=2"}}};
    return fail(Code::ExecutableStack,
                formatted("asks for an executable stack, so a running program cannot load it with "
                          "glibc 2.41 or newer; the machine has {}",
                          host_->libc->text()),
                {{formatted("Use a newer release, or clear the flag by running patchelf "
                            "--clear-execstack, of version 0.18 or newer, on {}",
                            path_)},
                 allow});
  }

  std::string path_;
  const HostNeed* need_;
  const Question* question_;
  const HostInfo* host_;
};

/// The tag that comes nearest to fitting.
const WheelPlatform& nearest_platform(const WheelTags& tags, const HostInfo& host) {
  return *std::ranges::min_element(tags.platforms, {}, [&](const WheelPlatform& each) {
    return std::pair(!each.is_for(host), each.least);
  });
}

Finding refused_platform(const WheelTags& tags, const HostInfo& host) {
  const WheelPlatform& nearest = nearest_platform(tags, host);
  if (nearest.os == "macos" && host.platform.os.empty())
    return not_a_mac("", "the wheel installs only on " + nearest.text());
  const bool is_too_old = nearest.is_for(host);
  std::vector<Fix> fixes = {{formatted("Use a wheel for {}", describe_host(host))}};
  if (is_too_old && nearest.libc) fixes.push_back({"Or run it in a container with a newer system"});
  return make_finding(is_too_old ? Code::SystemTooOld : Code::WrongPlatform, Effect::Fails, "",
                      formatted("the wheel installs only on {}, and the machine is {}",
                                nearest.text(), describe_host(host)),
                      std::move(fixes));
}

/// People check wheels for other Pythons than their own, so only a choice must suit the active one.
Finding refused_python(const WheelTags& tags, const HostInfo& host, const PythonAbi& python,
                       bool is_candidate) {
  const bool decides = is_candidate || !host.is_python_active;
  return make_finding(
             Code::WrongPython, decides ? Effect::Fails : Effect::None, "",
             formatted("the wheel installs only into {}, and {} {}", tags.describe_pythons(),
                       host.is_python_active ? "the active Python is" : "the machine has Python",
                       python.text()),
             {{formatted("Use a wheel for Python {}, or name another Python with --python",
                         python.text())}})
      .as(decides ? Severity::Error : Severity::Warning);
}

std::optional<Finding> assumed_host(const WheelTags& tags, const HostInfo& host) {
  const WheelPlatform& nearest = nearest_platform(tags, host);
  std::vector<std::string> needs;
  std::vector<std::string> flags;
  if (!nearest.os.empty()) {
    if (host.platform.os.empty() ||
        (nearest.least > host.least_os_version && !host.libc && !host.os_version))
      flags.emplace_back("--os");
    if (host.platform.cpu.empty()) flags.emplace_back("--cpu");
    if (!flags.empty()) needs.push_back(nearest.text());
  }
  if (const std::string pythons = tags.describe_pythons(); !host.python && !pythons.empty()) {
    needs.push_back(pythons);
    flags.emplace_back("--python");
  }
  if (needs.empty()) return std::nullopt;
  return Finding{.code = Code::AssumedHost,
                 .message = formatted("the wheel needs {}, which the machine is assumed to have; "
                                      "to check that, give {}",
                                      join(needs, ", and "), list_in_words(flags))};
}

}  // namespace

std::vector<Finding> judge_host_needs(const BinaryFile& file, const Question& question) {
  std::vector<Finding> findings;
  if (question.machine == nullptr) return findings;
  for (const HostNeed& need : file.host_needs) {
    if (auto finding = NeedJudge(file, need, question).run())
      findings.push_back(std::move(*finding));
  }
  if (auto finding = judge_cpu_needs(file, question.machine->host))
    findings.push_back(std::move(*finding));
  return findings;
}

bool is_unmet(const HostNeed& need, const Machine& machine) {
  const BinaryFile file{.host_needs = {need}};
  return !judge_host_needs(file, {.machine = &machine, .is_resolved = true}).empty();
}

bool is_of_other_system(const LinkProblem& problem, const BinaryFile& file,
                        const Question& question) {
  if (question.machine == nullptr || has_loaders_answer(question)) return false;
  const HostInfo& host = question.machine->host;
  if (!host.libc) return false;
  const auto has_need = [&](HostNeed::Kind kind) {
    return contains(file.host_needs, kind, &HostNeed::kind);
  };
  if (has_need(HostNeed::Kind::Musl))
    return problem.library == "libc.so" || problem.library.starts_with("libc.musl-");
  const auto need = problem.issue == LinkIssue::MissingVersion
                        ? need_of_symbol_version(problem.symbol)
                        : std::nullopt;
  return need && has_need(need->kind) && (need->kind == HostNeed::Kind::Glibc || host.glibcxx);
}

std::vector<Finding> judge_wheel_tags(const std::string& path, const HostInfo& host,
                                      bool is_candidate) {
  const auto tags = WheelTags::of_file(path);
  std::vector<Finding> findings;
  if (!tags) return findings;
  if (!tags->fits_platform(host)) findings.push_back(refused_platform(*tags, host));
  if (host.python && !tags->fits_python(*host.python))
    findings.push_back(refused_python(*tags, host, *host.python, is_candidate));
  if (const auto assumed = findings.empty() ? assumed_host(*tags, host) : std::nullopt)
    findings.push_back(*assumed);
  return findings;
}

}  // namespace willrun
