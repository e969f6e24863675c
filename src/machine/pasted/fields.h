#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace willrun::pasted {

/// The text as its tool printed it, less all that a paste may change: there are no empty lines,
/// no markup and no runs of spaces, and no space comes before a colon or at either end of a line.
std::string plain_text(std::string_view decoded);

/// One place where a label was found. Each part is cut to a length that real ones do not reach.
struct Field {
  std::string_view before;  // on its line
  std::string_view label;
  std::string_view value;  // up to the next label or the end of the line
  std::string_view after;  // all that follows the label, with later lines

  [[nodiscard]] std::string_view rest_of_line() const { return after.substr(0, after.find('\n')); }
};

/// Finds the labels in one pass, in any case and wherever a word starts, so that neither a log's
/// prefixes nor lost line breaks matter. In a label, `%` is a hex digit, and a last `#` is a digit
/// that belongs to the value. The first label that fits is taken, and `visit` gets its position.
void for_each_field(std::string_view text, std::span<const std::string_view> labels,
                    const std::function<void(size_t, const Field&)>& visit);

/// A label, and the member of a reader that takes its fields. With none, it only ends a value.
template <typename Reader>
struct Rule {
  std::string_view label;
  void (Reader::*take)(const Field&) = nullptr;
};

template <typename Reader, size_t Count>
void apply_rules(std::string_view text, const std::array<Rule<Reader>, Count>& rules,
                 Reader& reader) {
  std::array<std::string_view, Count> labels;
  std::ranges::transform(rules, labels.begin(), &Rule<Reader>::label);
  for_each_field(text, labels, [&](size_t index, const Field& field) {
    if (const auto take = rules.at(index).take; take != nullptr) (reader.*take)(field);
  });
}

/// Visits the lines that are short enough to be a row of a list, and an empty one for the others.
void for_each_row(std::string_view text, const std::function<void(std::string_view)>& visit);

/// Without the punctuation that a sentence or a table puts after it.
std::string_view first_word(std::string_view text);
std::string_view last_word(std::string_view text);
/// A name without what follows it on a line that lost its break: "on node7", "TOKEN=...".
std::string_view name_alone(std::string_view text);
/// What follows the first `mark`; empty if there is none.
std::string_view text_after(std::string_view text, std::string_view mark);
inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace willrun::pasted
