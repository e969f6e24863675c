#include "model/pep508.h"

#include <algorithm>
#include <array>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "model/pep440.h"

namespace willrun {
namespace {

constexpr bool is_name_separator(char c) { return c == '-' || c == '_' || c == '.'; }
constexpr bool is_name_character(char c) {
  return is_letter(c) || is_digit(c) || is_name_separator(c);
}

/// Removes the run of a name's characters from the front of `text`, and gives it.
std::string_view consume_name(std::string_view& text) {
  const std::string_view name(text.begin(), std::ranges::find_if_not(text, is_name_character));
  text.remove_prefix(name.size());
  return name;
}

bool is_project_name(std::string_view name) {
  return !name.empty() && !is_name_separator(name.front()) && !is_name_separator(name.back()) &&
         std::ranges::all_of(name, is_name_character);
}

std::string normalised_project_name(std::string_view name) {
  std::string result;
  for (const char c : lower(name)) {
    if (!is_name_separator(c)) {
      result += c;
    } else if (!result.ends_with('-')) {
      result += '-';
    }
  }
  return result;
}

std::optional<std::vector<std::string>> parse_extras(std::string_view list) {
  std::vector<std::string> extras;
  if (trim(list).empty()) return extras;
  for (const std::string_view extra : split(list, ",", EmptyParts::Keep)) {
    if (!is_project_name(trim(extra))) return std::nullopt;
    extras.push_back(normalised_project_name(trim(extra)));
  }
  return extras;
}

std::optional<std::string> compact_specifiers(std::string_view list) {
  list = trim(list);
  if (consume_prefix(list, "(") && !consume_suffix(list, ")")) return std::nullopt;
  std::string compact;
  for (std::string_view clause : split(list, ",")) {
    clause = trim(clause);
    if (clause.empty()) continue;
    const std::string_view op = consume_version_operator(clause);
    clause = trim(clause);
    if (op.empty() || clause.empty() || clause.find_first_of(" \t()") != std::string_view::npos)
      return std::nullopt;
    compact.append(compact.empty() ? "" : ",").append(op).append(clause);
  }
  return compact;
}

/// In this order, "and" is the lesser of two and "or" the greater.
enum class MarkerTruth : uint8_t { False, Unknown, True };

struct MarkerVariable {
  std::string_view name;
  std::string_view old_name;  // before PEP 508
  bool is_version = false;

  [[nodiscard]] bool is_set() const { return name == "extras" || name == "dependency_groups"; }
};

constexpr auto kMarkerVariables = std::to_array<MarkerVariable>({
    {"extra"},
    {"extras"},
    {"dependency_groups"},
    {"python_version", "", true},
    {"python_full_version", "", true},
    {"implementation_version", "", true},
    {"platform_release", "", true},
    {"sys_platform", "sys.platform"},
    {"os_name", "os.name"},
    {"platform_system"},
    {"platform_machine", "platform.machine"},
    {"platform_version", "platform.version"},
    {"platform_python_implementation", "platform.python_implementation"},
    {"platform_python_implementation", "python_implementation"},
    {"implementation_name"},
});

/// Text has no order, so "<" never holds and "<=" is "==". Empty for "~=" and "===".
std::optional<bool> compare_marker_text(std::string_view left, std::string_view op,
                                        std::string_view right) {
  if (op == "in" || op == "not in")
    return (right.find(left) != std::string_view::npos) == (op == "in");
  if (op == "==" || op == "<=" || op == ">=") return left == right;
  if (op == "!=") return left != right;
  if (op == "<" || op == ">") return false;
  return std::nullopt;
}

bool is_in_marker_set(std::string_view name, std::string_view set) {
  return contains(split(set, ","), normalised_project_name(name));
}

std::optional<bool> compare_marker_values(const MarkerVariable& variable, std::string_view left,
                                          std::string_view op, std::string_view right) {
  if (variable.name == "extra" && (op == "==" || op == "!=")) {
    // Either side may be the set.
    if (right.find(',') != std::string_view::npos) std::swap(left, right);
    if (left.find(',') != std::string_view::npos)
      return is_in_marker_set(right, left) == (op == "==");
  }
  if (variable.name == "extra")
    return compare_marker_text(normalised_project_name(left), op, normalised_project_name(right));
  if (variable.is_version && right.find(',') == std::string_view::npos) {
    if (op == "===" && lower(left) == lower(trim(right))) return true;
    const std::string specifier = std::string(op).append(" ").append(right);
    if (const auto meets = satisfies(left, specifier)) return meets;
    // What is no version, as many a kernel's release, meets no sound specifier.
    if (satisfies("0", specifier)) return false;
  }
  return compare_marker_text(left, op, right);
}

/// Evaluates as it parses, by recursive descent.
class MarkerEvaluator {
 public:
  MarkerEvaluator(std::string_view marker, const MarkerValues& values)
      : rest_(marker), values_(values) {}

