#include "judge/link_findings.h"

#include <algorithm>

#include "advice/system_fixes.h"
#include "base/collections.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/cuda_levels.h"
#include "judge/driver_judge.h"
#include "judge/host_judge.h"

namespace willrun {
namespace {

bool is_denied(const PythonEnvironment& environment, const std::string& name) {
  return std::ranges::any_of(environment.packages, [&](const Package& package) {
    return std::ranges::any_of(package.libraries, [&](const RecordedFile& file) {
      return file.denied && base_name(file.path) == name;
    });
  });
}

class LinkFinding {
 public:
  LinkFinding(const LinkProblem& problem, const Question& question)
      : problem_(&problem), question_(&question), package_(question.package) {}

  [[nodiscard]] Finding run() const {
    switch (problem_->issue) {
      case LinkIssue::Missing: return missing();
      case LinkIssue::LeftToSystem: return left_to_system();
      case LinkIssue::Damaged: return damaged();
      case LinkIssue::Refused: return refused();
      case LinkIssue::OffPath:
      case LinkIssue::MaybeOffPath:
      case LinkIssue::Preloaded:
      case LinkIssue::NeedsPreload: return off_path();
      case LinkIssue::Shadowed:
      case LinkIssue::PassedOver: return second_copy();
      case LinkIssue::DriverStub:
      case LinkIssue::DriverCopy: return judge_own_libcuda(*problem_, question_->device);
      default: break;
    }
    Finding unmet = unmet_symbol();
    unmet.symbol = problem_->symbol;
    if (problem_->is_lazy && unmet.effect == Effect::Fails) {
      unmet.effect = Effect::Partial;
      unmet.severity = Severity::Warning;
      unmet.message += "; the program starts, and fails only if it calls a missing function";
    }
    return unmet;
  }

 private:
  [[nodiscard]] Finding say(Code code, Effect effect, const std::string& predicate,
                            std::vector<Fix> fixes) const {
    const std::string& file = problem_->requester;
    const std::string_view who = file.empty() ? "the program" : base_name(file);
    return make_finding(
               code, effect, file,
               formatted("{} {}", package_ != nullptr && file.empty() ? "the package" : who,
                         predicate),
               std::move(fixes))
        .about(problem_->library);
  }

  [[nodiscard]] std::string need() const {
    return formatted("{} {}", problem_->opened_by_name ? "opens" : "needs", problem_->library);
  }

  /// The folder within an environment that is still to be installed or unpacked, if it is in one.
  [[nodiscard]] std::optional<std::string> packed_folder_of(const std::string& copy) const {
    const PythonInstall* install = package_ != nullptr ? &package_->environment->install : nullptr;
    if (install == nullptr || !install->is_packed || !is_inside(copy, install->prefix))
      return std::nullopt;
    return relative_path(parent_path(copy), install->prefix);
  }

  [[nodiscard]] Fix put_first(const std::string& copy, std::string text) const {
    if (problem_->search_variable == SearchVariable::None)
      return {formatted("Pass {} to os.add_dll_directory before the import", parent_path(copy))};
    if (const auto folder = packed_folder_of(copy)) {
      const bool is_planned = package_->environment->install.is_planned;
      return {formatted(
          "Once it is {}, put the environment's folder {} first on {}{}",
          is_planned ? "installed" : "unpacked", *folder, variable_name(problem_->search_variable),
          is_planned ? ". To check the lock as if that were done, add --with-toolkit" : "")};
    }
    return {std::move(text),
            {PrependToVariable{variable_name(problem_->search_variable), parent_path(copy),
                               problem_->search_is_empty}}};
  }

  [[nodiscard]] Fix general_missing_fix() const {
    const HostInfo host = question_->machine != nullptr ? question_->machine->host : HostInfo{};
    if (auto fix = system_library_fix(problem_->library, host, *question_->catalog)) return *fix;
    const GpuLibrary* library = question_->catalog->library(problem_->library);
    if (library == nullptr || !library->vendor || library->role == LibraryRole::Framework)
      return {formatted("Install the package that has {}", problem_->library)};
    const auto major = major_in_name(*question_->catalog, problem_->library);
    const std::string stack = formatted("{}{}", stack_name(*library->vendor),
                                        major ? formatted(" {}", major->major) : "");
    if (problem_->search_variable == SearchVariable::None) {
      return {
          formatted("Put the {} DLLs beside it, or pass their folder to os.add_dll_directory "
                    "before the import",
                    stack)};
    }
    if (problem_->search_variable == SearchVariable::Path) {
      return {formatted(
          "Put the {} DLLs beside it or on PATH; they often come as a separate download", stack)};
    }
    return {formatted("Install the {} libraries, or use a build for the version that is installed",
                      stack)};
  }

