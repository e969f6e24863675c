#include "explain/log_reader.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/paths.h"
#include "base/text.h"
#include "catalog/variants.h"
#include "explain/error_cases.h"
#include "explain/json_log.h"

namespace willrun {
namespace {

constexpr std::string_view kSpace = " \t\r\n\v\f";
constexpr std::string_view kSubject = "{}";
constexpr std::string_view kPackagesMark = "-packages";

constexpr size_t kGramLength = 4;
constexpr unsigned kGramBits = 20;

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

size_t gram_at(std::string_view text, size_t at) {
  uint32_t gram = 0;
  std::memcpy(&gram, &text[at], kGramLength);
  return (gram * 0x9E3779B1U) >> (32U - kGramBits);
}

/// The pattern's own words, with only the last part of the subject's path.
std::string quote_of(std::string_view pattern, std::string_view subject) {
  std::string quote;
  for (const std::string_view piece : split(pattern, "*"))
    quote.append(quote.empty() ? "" : " ... ").append(trim(piece));
  return with_subject(quote, subject);
}

/// The part of a line around the error that starts `at`.
std::string excerpt_of(std::string_view line, size_t at) {
  constexpr size_t kLongest = 240;
  const size_t from = at - std::min(at, kLongest / 2);
  const auto words = split(line.substr(from, kLongest), kSpace);
  return (from > 0 ? "..." : "") + join({words.begin(), words.end()}, " ");
}

bool is_ruled_out(std::string_view line, const KnownError& error) {
  return std::ranges::any_of(error.patterns, [&](std::string_view pattern) {
    return consume_prefix(pattern, "!") && line.find(pattern) != std::string_view::npos;
  });
}

/// Calls `visit` with each word that holds `mark`, from the last, until it returns false.
template <typename Visitor>
void visit_words_with(std::string_view text, std::string_view mark, std::string_view bounds,
                      Visitor visit) {
  constexpr size_t kLongestHalf = 1024;
  constexpr size_t kMostWords = 4096;
  std::vector<size_t> places;
  for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at + 1)) {
    if (places.size() == 2 * kMostWords) places.erase(places.begin(), places.begin() + kMostWords);
    places.push_back(at);
  }
  std::ranges::reverse(places);
  for (const size_t at : places) {
    const size_t first = at - std::min(at, kLongestHalf);
    const size_t begin = first + text.substr(first, at - first).find_last_of(bounds) + 1;
    const std::string_view rest = text.substr(begin, 2 * kLongestHalf);
    if (!visit(rest.substr(0, rest.find_first_of(bounds, at - begin)))) return;
  }
}

std::string squeeze(std::string_view text) {
  std::string squeezed = lower(text);
  std::erase_if(squeezed, is_space);
  return squeezed;
}

std::string without_line_ends(std::string text) {
  std::erase_if(text, [](char c) { return c == '\r' || c == '\n'; });
  return text;
}

/// Where a wrap has cut the library's name that `text` ends in, that name alone.
std::string with_last_name_rejoined(std::string text) {
  const auto words = split(text, " \t");
  const auto halves = split(words.back(), "\r\n");
  if (halves.size() != 2 || !base_name(halves.front()).starts_with("lib") ||
      base_name(halves.back()).starts_with("lib"))
    return text;
  return std::string(halves.front()).append(halves.back());
}

std::vector<std::string> package_files_in(std::string_view text) {
  constexpr size_t kMostFiles = 16;
  constexpr size_t kMostMarks = 4096;
  constexpr size_t kLongestPath = 4096;
  std::vector<std::string> files;
  size_t marks = 0;
  for (size_t at = text.rfind(kPackagesMark);
       at != std::string::npos && at > 0 && files.size() < kMostFiles && ++marks <= kMostMarks;
       at = text.rfind(kPackagesMark, at - 1)) {
    const std::string_view before =
        text.substr(at - std::min(at, kLongestPath), std::min(at, kLongestPath));
    // A traceback quotes a path, which may then hold spaces.
    for (const std::string_view bounds : {"\"'\n", " \t\n(\"'"}) {
      std::string path =
          std::string(before.substr(before.find_last_of(bounds) + 1)).append(kPackagesMark) + "/";
      std::ranges::replace(path, '\\', '/');
      if (is_absolute_path(path)) add_unique(files, path);
    }
  }
  return files;
}

}  // namespace

