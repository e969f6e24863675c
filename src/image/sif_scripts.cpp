// A SIF has no list of its variables. Apptainer sources the scripts in /.singularity.d/env, which
// hold the ENV lines of a converted image, as in
//
//   export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:-"/usr/local/cuda/lib64"}"
//
// and whatever the author wrote under %environment. We never run what we inspect, so this follows
// the part of POSIX's shell language that needs no running: quotes, variables, assignments,
// `export` and `unset`. Other commands are read only far enough to find where they end.

#include "image/sif_scripts.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/collections.h"
#include "base/format.h"
#include "base/text.h"
#include "io/source.h"

namespace willrun {
namespace {

bool is_name_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

/// The name of a variable that `text` starts with; empty if it starts with none.
std::string_view leading_name(std::string_view text) {
  if (text.empty() || is_digit(text.front())) return {};
  return {text.begin(), std::ranges::find_if_not(text, is_name_character)};
}

struct ShellWord {
  std::string_view written;
  std::string text;  // without quotes, and with its variables expanded
  bool is_known = true;

  /// Empty unless it is an assignment.
  [[nodiscard]] std::string assigned_name() const {
    const std::string_view name = leading_name(written);
    return std::string(written.substr(name.size()).starts_with('=') ? name : "");
  }
};

struct ShellCommand {
  std::vector<ShellWord> words;
  char end = '\n';         // or one of ";&|()"
  bool is_joined = false;  // it ends in && or ||
};

class ShellReader {
 public:
  ShellReader(std::string_view script, const Variables& values,
              const std::set<std::string>& unknown, size_t& expanded_bytes)
      : rest_(script), values_(&values), unknown_(&unknown), expanded_bytes_(&expanded_bytes) {}

  [[nodiscard]] bool is_done() const { return rest_.empty(); }

  ShellCommand next_command() {
    constexpr size_t kMostWords = 4096;
    ShellCommand command;
    while (!rest_.empty()) {
      const char c = rest_.front();
      if (std::string_view("\n;&|()").find(c) != std::string_view::npos) {
        command.end = take();
        command.is_joined = (c == '&' || c == '|') && consume_prefix(rest_, {&c, 1});
        if (c == '\n') skip_here_document();
        break;
      }
      if (c == ' ' || c == '\t') {
        take();
      } else if (c == '#') {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (consume_prefix(rest_, "<<") || consume_prefix(rest_, ">&")) {
        read_redirection(c);
      } else if (!consume_prefix(rest_, "\\\n")) {
        if (command.words.size() == kMostWords)
          throw LimitError(formatted("a script's line passes the limit of {} words", kMostWords));
        command.words.push_back(next_word());
      }
    }
    return command;
  }

 private:
  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::string_view take_through(char end) {
    const std::string_view text = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
    return text;
  }

  ShellWord next_word() {
    const std::string_view start = rest_;
    ShellWord word;
    read_text(" \t\n;&|()<>", false, word, 0);
    if (rest_.size() == start.size() && !rest_.empty()) {
      word.is_known = false;  // a redirection
      take();
    }
    word.written = start.substr(0, start.size() - rest_.size());
    return word;
  }

  void read_redirection(char kind) {
    if (kind == '>' || consume_prefix(rest_, "<")) return;  // bash's <<< is followed by one word
    consume_prefix(rest_, "-");
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    here_end_ = next_word().text;
  }

  void skip_here_document() {
    if (here_end_.empty()) return;
    while (!rest_.empty() && trim(take_through('\n')) != here_end_) {
    }
    here_end_.clear();
  }

  /// Up to one of `ends`, which it leaves.
  void read_text(std::string_view ends, bool is_quoted, ShellWord& word, int depth) {
    constexpr int kDeepest = 64;
    if (depth > kDeepest)
      throw LimitError(formatted("a script's quotes pass the limit of {} levels", kDeepest));
    while (!rest_.empty() && ends.find(rest_.front()) == std::string_view::npos) {
      const char c = take();
      if (c == '\\') {
        read_escape(is_quoted, word);
      } else if (c == '\'' && !is_quoted) {
        word.text += take_through('\'');
      } else if (c == '"') {
        read_text("\"", true, word, depth + 1);
        consume_prefix(rest_, "\"");
      } else if (c == '`') {
        take_through('`');
        word.is_known = false;
      } else if (c == '$') {
        read_expansion(is_quoted, word, depth + 1);
      } else {
        word.text += c;
      }
    }
  }

  void read_escape(bool is_quoted, ShellWord& word) {
    if (rest_.empty() || consume_prefix(rest_, "\n")) return;
    const char c = take();
    if (is_quoted && std::string_view("$`\"\\").find(c) == std::string_view::npos)
      word.text += '\\';
    word.text += c;
  }

  void read_expansion(bool is_quoted, ShellWord& word, int depth) {
    if (consume_prefix(rest_, "(")) {
      for (size_t open = 1; open > 0 && !rest_.empty();) {
        read_text("()", false, word, depth);
        if (!rest_.empty()) open = take() == '(' ? open + 1 : open - 1;
      }
      word.is_known = false;
      return;
    }
    const bool has_braces = consume_prefix(rest_, "{");
    const std::string name(leading_name(rest_));
    rest_.remove_prefix(name.size());
    if (has_braces) {
      read_braces(name, is_quoted, word, depth);
    } else if (!name.empty()) {
      add_value(name, word);
    } else if (!rest_.empty() &&
               (is_digit(rest_.front()) ||
                std::string_view("@*#?$!-").find(rest_.front()) != std::string_view::npos)) {
      take();
      word.is_known = false;
    } else {
      word.text += '$';
    }
  }

  /// What follows the name in ${A}, ${A-default}, ${A+other} and their forms with a colon.
  void read_braces(const std::string& name, bool is_quoted, ShellWord& word, int depth) {
    if (consume_prefix(rest_, "}")) {
      add_value(name, word);
      return;
    }
    const auto found = values_->find(name);
    const bool must_have_text = consume_prefix(rest_, ":");
    const bool is_set = found != values_->end() && !(must_have_text && found->second.empty());
    const bool gives_default = consume_prefix(rest_, "-");
    const bool is_plain = gives_default || consume_prefix(rest_, "+");
    ShellWord other;
    read_text("}", is_quoted, other, depth);
    consume_prefix(rest_, "}");
    if (!is_plain || name.empty() || unknown_->contains(name)) word.is_known = false;
    if (gives_default != is_set) {
      word.text += other.text;
      word.is_known = word.is_known && other.is_known;
    } else if (is_set) {
      add_value(name, word);
    }
  }

  void add_value(const std::string& name, ShellWord& word) {
    const std::string value = value_in(*values_, name);
    *expanded_bytes_ += value.size();
    if (*expanded_bytes_ > ShellScope::kMostBytes) {
      throw LimitError(formatted("its scripts' variables pass the limit of {} MiB",
                                 ShellScope::kMostBytes >> 20U));
    }
    word.text += value;
    if (unknown_->contains(name)) word.is_known = false;
  }

  std::string_view rest_;
  const Variables* values_;
  const std::set<std::string>* unknown_;
  size_t* expanded_bytes_;
  std::string here_end_;  // the line that ends the text which follows this one
};

/// Tells the commands that surely run, in the shell itself, from the rest.
class ShellFlow {
 public:
  /// Each command must pass through here, in order.
  bool surely_runs(const ShellCommand& command) {
    constexpr std::array<std::string_view, 6> kOpeners = {"if",    "case",  "for",
                                                          "while", "until", "{"};
    constexpr std::array<std::string_view, 4> kClosers = {"fi", "esac", "done", "}"};
    constexpr std::array<std::string_view, 5> kLinks = {"then", "do", "else", "elif", "!"};
    const bool was_inside = blocks_ > 0 || subshells_ > 0 || follows_test_;
    bool names_function = false;
    for (const ShellWord& word : command.words) {
      if (std::exchange(names_function, word.written == "function") || names_function) continue;
      if (contains(kOpeners, word.written)) {
        ++blocks_;
      } else if (contains(kClosers, word.written)) {
        blocks_ = std::max(blocks_ - 1, 0);
      } else if (!contains(kLinks, word.written)) {
        break;
      }
    }
    if (command.end == '(') ++subshells_;
    if (command.end == ')') subshells_ = std::max(subshells_ - 1, 0);  // or ends a case's pattern
    const bool is_forked = !command.is_joined && (command.end == '|' || command.end == '&');
    if (!command.words.empty() || command.end != '\n')
      follows_test_ = command.is_joined || command.end == '|';
    return !was_inside && !is_forked && blocks_ == 0 && subshells_ == 0;
  }

