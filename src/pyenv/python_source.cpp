// Only two things are wanted from a source: its imports, with what may keep each from running, and
// its short strings. That needs no parser. A statement ends at a line end outside strings and
// brackets, a colon opens a block, and indentation closes it. The open blocks give an import its
// guards: a function makes it lazy, and an `if` or a `try` makes it guarded.

#include "pyenv/python_source.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/collections.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr size_t kLongestString = 160;

class CharacterSet {
 public:
  constexpr explicit CharacterSet(std::string_view members) {
    for (const char c : members) table_.at(static_cast<uint8_t>(c)) = true;
  }

  /// Where the first member from `start` on lies, or the text's size. This is the inner loop.
  [[nodiscard]] size_t find_in(std::string_view text, size_t start) const {
    const auto is_member = [this](char c) { return table_.at(static_cast<uint8_t>(c)); };
    const auto rest = text.substr(std::min(start, text.size()));
    // NOLINTNEXTLINE(modernize-use-ranges): only this form is unrolled
    const auto left = rest.end() - std::find_if(rest.begin(), rest.end(), is_member);
    return text.size() - static_cast<size_t>(left);
  }

 private:
  std::array<bool, 256> table_{};
};

constexpr CharacterSet kEndsPlainCode("\n#'\"\\()[]{}:;");
constexpr CharacterSet kEndsPlainString("\n'\"\\");

/// What stands between a statement and the import of its module.
struct Guards {
  int count = 0;
  bool is_lazy = false;
};

struct Block {
  size_t indent = 0;
  std::string_view keyword;
  Guards inside;
  size_t first_import = 0;  // of its whole statement: that of the `try`, for an `except`
  size_t own_imports = 0;   // where those of this clause start
  bool follows_if = false;
  bool is_never_run = false;
};

class PythonScanner {
 public:
  explicit PythonScanner(std::string_view text) : text_(text) {}

  PythonSource run() && {
    while (at_ < text_.size()) {
      const size_t start = at_;
      skip_blanks();
      if (at_ == text_.size()) break;
      if (text_[at_] == '\n' || text_[at_] == '#') {
        at_ = line_end() + 1;
        continue;
      }
      const size_t indent = at_ - start;
      close_blocks(indent);
      // What follows a colon on its line lies in the block that the colon opens.
      for (size_t depth = indent; statement(depth);) depth = blocks_.back().indent + 1;
    }
    close_blocks(0);
    for (size_t i = 0; i < guards_.size(); ++i) {
      if (guards_[i].count > 0) source_.imports[i].reach = Reach::Guarded;
      if (guards_[i].is_lazy) source_.imports[i].reach = Reach::Lazy;
    }
    return std::move(source_);
  }

 private:
  [[nodiscard]] size_t line_end() const { return std::min(text_.find('\n', at_), text_.size()); }

  template <typename Predicate>
  void skip_while(Predicate holds) {
    size_t at = at_;  // a local stays in a register
    while (at < text_.size() && holds(text_[at])) ++at;
    at_ = at;
  }

  void skip_blanks() {
    skip_while([](char c) { return c != '\n' && c <= ' ' && c >= '\t'; });
  }

  void close_blocks(size_t indent) {
    closed_ = {};
    while (blocks_.size() > 1 && blocks_.back().indent >= indent) {
      closed_ = blocks_.back();
      blocks_.pop_back();
      if (closed_.keyword == "else" && closed_.follows_if) lift_common_imports(closed_);
    }
  }

  /// What both branches import is imported either way.
  void lift_common_imports(const Block& otherwise) {
    constexpr size_t kMostCompared = 64;
    const size_t end = std::min(guards_.size(), otherwise.first_import + kMostCompared);
    for (size_t late = otherwise.own_imports; late < end; ++late) {
      for (size_t early = otherwise.first_import; early < otherwise.own_imports; ++early) {
        if (source_.imports[early].module != source_.imports[late].module) continue;
        guards_[late].count = std::max(guards_[late].count - 1, 0);
        break;
      }
    }
  }

