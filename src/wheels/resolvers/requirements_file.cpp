#include "wheels/resolvers/requirements_file.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/without_login.h"
#include "host/files.h"
#include "net/url.h"

namespace willrun {
namespace requirement_lines {
namespace {

constexpr size_t kLargestFile = 16U << 20U;
constexpr size_t kMostFiles = 1000;
constexpr size_t kNone = std::string_view::npos;

bool is_name_character(char c) {
  return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.';
}

std::string_view leading_name(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, is_name_character)};
}

std::string_view without_comment(std::string_view line) {
  for (size_t at = line.find('#'); at != kNone; at = line.find('#', at + 1))
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  return line;
}

std::string with_variables(std::string_view line, const Variables& variables) {
  std::string filled;
  for (size_t at = line.find("${"); at != kNone; at = line.find("${")) {
    const std::string name(leading_name(line.substr(at + 2)));
    const bool is_set =
        line.substr(at + 2 + name.size()).starts_with('}') && !value_in(variables, name).empty();
    filled += line.substr(0, at);
    filled += is_set ? variables.at(name) : "${";
    line.remove_prefix(at + (is_set ? name.size() + 3 : 2));
  }
  return filled += line;
}

/// Of "-r FILE", "-rFILE", "--requirement FILE" or "--requirement=FILE".
std::optional<std::string> option_value(std::string_view line, std::string_view letter,
                                        std::string_view word) {
  if (consume_prefix(line, word)) {
    if (line.find_first_of(" \t=") != 0) return std::nullopt;
  } else if (!consume_prefix(line, letter)) {
    return std::nullopt;
  }
  consume_prefix(line, "=");
  line = trim(line);
  if (line.size() >= 2 && (line[0] == '"' || line[0] == '\'') && line.back() == line[0])
    line = line.substr(1, line.size() - 2);
  return std::string(line);
}

bool is_url(std::string_view place) {
  return place.find("://") != kNone || place.starts_with("file:");
}

bool is_repository(std::string_view place) {
  return std::ranges::any_of(std::initializer_list<const char*>{"git+", "hg+", "svn+", "bzr+"},
                             [&](const char* scheme) { return place.starts_with(scheme); });
}

bool consume_archive_ending(std::string_view& name) {
  for (const char* ending : {".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip"})
    if (consume_suffix(name, ending)) return true;
  return false;
}

/// One that can begin a line of a requirements file, whatever `text` is.
std::string usable_name(std::string_view text) {
  const std::vector<std::string> words = lower_words(text);
  return words.empty() ? "project" : join(words, "-");
}

/// From "#egg=", or else from the name of the repository, archive or folder.
std::string guessed_name(std::string_view whole, std::string_view place) {
  if (const size_t egg = whole.find("egg="); egg != kNone)
    return usable_name(leading_name(whole.substr(egg + 4)));
  std::string path = is_url(place) ? percent_decoded(place) : host::real_path(std::string(place));
  if (const size_t root = path.find('/', path.find("://") + 3); is_url(place) && root != kNone) {
    // What follows the "@" is a branch, and a forge names its archives after those too.
    path = path.substr(root, std::min(path.find('@', root), path.find("/archive/", root)) - root);
  }
  while (path.ends_with('/')) path.pop_back();
  std::string_view name = base_name(path);
  consume_suffix(name, ".git");
  if (consume_archive_ending(name)) name = name.substr(0, name.rfind('-'));
  return usable_name(name);
}

/// A resolver would cut the URL short at such a character, and quote the start of the password.
void refuse_broken_login(std::string_view line, size_t number) {
  for (const std::string& url : urls_in(line)) {
    const std::string_view rest = std::string_view(url).substr(url.find("://") + 3);
    const size_t mark = rest.find_first_of("#?");
    const std::string_view server = rest.substr(0, rest.find('/'));
    const size_t colon = server.find(':');
    const bool has_port =
        colon == kNone || server.starts_with('[') || parse_number(server.substr(colon + 1));
    if (mark != kNone && rest.find('@', mark) != kNone && rest.find('@') > mark &&
        (mark < server.size() || !has_port)) {
      throw Error(
          formatted("line {}: a # or ? in a URL's login must be written as %23 or %3F", number));
    }
  }
}

struct Reader {
  const Variables& variables;
  std::vector<std::string> read;
  std::vector<RequirementLine> lines;
  size_t number = 0;

  void add_file(const std::string& path) {
    // Reading a file twice would add nothing, and so a circle ends here too.
    const std::string real = host::real_path(path);
    if (contains(read, real)) return;
    read.push_back(real);
    if (read.size() > kMostFiles) throw Error(formatted("it includes over {} files", kMostFiles));
    const std::string text = decode_document(host::read_stream(path, kLargestFile));
    const bool is_named = read.size() == 1;
    for (auto& [its_number, line] : logical_lines(text, variables)) {
      if (is_named) number = its_number;
      refuse_broken_login(line, its_number);
      add_line(std::move(line), parent_path(path));
    }
  }