Log::Log(std::string_view bytes)
    : text_(with_json_unescaped(decode_log(bytes))),
      squeezed_(squeeze(text_)),
      grams_(size_t{1} << kGramBits) {
  offsets_.reserve(squeezed_.size());
  for (size_t at = 0; at < text_.size(); ++at) {
    if (!is_space(text_[at])) offsets_.push_back(static_cast<uint32_t>(at));
  }
  for (size_t at = 0; at + kGramLength <= squeezed_.size(); ++at)
    grams_[gram_at(squeezed_, at)] = true;
}

/// It spares nearly every pattern a search of the whole log.
bool Log::may_hold(const std::vector<std::string_view>& pieces) const {
  for (const std::string_view piece : pieces) {
    for (size_t at = 0; at + kGramLength <= piece.size(); ++at) {
      if (!grams_[gram_at(piece, at)]) return false;
    }
  }
  return true;
}

std::string Log::subject_between(size_t begin, size_t end, Bound bound) const {
  constexpr std::string_view kQuotes = "\"'`";
  if (begin >= end) return {};
  std::string text = text_.substr(offsets_[begin], offsets_[end - 1] + 1 - offsets_[begin]);
  // Between two known texts, a line end can only be a wrap, and a space a part of a path.
  if (bound == Bound::Both) text = without_line_ends(std::move(text));
  if (bound == Bound::End) text = with_last_name_rejoined(std::move(text));
  const auto words = split(text, bound == Bound::Both ? "" : kSpace);
  std::string_view word = bound == Bound::End ? words.back() : words.front();
  word.remove_prefix(std::min(word.find_first_not_of(kQuotes), word.size()));
  return std::string(word.substr(0, word.find_last_not_of("\"'`:,.()") + 1));
}

std::vector<Log::Hit> Log::find(std::string_view pattern) const {
  constexpr size_t kLongestGap = 200;
  constexpr size_t kLongestSubject = 1024;
  constexpr size_t kMostHits = 256;
  // Literal pieces, and which gap between them is the subject. Gap i comes before piece i.
  std::string wild = squeeze(pattern);
  const size_t mark = wild.find(kSubject);
  const auto subject_gap =
      mark == std::string::npos
          ? wild.size()
          : static_cast<size_t>(std::ranges::count(wild.substr(0, mark), '*')) + 1;
  if (mark != std::string::npos) wild.replace(mark, kSubject.size(), "*");
  const auto pieces = split(wild, "*", EmptyParts::Keep);
  const auto first = static_cast<size_t>(pieces.front().empty() && pieces.size() > 1);
  const std::string_view all = squeezed_;

  std::vector<Hit> hits;
  if (!may_hold(pieces) || pieces[first].empty()) return hits;
  for (size_t at = all.find(pieces[first]); at != std::string::npos && hits.size() < kMostHits;
       at = all.find(pieces[first], at + 1)) {
    Hit hit{at, at + pieces[first].size()};
    if (first == subject_gap)
      hit.subject = subject_between(at - std::min(at, kLongestSubject), at, Bound::End);
    size_t next = first + 1;
    for (; next < pieces.size(); ++next) {
      const bool is_subject = next == subject_gap;
      const std::string_view window =
          all.substr(hit.end, (is_subject ? kLongestSubject : kLongestGap) + pieces[next].size());
      const size_t gap = window.find(pieces[next]);
      if (gap == std::string::npos) break;
      if (is_subject)
        hit.subject =
            subject_between(hit.end, hit.end + (pieces[next].empty() ? window.size() : gap),
                            pieces[next].empty() ? Bound::Start : Bound::Both);
      hit.end += gap + pieces[next].size();
    }
    if (next == pieces.size()) hits.push_back(std::move(hit));
  }
  return hits;
}