 private:
  int blocks_ = 0;
  int subshells_ = 0;
  bool follows_test_ = false;
};

}  // namespace

ShellScope::ShellScope(Variables exported) : values_(std::move(exported)) {
  for (const auto& [name, value] : values_) exported_.insert(name);
}

void ShellScope::run(std::string_view script) {
  constexpr size_t kMostVariables = 4096;
  ShellReader reader(script, values_, unknown_, expanded_bytes_);
  ShellFlow flow;
  while (!reader.is_done()) {
    const ShellCommand command = reader.next_command();
    if (!flow.surely_runs(command) || command.words.empty()) continue;
    const std::string& verb = command.words.front().text;
    const bool only_assigns = std::ranges::none_of(
        command.words, [](const ShellWord& word) { return word.assigned_name().empty(); });
    if (!only_assigns && verb != "export" && verb != "unset") continue;
    for (size_t i = only_assigns ? 0 : 1; i < command.words.size(); ++i)
      apply(only_assigns ? "" : verb, command.words[i].text, command.words[i].is_known);
    if (values_.size() + exported_.size() + unknown_.size() > 3 * kMostVariables)
      throw LimitError(formatted("its scripts set more than {} variables", kMostVariables));
  }
}

void ShellScope::apply(std::string_view verb, std::string_view word, bool is_known) {
  const std::string name(leading_name(word));
  word.remove_prefix(name.size());
  const bool assigns = consume_prefix(word, "=");
  if (name.empty() || (!assigns && !word.empty())) return;
  if (verb == "export") exported_.insert(name);
  if (verb == "unset") {
    values_.erase(name);
    exported_.erase(name);
    unknown_.erase(name);
  } else if (assigns && is_known) {
    values_[name] = word;
    unknown_.erase(name);
  } else if (assigns && !values_.contains(name)) {
    // One that has a value keeps it, since it is usually only being added to, as PATH is.
    unknown_.insert(name);
  }
}

std::vector<std::string> ShellScope::words(std::string_view command) {
  std::vector<std::string> texts;
  ShellReader reader(command, values_, unknown_, expanded_bytes_);
  for (const ShellWord& word : reader.next_command().words) {
    if (!word.is_known) break;
    texts.push_back(word.text);
  }
  return texts;
}

Variables ShellScope::exported() const {
  Variables variables = values_;
  std::erase_if(variables, [&](const auto& each) { return !exported_.contains(each.first); });
  return variables;
}

}  // namespace willrun