  [[nodiscard]] Finding missing() const {
    if (package_ != nullptr && is_denied(*package_->environment, problem_->library)) {
      return say(Code::UnreadablePackage, Effect::Unknown,
                 formatted("{}, which this user has no permission to read", need()), {});
    }
    std::vector<Fix> fixes;
    if (package_ != nullptr) fixes = missing_library_fixes(*package_, *problem_, question_->device);
    if (fixes.empty()) fixes = {general_missing_fix()};
    if (package_ != nullptr && package_->environment->install.is_planned) {
      return say(Code::MissingLibrary, Effect::Fails,
                 formatted("{}, which none of the wheels holds", need()), std::move(fixes));
    }
    const std::string& other = problem_->other_version;
    return say(Code::MissingLibrary, Effect::Fails,
               formatted("{}, which is not found{}", need(),
                         other.empty() ? "" : "; the system has only " + other),
               std::move(fixes));
  }

  [[nodiscard]] Finding left_to_system() const {
    return say(Code::NeedsSystemLibrary, Effect::None,
               formatted("{}, which no wheel holds, so the system must have it", need()),
               {general_missing_fix()})
        .as(Severity::Warning);
  }

  [[nodiscard]] Finding damaged() const {
    Finding finding = to_finding({problem_->requester, problem_->damage});
    if (package_ != nullptr) {
      if (auto fixes = reinstall_fixes(*package_, problem_->copy); !fixes.empty())
        finding.fixes = fixes;
    }
    finding.effect = Effect::Unknown;
    return finding;
  }

  [[nodiscard]] Finding refused() const {
    return say(
        Code::LoadFailed, Effect::Fails,
        formatted("did not load. The linker said of {}: {}", problem_->library, problem_->damage),
        {});
  }

  [[nodiscard]] Finding off_path() const {
    constexpr Code kCode = Code::LibraryNotOnPath;
    const std::string folder = parent_path(problem_->copy);
    const auto packed = packed_folder_of(problem_->copy);
    // A lock's environment has no real place yet.
    const std::string& shown =
        packed && package_->environment->install.is_planned ? *packed : folder;
    const std::string where =
        formatted("{}, which is in {}, where the loader does not look", need(), shown);
    std::vector<Fix> fixes = {
        put_first(problem_->copy,
                  formatted("Add {} to {}", folder, variable_name(problem_->search_variable)))};
    // Python's own loader does not look along PATH.
    if (package_ != nullptr && problem_->search_variable == SearchVariable::Path)
      fixes.insert(fixes.begin(),
                   {formatted("Pass {} to os.add_dll_directory before the import", folder)});
    if (problem_->issue == LinkIssue::Preloaded)
      return say(kCode, Effect::None,
                 where + "; the package requires it, and so is assumed to load it by its path",
                 fixes);
    if (problem_->issue == LinkIssue::NeedsPreload) {
      const KnownPackage* known =
          package_ != nullptr ? question_->catalog->package(package_->package->name) : nullptr;
      const std::string call = known != nullptr && !known->preload_call.empty()
                                   ? known->preload_call
                                   : "the package's function that loads them";
      fixes.insert(fixes.begin(), {formatted("Call {} before you use the GPU", call)});
      // One call serves for all of the file's libraries.
      return say(Code::NeedsPreload, Effect::None,
                 formatted("finds NVIDIA's wheels only after {} or import torch", call), fixes)
          .about("");
    }
    if (problem_->issue == LinkIssue::OffPath) return say(kCode, Effect::Fails, where, fixes);
    if (problem_->search_variable == SearchVariable::None) {
      return say(
          kCode, Effect::Unknown,
          where +
              ". Python 3.8 and later search neither PATH nor the current folder, so "
              "the import fails unless the package passes that folder to os.add_dll_directory",
          fixes);
    }
    return say(kCode, Effect::Unknown,
               where + "; it fails unless the program loads that copy first", fixes);
  }

  [[nodiscard]] std::string shadow() const {
    const bool is_setting = problem_->found_by != FoundBy::RunningProcess;
    return formatted("{} over {}",
                     is_setting ? formatted("{} makes it win", found_by_name(problem_->found_by))
                                : "The running process has loaded it",
                     problem_->own_copy);
  }

