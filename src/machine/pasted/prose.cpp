// Many reports have no tool's output about the machine, and only say "on my RTX 5090".

#include <set>

#include "base/collections.h"
#include "base/text.h"
#include "machine/pasted/fields.h"
#include "machine/pasted/text.h"

namespace willrun::pasted {
namespace {

/// A program may print a model's prompts and answers at any length; a person does not.
constexpr size_t kLongestReport = 128U << 10U;

/// "rtx 5090" for "RTX5090D" or "rtx", "5090"; empty where the word at `at` starts no GPU's name.
std::string gpu_name_at(const std::vector<std::string>& words, size_t at) {
  // Their names are unlike any other word of such a report.
  constexpr std::array kAlone = {"a10",  "a10g", "a100",  "a800",  "a40",   "b200",
                                 "b300", "gb10", "gb200", "gh200", "h100",  "h200",
                                 "h800", "h20",  "k80",   "l40",   "l40s",  "p40",
                                 "p100", "t4",   "v100",  "mi210", "mi250", "mi300x"};
  const std::string& word = words[at];
  if (contains(kAlone, word)) return word;
  for (const std::string series : {"rtx", "gtx", "rx"}) {
    std::string_view number = word;
    if (!consume_prefix(number, series)) continue;
    if (number.empty() && at + 1 < words.size()) number = words[++at];
    const std::string_view suffix =
        number.substr(std::min(number.size(), number.find_first_not_of("0123456789", 1)));
    number.remove_suffix(suffix.size());
    if (number.size() < 3) return {};
    // The chips of one number differ only among AMD's.
    const std::string next =
        suffix.empty() && at + 1 < words.size() ? words[at + 1] : std::string(suffix);
    const bool counts =
        next == "xt" || next == "xtx" || next == "gre" || next == "ti" || next == "ada";
    return series + " " + std::string(number) + (counts ? " " + next : "");
  }
  // People leave out the series of the cards that everybody knows.
  const bool is_owned =
      at > 0 && contains(std::array{"a", "my", "on", "nvidia", "geforce"}, words[at - 1]);
  const bool is_card =
      matches_pattern(word, "#0#0") && word[0] >= '3' && word[0] <= '5' && word[2] >= '6';
  return is_owned && is_card ? "rtx " + word : "";
}

/// As GitHub's forms and templates have them. ComfyUI and others print headings of their own.
bool is_issue_heading(std::string_view line) {
  constexpr std::array kTopics = {"describe", "description",      "issue",
                                  "reproduc", "expected",         "environment",
                                  "problem",  "operating system", "happened"};
  return line.starts_with(" ##") &&
         std::ranges::any_of(kTopics, [&](const char* topic) { return mentions(line, topic); });
}

}  // namespace

bool reads_as_report(std::string_view log) {
  constexpr std::array kOpenings = {
      "i am ",       "i'm ",         "i\u2019m ", "i have ",     "i've ",     "i get ",  "i got ",
      "i tried ",    "i installed ", "i use ",    "i ran ",      "i run ",    "i try ",  "i was ",
      "i encounter", "can i ",       "do i ",     "please help", "thank you", "any idea"};
  if (log.size() > kLongestReport) return false;
  const std::vector<std::string_view> lines = split(log, "\r\n");
  // One line is a message that was typed here, and a program marks its own lines with the time.
  if (lines.size() < 2) return false;
  return std::ranges::any_of(lines, [&](std::string_view line) {
    if (matches_pattern(line, "*##:##:##*")) return false;
    const std::string words = " " + lower(line);
    const auto is_in = [&](std::string_view opening) {
      return mentions(words, " " + std::string(opening));
    };
    return std::ranges::any_of(kOpenings, is_in) || is_issue_heading(words);
  });
}

std::set<std::string> mentioned_gpus(std::string_view text) {
  std::set<std::string> names;
  if (text.size() > kLongestReport) return names;
  for_each_row(text, [&](std::string_view row) {
    // A path or a setting may be named after a GPU that is not there.
    std::string sentence;
    for (const std::string_view word : split(row, " ")) {
      if (word.find_first_of("/\\_=") == std::string_view::npos) sentence.append(word).append(" ");
    }
    const std::vector<std::string> words = lower_words(sentence);
    for (size_t at = 0; at < words.size(); ++at) names.insert(gpu_name_at(words, at));
  });
  names.erase("");
  return names;
}

void add_mentioned_gpu(std::string name, host::Capture& capture) {
  constexpr uint64_t kAfterAllListings = 1U << 30U;
  std::ranges::transform(name, name.begin(), [](char c) {
    return is_letter(c) ? static_cast<char>(c - 'a' + 'A') : c;
  });
  capture.add(kGpuSource)
      .set("listing", kAfterAllListings)
      .set("tool", "prose")
      .set("name", name)
      .set("loose", "yes");
}

}  // namespace willrun::pasted
