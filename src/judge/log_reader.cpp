#include "judge/log_reader.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/paths.h"
#include "base/text.h"

namespace willrun {
namespace {

constexpr std::string_view kSpace = " \t\r\n\v\f";
constexpr std::string_view kSubject = "{}";

bool is_space(char c) { return kSpace.find(c) != std::string_view::npos; }

/// With what editors and chat tools make of spaces and quotes undone.
std::string plain_text(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, char>, 8> kTypography = {{{"\u00a0", ' '},
                                                                             {"\u202f", ' '},
                                                                             {"\u2018", '\''},
                                                                             {"\u2019", '\''},
                                                                             {"\u201c", '"'},
                                                                             {"\u201d", '"'},
                                                                             {"\u2502", ' '},
                                                                             {"\n> ", '\n'}}};
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const bool is_ordinary = text.front() >= ' ' && text.front() <= '~';
    const auto* known = is_ordinary ? nullptr : find_first(kTypography, [&](const auto& each) {
      return text.starts_with(each.first);
    });
    plain += known != nullptr ? known->second : text.front();
    text.remove_prefix(known != nullptr ? known->first.size() : 1);
  }
  return plain;
}

std::string squeeze(std::string_view text) {
  std::string squeezed = lower(text);
  std::erase_if(squeezed, is_space);
  return squeezed;
}

}  // namespace

Log::Log(std::string_view bytes)
    : text_(plain_text(without_colour(decode_text(bytes)))), squeezed_(squeeze(text_)) {
  offsets_.reserve(squeezed_.size());
  for (size_t at = 0; at < text_.size(); ++at) {
    if (!is_space(text_[at])) offsets_.push_back(static_cast<uint32_t>(at));
  }
}

std::string Log::subject_between(size_t begin, size_t end, Bound bound) const {
  constexpr std::string_view kQuotes = "\"'`";
  if (begin >= end) return {};
  std::string text = text_.substr(offsets_[begin], offsets_[end - 1] + 1 - offsets_[begin]);
  // Between two known texts, a line end can only be a wrap, and a space a part of a path.
  if (bound == Bound::Both) std::erase_if(text, [](char c) { return c == '\r' || c == '\n'; });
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
  const size_t first = pieces.front().empty() && pieces.size() > 1 ? 1 : 0;
  const std::string_view all = squeezed_;

  std::vector<Hit> hits;
  if (pieces[first].empty()) return hits;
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
  constexpr size_t kLongestExcerpt = 240;
  constexpr size_t kMostSubjects = 8;
  std::map<size_t, size_t> taken;  // one message is one error: that of the earliest row
  std::map<size_t, Recognition> found;
  for (const KnownError& error : catalog.errors) {
    std::vector<std::string> subjects;
    for (const std::string& pattern : error.patterns) {
      for (const Hit& hit : find(pattern)) {
        const size_t begin = text_.find_last_of("\r\n", offsets_[hit.begin]) + 1;
        const size_t end =
            std::min(text_.find_first_of("\r\n", offsets_[hit.end - 1]), text_.size());
        const auto after = taken.lower_bound(end);
        if (after != taken.begin() && std::prev(after)->second > begin) continue;
        taken.emplace(begin, end);
        if (contains(subjects, hit.subject) || subjects.size() == kMostSubjects) continue;
        subjects.push_back(hit.subject);
        const size_t from =
            std::max<size_t>(begin, offsets_[hit.begin] -
                                        std::min<size_t>(offsets_[hit.begin], kLongestExcerpt / 2));
        const auto words = split(
            std::string_view(text_).substr(from, std::min(end - from, kLongestExcerpt)), kSpace);
        found[begin] = {
            .id = error.id,
            .line = static_cast<size_t>(std::count(
                        text_.begin(), text_.begin() + static_cast<ptrdiff_t>(begin), '\n')) +
                    1,
            .excerpt = join({words.begin(), words.end()}, " "),
            .subject = hit.subject,
            .meaning = error.meaning,
            .advice = error.advice};
      }
    }
  }
  std::vector<Recognition> in_order;
  in_order.reserve(found.size());
  for (auto& [offset, recognition] : found) in_order.push_back(std::move(recognition));
  return in_order;
}

std::vector<std::string> Log::package_files() const {
  constexpr size_t kMostFiles = 16;
  constexpr size_t kMostMarks = 4096;
  constexpr size_t kLongestPath = 4096;
  constexpr std::string_view kMark = "-packages";
  std::vector<std::string> files;
  size_t marks = 0;
  for (size_t at = text_.rfind(kMark);
       at != std::string::npos && at > 0 && files.size() < kMostFiles && ++marks <= kMostMarks;
       at = text_.rfind(kMark, at - 1)) {
    const std::string_view before =
        std::string_view(text_).substr(at - std::min(at, kLongestPath), std::min(at, kLongestPath));
    // A traceback quotes a path, which may then hold spaces.
    for (const std::string_view bounds : {"\"'\n", " \t\n(\"'"}) {
      std::string path =
          std::string(before.substr(before.find_last_of(bounds) + 1)).append(kMark) + "/";
      std::ranges::replace(path, '\\', '/');
      if (is_absolute_path(path)) add_unique(files, path);
    }
  }
  return files;
}

std::vector<std::string> Log::modules() const {
  constexpr size_t kMostModules = 256;
  constexpr size_t kLongestName = 64;
  constexpr std::string_view kMark = "-packages";
  std::vector<std::string> names;
  for (size_t at = text_.find(kMark); at != std::string::npos && names.size() < kMostModules;
       at = text_.find(kMark, at + 1)) {
    const std::string after = text_.substr(at + kMark.size(), kLongestName);
    const auto parts = split(after, "/\\.\" ");
    if (!parts.empty()) add_unique(names, join(lower_words(parts.front()), "-"));
  }
  std::erase(names, "");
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