  void skip_string() {
    const bool is_long = text_.substr(at_).starts_with(text_[at_] == '"' ? R"(""")" : "'''");
    const std::string_view quote = text_.substr(at_, is_long ? 3 : 1);
    const size_t start = at_ + quote.size();
    size_t end = kEndsPlainString.find_in(text_, start);
    while (end < text_.size() && (is_long || text_[end] != '\n') &&
           (text_[end] != quote[0] || !text_.substr(end).starts_with(quote)))
      end = kEndsPlainString.find_in(text_, end + (text_[end] == '\\' ? 2U : 1U));
    if (!is_long && end > start && end - start <= kLongestString)
      source_.strings.push_back(text_.substr(start, end - start));
    at_ = text_.substr(end).starts_with(quote) ? end + quote.size() : end;
  }

  /// Moves past the statement, or the header of a compound one, and returns the character that
  /// ended it.
  char skip_statement(bool is_compound) {
    for (int depth = 0;;) {
      at_ = kEndsPlainCode.find_in(text_, at_);
      if (at_ == text_.size()) return '\n';
      const char c = text_[at_];
      if (c == '\'' || c == '"') {
        skip_string();
      } else if (c == '#') {
        at_ = line_end();
      } else if (c == '\\') {
        at_ = line_end() + 1;
      } else {
        ++at_;
        if (c == '(' || c == '[' || c == '{') ++depth;
        if (c == ')' || c == ']' || c == '}') depth = std::max(depth - 1, 0);
        if (depth == 0 && (c == '\n' || c == ';' || (c == ':' && is_compound))) return c;
      }
    }
  }

  /// Returns whether its line goes on.
  bool statement(size_t indent) {
    constexpr std::array<std::string_view, 12> kCompound = {"if",     "elif",    "else",  "try",
                                                            "except", "finally", "for",   "while",
                                                            "with",   "def",     "class", "async"};
    skip_blanks();
    const size_t start = at_;
    skip_while([](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
    const std::string_view keyword = text_.substr(start, at_ - start);
    const size_t rest = at_;
    const char end = skip_statement(contains(kCompound, keyword));
    const std::string_view code = text_.substr(rest, at_ - rest);
    if (end == ':') open_block(indent, keyword, code);
    if (keyword == "import" || keyword == "from") add_imports(code, keyword == "from");
    if (keyword == "raise") raise_again();
    return end != '\n';
  }

  void open_block(size_t indent, std::string_view keyword, std::string_view header) {
    const auto says = [&](std::string_view word) { return header.find(word) != std::string::npos; };
    const bool goes_on = keyword == "elif" || keyword == "else" || keyword == "except";
    // NumPy and its kin set a flag such as __NUMPY_SETUP__ only while they are being built.
    const bool is_never_true = (says("TYPE_CHECKING") || says("_SETUP__")) && !says("not ");
    Block block{.indent = indent,
                .keyword = keyword,
                .inside = blocks_.back().inside,
                .first_import = goes_on ? closed_.first_import : guards_.size(),
                .own_imports = guards_.size(),
                .follows_if = closed_.keyword == "if" && !closed_.is_never_run,
                .is_never_run = keyword == "if" && is_never_true};
    if (goes_on && closed_.keyword.empty()) block.first_import = guards_.size();
    // A second handler must not lift the same guard again.
    if (keyword == "except" && closed_.keyword != "try") block.first_import = guards_.size();
    const bool is_plain = keyword == "class" || keyword == "finally" ||
                          (keyword == "else" && closed_.is_never_run) ||
                          (keyword == "with" && !says("suppress") && !says("try"));
    if (keyword == "def" || keyword == "async" || block.is_never_run) {
      block.inside.is_lazy = true;
    } else if (!is_plain) {
      ++block.inside.count;
    }
    blocks_.push_back(block);
  }

  /// A handler that raises guards nothing.
  void raise_again() {
    Block& handler = blocks_.back();
    if (handler.keyword != "except") return;
    for (; handler.first_import < handler.own_imports; ++handler.first_import)
      guards_[handler.first_import].count = std::max(guards_[handler.first_import].count - 1, 0);
  }

  void add_imports(std::string_view code, bool is_from) {
    std::string prefix;
    bool is_alias = false;
    for (const std::string_view line : split(code, "\n")) {
      for (const std::string_view word : split(line.substr(0, line.find('#')), " \t\r,()\\;*")) {
        if (std::exchange(is_alias, word == "as") || word == "as" || word == "import") continue;
        source_.imports.push_back({prefix + std::string(word)});
        guards_.push_back(blocks_.back().inside);
        if (std::exchange(is_from, false))
          prefix = std::string(word) + (word.ends_with('.') ? "" : ".");
      }
    }
  }

  std::string_view text_;
  size_t at_ = 0;
  std::vector<Block> blocks_ = {{}};
  Block closed_;                // the last one that the current line has ended
  std::vector<Guards> guards_;  // one for each import
  PythonSource source_;
};

}  // namespace

PythonSource scan_python(std::string_view text) { return PythonScanner(text).run(); }

}  // namespace willrun