std::vector<Recognition> Log::recognise(const Catalog& catalog) const {
  std::map<size_t, size_t> taken;  // one message is one error: that of the earliest row
  const auto is_taken = [&](size_t begin, size_t end) {
    const auto after = taken.lower_bound(end);
    return after != taken.begin() && std::prev(after)->second > begin;
  };
  std::map<size_t, Recognition> found;
  for (const KnownError& error : catalog.errors) {
    std::vector<std::string> subjects;
    for (const std::string& pattern : error.patterns) {
      for (const Hit& hit : pattern.starts_with('!') ? std::vector<Hit>() : find(pattern)) {
        if (is_taken(offsets_[hit.begin], offsets_[hit.end - 1] + 1)) continue;
        const size_t begin = text_.find_last_of("\r\n", offsets_[hit.begin]) + 1;
        const size_t end =
            std::min(text_.find_first_of("\r\n", offsets_[hit.end - 1]), text_.size());
        taken.emplace(begin, end);
        const std::string_view line = std::string_view(text_).substr(begin, end - begin);
        if (is_ruled_out(line, error) || contains(subjects, hit.subject) ||
            subjects.size() == kMostSubjects)
          continue;
        subjects.push_back(hit.subject);
        found[begin] = {
            .id = error.id,
            .line = static_cast<size_t>(std::count(
                        text_.begin(), text_.begin() + static_cast<ptrdiff_t>(begin), '\n')) +
                    1,
            .excerpt = excerpt_of(line, offsets_[hit.begin] - begin),
            .quote = quote_of(pattern, hit.subject),
            .subject = hit.subject,
            .meaning = error.meaning,
            .advice = error.advice,
            .is_fallback = error.is_fallback,
            .is_consequence = error.is_consequence};
      }
    }
  }
  std::vector<Recognition> in_order;
  in_order.reserve(found.size());
  const auto holds = [&](const std::string& pattern) { return !find(pattern).empty(); };
  for (auto& [offset, recognition] : found) narrow(recognition, holds, catalog);
  for (auto& [offset, recognition] : found) in_order.push_back(std::move(recognition));
  return in_order;
}

std::vector<std::string> Log::package_files() const {
  // A line end may be a wrap, whose second half can look like a path, or else come before one.
  std::vector<std::string> files = package_files_in(without_line_ends(text_));
  for (std::string& file : package_files_in(text_)) add_unique(files, std::move(file));
  return files;
}

std::vector<std::string> Log::modules() const {
  constexpr size_t kMostModules = 256;
  constexpr size_t kLongestName = 64;
  const std::string text = without_line_ends(text_);
  std::vector<std::string> names;
  for (size_t at = text.find(kPackagesMark); at != std::string::npos && names.size() < kMostModules;
       at = text.find(kPackagesMark, at + 1)) {
    const std::string after = text.substr(at + kPackagesMark.size(), kLongestName);
    const auto parts = split(after, "/\\.\" ");
    if (!parts.empty()) add_unique(names, join(lower_words(parts.front()), "-"));
  }
  std::erase(names, "");
  return names;
}

std::vector<std::string> Log::files() const {
  constexpr size_t kMostFiles = 64;
  std::vector<std::string> paths;
  for (const std::string_view mark : {".so", ".dll", ".pyd", "torch_extensions", "models--"}) {
    visit_words_with(text_, mark, " \t\r\n\"'`=,;()[]", [&](std::string_view word) {
      std::string path(word.substr(0, word.find_last_not_of(":.") + 1));
      std::ranges::replace(path, '\\', '/');
      if (path.find('/') != std::string::npos && (mark[0] != '.' || is_named_as_library(path)))
        add_unique(paths, std::move(path));
      return paths.size() < kMostFiles;
    });
  }
  return paths;
}

std::set<std::string> Log::back_ends() const {
  std::set<std::string> names;
  for (const std::string_view mark : {"cuda_", "rocm_", "-cuda", "-hip", "-vulkan", "-sycl"}) {
    visit_words_with(text_, mark, " \t\r\n\"'`=,;:()[]/\\", [&](std::string_view word) {
      if (variant_key(word).find('*') != std::string::npos) names.insert(lower(word));
      return names.size() < kMostBackEnds;
    });
  }
  return names;
}

bool Log::is_from_native_program() const {
  const auto has_any = [&](std::initializer_list<std::string_view> marks) {
    return std::ranges::any_of(
        marks, [&](std::string_view mark) { return squeezed_.find(mark) != std::string::npos; });
  };
  return has_any({".cu:", ".cpp:", ".go:", ".rs:", "ggml", "errorwhileloadingsharedlibraries"}) &&
         !has_any({".py", "traceback", "-packages", "torch", "runtimeerror"});
}

}  // namespace willrun