  [[nodiscard]] std::vector<Fix> shadow_fixes() const {
    const std::string& others = problem_->other_preloads;
    if (problem_->found_by == FoundBy::LdPreload)
      return {{"Take the other copy out of LD_PRELOAD",
               {others.empty() ? Action(UnsetVariable{"LD_PRELOAD"})
                               : SetVariable{"LD_PRELOAD", others}}}};
    if (problem_->found_by == FoundBy::Rpath)
      return {{"Load the build's own copy first",
               {PrependToVariable{"LD_PRELOAD", problem_->own_copy, others.empty()}}}};
    return {put_first(problem_->own_copy,
                      formatted("Put the build's own copy of {} first", problem_->library))};
  }

  [[nodiscard]] Finding second_copy() const {
    if (problem_->issue == LinkIssue::PassedOver) {
      return say(
          Code::LibraryPassedOver, Effect::None,
          formatted("{}. LD_LIBRARY_PATH leads to {}, but the build's own copy is loaded first",
                    need(), problem_->copy),
          {});
    }
    // Where no setting of the user's is the cause, the package has left the choice to the system.
    const bool is_chosen = is_variable(problem_->found_by);
    return say(Code::ShadowedLibrary, Effect::None,
               formatted("{} and gets {}. {}", need(), problem_->copy, shadow()), shadow_fixes())
        .as(is_chosen ? Severity::Warning : Severity::Note);
  }

  [[nodiscard]] std::vector<Fix> general_symbol_fixes() const {
    if (problem_->symbol.starts_with("GLIBC_"))
      return {{"Use a build made for an older glibc, or a newer system or container"}};
    if (problem_->issue == LinkIssue::OtherAbi) {
      return {{formatted("Rebuild it with -D_GLIBCXX_USE_CXX11_ABI={}",
                         problem_->wants_new_abi ? 0 : 1)}};
    }
    if (problem_->library.empty())
      return {{"Use a build that was made for the libraries that are installed"}};
    return {{formatted("Install the release of {} that it was built for, most likely a newer one",
                       problem_->library)}};
  }

  [[nodiscard]] Finding unmet_symbol() const {
    const LinkProblem& problem = *problem_;
    const bool is_version = problem.issue == LinkIssue::MissingVersion;
    std::string text =
        formatted("needs the symbol {}{}", is_version ? "version " : "", problem.symbol);
    if (problem.symbol_count > 1) text += formatted(" (and {} more)", problem.symbol_count - 1);
    Code code = is_version ? Code::MissingSymbolVersion : Code::MissingSymbol;
    if (problem.issue == LinkIssue::MaybeMissingSymbol) {
      return say(
          code, Effect::Unknown,
          text +
              ", which none of its libraries has; it fails unless the program that loads it does",
          {{"Check the folder or environment that it is a part of"}});
    }
    if (problem.issue == LinkIssue::OtherAbi) {
      code = Code::AbiMismatch;
      text += formatted(" in the {} C++ ABI, and {} was built with the {} one",
                        problem.wants_new_abi ? "new" : "old", problem.library,
                        problem.wants_new_abi ? "old" : "new");
    } else {
      text += problem.copy.empty() ? ", which none of its libraries has"
                                   : formatted(", which {} lacks", problem.copy);
    }
    if (!problem.own_copy.empty()) {
      return say(Code::ShadowedLibrary, Effect::Fails, formatted("{}. {}", text, shadow()),
                 shadow_fixes());
    }
    if (is_variable(problem.found_by) && problem.found_by != FoundBy::Path)
      text += formatted(". {} leads to that copy", found_by_name(problem.found_by));
    std::vector<Fix> fixes;
    const bool is_systems =
        matches_pattern(problem.symbol, "GLIBC*_#*") || problem.symbol.starts_with("CXXABI_");
    if (package_ != nullptr && !is_systems) fixes = mismatch_fixes(*package_, problem);
    return say(code, Effect::Fails, text, fixes.empty() ? general_symbol_fixes() : fixes);
  }

  const LinkProblem* problem_;
  const Question* question_;
  const PackageContext* package_;
};

}  // namespace

void judge_link_problems(const BinaryFile& file, const Question& question, Outcome& outcome) {
  Outcome required;
  Outcome optional;
  required.findings = judge_host_needs(file, question);
  for (const LinkProblem& problem : file.link_problems) {
    if (is_of_other_system(problem, file, question)) continue;
    (problem.optional ? optional : required)
        .findings.push_back(LinkFinding(problem, question).run());
  }
  // Loading comes before any kernel, so its failure is the one that the user meets.
  std::swap(required.findings, outcome.findings);
  outcome.require(std::move(required));
  outcome.mention(std::move(optional), "an optional part: ");
}

}  // namespace willrun