  void add_line(std::string line, const std::string& folder) {
    if (const auto name = option_value(line, "-r", "--requirement"); name && !is_url(*name)) {
      with_error_context(*name, [&] { add_file(join_path(folder, *name)); });
      return;
    }
    if (const auto name = option_value(line, "-c", "--constraint"); name && !is_url(*name))
      line = "--constraint " + file_url_of(join_path(folder, *name));
    if (const auto name = option_value(line, "-f", "--find-links");
        name && !is_url(*name) && host::exists(join_path(folder, *name))) {
      line = "--find-links " + file_url_of(join_path(folder, *name));
    }
    lines.emplace_back(classify_requirement(std::move(line))).number = number;
  }
};

}  // namespace
}  // namespace requirement_lines

std::vector<std::pair<size_t, std::string>> logical_lines(std::string_view text,
                                                          const Variables& variables) {
  std::vector<std::pair<size_t, std::string>> lines;
  size_t number = 0;
  size_t first = 1;
  std::string pending;
  const auto finish = [&] {
    if (const std::string_view line = trim(pending); !line.empty())
      lines.emplace_back(first, requirement_lines::with_variables(line, variables));
    pending.clear();
    first = number + 1;
  };
  for (std::string_view line : split(text, std::string(1, line_end_of(text)), EmptyParts::Keep)) {
    ++number;
    line = requirement_lines::without_comment(line);
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    const bool is_continued = consume_suffix(line, "\\");
    pending += line;
    if (!is_continued) finish();
  }
  finish();
  return lines;
}

RequirementLine classify_requirement(std::string line) {
  namespace parts = requirement_lines;
  using Kind = RequirementLine::Kind;
  if (parts::option_value(line, "-i", "--index-url") || line == "--no-index")
    return {Kind::Index, std::move(line)};
  const std::string whole = parts::option_value(line, "-e", "--editable").value_or(line);
  if (whole.starts_with('-')) return {Kind::Other, std::move(line)};

  const std::string_view name = parts::leading_name(whole);
  std::string_view rest = trim(std::string_view(whole).substr(name.size()));
  if (rest.starts_with('[')) rest = trim(rest.substr(rest.find(']') + 1));
  if (!name.empty() && consume_prefix(rest, "@")) {
    if (!parts::is_repository(trim(rest))) return {Kind::Other, std::move(line)};
    return {Kind::Repository, std::move(line), parts::usable_name(name)};
  }

  std::string_view place = std::string_view(whole).substr(0, whole.find(" --"));
  place = trim(place.substr(0, place.find_first_of("#?;")));
  if (place.ends_with(']')) place = place.substr(0, place.rfind('['));
  std::string_view stem = place;
  const bool is_path = whole != line || place.starts_with('.') ||
                       place.find_first_of("/\\") != parts::kNone ||
                       parts::consume_archive_ending(stem);
  if (!is_path || place.ends_with(".whl")) return {Kind::Other, std::move(line)};
  return {parts::is_repository(place) ? Kind::Repository : Kind::Source, std::move(line),
          parts::guessed_name(whole, place)};
}

std::vector<RequirementLine> read_requirements(const std::string& path,
                                               const Variables& variables) {
  requirement_lines::Reader reader{variables};
  reader.add_file(path);
  return std::move(reader.lines);
}

RequirementLine single_requirement(std::string_view requirement) {
  const std::string_view text = trim(requirement);
  // pip ends a line at several characters outside ASCII, and fills in variables.
  const bool is_plain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  if (text.empty() || !(is_letter(text[0]) || is_digit(text[0])) || !is_plain ||
      text.find(" -") != requirement_lines::kNone || text.find("${") != requirement_lines::kNone ||
      text.ends_with('\\')) {
    throw Error("a requirement must follow pypi:, as in pypi:torch==2.8.0");
  }
  return classify_requirement(std::string(text));
}

std::string file_url_of(const std::string& path) {
  std::string url = "file://";
  const std::string real = host::real_path(path);
  for (const std::string_view name : split(real, "/"))
    url += "/" + (name.ends_with(':') ? std::string(name) : percent_encoded(name));
  return url;
}

std::vector<std::string> urls_in(std::string_view text) {
  std::vector<std::string> urls;
  for (const std::string_view word : split(text, " \t\r\n\"")) {
    const size_t start = std::min(word.find("http://"), word.find("https://"));
    if (start != requirement_lines::kNone) urls.emplace_back(word.substr(start));
  }
  return urls;
}

std::string without_url_secrets(std::string_view text) {
  std::string shown;
  for (size_t at = text.find("://"); at != requirement_lines::kNone; at = text.find("://")) {
    const size_t end = std::min(text.find_first_of(" \t\r\n`", at), text.size());
    shown += text.substr(0, at);
    shown += without_login(text.substr(at, end - at));
    text.remove_prefix(end);
  }
  return shown += text;
}

}  // namespace willrun
