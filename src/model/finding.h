#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "model/codes.h"
#include "model/fix.h"

namespace willrun {

/// How much attention a finding deserves, from the most down.
enum class Severity : uint8_t { Error, Warning, Note };

/// What a finding does to the verdict, from the least up.
enum class Effect : uint8_t { None, Jit, Partial, Unknown, Fails };

std::string_view severity_id(Severity severity);
std::string_view effect_id(Effect effect);

struct ImageLayer {
  size_t number = 0;  // counted from 1, the lowest first
  std::string digest;
  std::string step;  // of the build that made it; empty where the image does not say

  bool operator==(const ImageLayer&) const = default;
};

/// Where a lock file or a requirements file brings a package in.
struct LockOrigin {
  std::string file;                // empty for a requirement on the command line
  size_t line = 0;                 // counted from 1; 0 where no line names it
  std::vector<std::string> chain;  // from what was asked for to the package itself

  bool operator==(const LockOrigin&) const = default;
};

/// One thing that was found out. Its message is for people alone: decisions go by the other fields.
struct Finding {
  Code code{};
  Severity severity = Severity::Note;
  std::string file;  // empty where it is about the whole build or the machine
  std::string message;
  std::vector<Fix> fixes;
  std::string package;  // in a Python environment, the one that it is about
  std::string symbol;   // the demangled symbol that the message quotes, if any
  /// The library, variable, package or target that it is about. This tells apart the findings that
  /// have one code and one file.
  std::string subject;
  std::string device;  // the id of the one GPU that it is about, if there is one
  Effect effect = Effect::None;
  std::optional<ImageLayer> layer;   // in an image, the one that its file came with
  std::optional<LockOrigin> origin;  // in a lock file, that of its package

  [[nodiscard]] bool is(Trait trait) const { return info_of(code).traits.has(trait); }

  /// Equal for two findings that report the same fault, however they word or weigh it.
  using Identity = std::tuple<Code, std::string, std::string, std::string>;
  [[nodiscard]] Identity identity() const {
    return {code, file.empty() ? package : file, subject, symbol};
  }

  [[nodiscard]] Finding about(std::string_view its_subject) &&;
  [[nodiscard]] Finding as(Severity its_severity) &&;

  bool operator==(const Finding&) const = default;
};

/// A finding with the usual severity for its effect.
Finding make_finding(Code code, Effect effect, std::string file, std::string message,
                     std::vector<Fix> fixes = {});

/// Whether two devices have the same findings.
bool are_alike(const std::vector<Finding>& one, const std::vector<Finding>& other);

/// The most severe first, and otherwise as they were.
void sort_by_severity(std::vector<Finding>& findings);

/// Keeps the first of those with one identity and severity, and gives it the worst of their
/// effects.
void drop_repeats(std::vector<Finding>& findings);

/// Lowers the findings that are more severe than `severity`.
void limit_severity(std::vector<Finding>& findings, Severity severity);
/// Lowers the findings whose effect is worse than `effect`.
void limit_effect(std::vector<Finding>& findings, Effect effect);

/// Says which shell the commands of their fixes are for.
void set_shell(std::vector<Finding>& findings, Shell shell);

}  // namespace willrun