  /// Empty where it is malformed.
  std::optional<MarkerTruth> evaluate() {
    const MarkerTruth truth = any_of_terms(0);
    if (is_malformed_ || !trim(rest_).empty()) return std::nullopt;
    return truth;
  }

 private:
  static constexpr int kDeepest = 64;

  struct Operand {
    const MarkerVariable* variable = nullptr;  // null for a literal
    std::optional<std::string_view> value;
  };

  MarkerTruth malformed() {
    is_malformed_ = true;
    rest_ = {};
    return MarkerTruth::Unknown;
  }

  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
  }

  bool accept_mark(std::string_view mark) {
    skip_blanks();
    return consume_prefix(rest_, mark);
  }

  bool accept_word(std::string_view word) {
    skip_blanks();
    std::string_view ahead = rest_;
    if (consume_name(ahead) != word) return false;
    rest_ = ahead;
    return true;
  }

  MarkerTruth any_of_terms(int depth) {
    MarkerTruth truth = all_of_terms(depth);
    while (accept_word("or")) truth = std::max(truth, all_of_terms(depth));
    return truth;
  }

  MarkerTruth all_of_terms(int depth) {
    MarkerTruth truth = term(depth);
    while (accept_word("and")) truth = std::min(truth, term(depth));
    return truth;
  }

  MarkerTruth term(int depth) {
    if (!accept_mark("(")) return comparison();
    if (depth == kDeepest) return malformed();
    const MarkerTruth truth = any_of_terms(depth + 1);
    return accept_mark(")") ? truth : malformed();
  }

  MarkerTruth comparison() {
    const auto left = operand();
    const std::string_view op = comparison_operator();
    const auto right = operand();
    if (!left || op.empty() || !right) return malformed();
    const MarkerVariable* variable = left->variable != nullptr ? left->variable : right->variable;
    if (variable == nullptr) return malformed();
    if (variable->is_set() && (left->variable != nullptr || !op.ends_with("in")))
      return malformed();
    if (!left->value || !right->value) return MarkerTruth::Unknown;
    const auto holds = variable->is_set()
                           ? is_in_marker_set(*left->value, *right->value) == (op == "in")
                           : compare_marker_values(*variable, *left->value, op, *right->value);
    if (!holds) return malformed();
    return *holds ? MarkerTruth::True : MarkerTruth::False;
  }

  std::string_view comparison_operator() {
    if (accept_word("in")) return "in";
    if (accept_word("not")) return accept_word("in") ? "not in" : "";
    return consume_version_operator(rest_);
  }

  std::optional<Operand> operand() {
    skip_blanks();
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      const size_t end = rest_.find(rest_.front(), 1);
      if (end == std::string_view::npos) return std::nullopt;
      const Operand literal{nullptr, rest_.substr(1, end - 1)};
      rest_.remove_prefix(end + 1);
      return literal;
    }
    const std::string_view name = consume_name(rest_);
    if (name.empty()) return std::nullopt;
    for (const MarkerVariable& variable : kMarkerVariables) {
      if (name != variable.name && name != variable.old_name) continue;
      const auto found = values_.find(variable.name);
      return found == values_.end() ? Operand{&variable} : Operand{&variable, found->second};
    }
    return std::nullopt;
  }

  std::string_view rest_;
  const MarkerValues& values_;
  bool is_malformed_ = false;
};

}  // namespace

std::optional<Pep508Requirement> Pep508Requirement::parse(std::string_view line) {
  line = trim(line);
  const std::string_view name = consume_name(line);
  if (!is_project_name(name)) return std::nullopt;
  Pep508Requirement requirement{normalised_project_name(name)};

  line = trim(line);
  if (consume_prefix(line, "[")) {
    const size_t end = line.find(']');
    auto extras = end == std::string_view::npos ? std::nullopt : parse_extras(line.substr(0, end));
    if (!extras) return std::nullopt;
    requirement.extras = std::move(*extras);
    line = trim(line.substr(end + 1));
  }

  if (consume_prefix(line, "@")) {
    // A URL may hold a semicolon, so only a blank ends it.
    line = trim(line);
    if (line.empty()) return std::nullopt;
    line = trim(line.substr(std::min(line.find_first_of(" \t"), line.size())));
  } else {
    const size_t end = std::min(line.find(';'), line.size());
    auto specifiers = compact_specifiers(line.substr(0, end));
    if (!specifiers) return std::nullopt;
    requirement.specifiers = std::move(*specifiers);
    line.remove_prefix(end);
  }

  if (line.empty()) return requirement;
  if (!consume_prefix(line, ";") || line.empty()) return std::nullopt;
  requirement.marker = trim(line);
  return requirement;
}

std::optional<bool> evaluate_marker(std::string_view marker, const MarkerValues& values) {
  if (trim(marker).empty()) return true;
  const auto truth = MarkerEvaluator(trim(marker), values).evaluate();
  if (!truth || truth == MarkerTruth::Unknown) return std::nullopt;
  return truth == MarkerTruth::True;
}

bool is_sound_marker(std::string_view marker) {
  const MarkerValues none;
  return trim(marker).empty() || MarkerEvaluator(trim(marker), none).evaluate().has_value();
}

MarkerValues marker_values(const Platform& platform, const std::optional<Version>& python,
                           int patch) {
  const bool windows = platform.os == "windows";
  MarkerValues values = {{"os_name", windows ? "nt" : "posix"},
                         {"sys_platform", windows ? "win32" : "linux"},
                         {"platform_system", windows ? "Windows" : "Linux"},
                         {"implementation_name", "cpython"},
                         {"platform_python_implementation", "CPython"},
                         {"extra", ""}};
  const std::string& cpu = platform.cpu;
  if (!cpu.empty()) values["platform_machine"] = cpu;
  if (windows && cpu == "x86_64") values["platform_machine"] = "AMD64";
  if (windows && cpu == "aarch64") values["platform_machine"] = "ARM64";
  if (platform.is_apples()) {
    values["sys_platform"] = "darwin";
    values["platform_system"] = "Darwin";
    // A fat file runs as the Mac's own CPU, and a named Mac has Apple's.
    if (cpu != "x86_64") values["platform_machine"] = "arm64";
  }
  if (python) {
    const std::string full = formatted("{}.{}.{}", python->major, python->minor, patch);
    values["python_version"] = formatted("{}.{}", python->major, python->minor);
    values["python_full_version"] = full;
    values["implementation_version"] = full;
  }
  return values;
}

std::optional<std::string> parse_project_name(std::string_view name) {
  if (!is_project_name(name)) return std::nullopt;
  return normalised_project_name(name);
}

std::string name_in_requirement(std::string_view line) {
  return Pep508Requirement::parse(line).value_or(Pep508Requirement{}).name;
}

}  // namespace willrun
