#include "catalog/error_rows.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace willrun {
namespace {

/// Unlike `split`, at a separator of several characters.
std::vector<std::string> parts_between(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + separator.size(), text.size()));
  }
  return parts;
}

/// The column `commands` holds `export NAME=VALUE` and `unset NAME`, which every shell has a form
/// of, and lines for a POSIX shell.
Action advice_action(std::string_view line) {
  const auto words = split(line, " =");
  const bool is_plain = line.find_first_of("\"'\\$`|&;<>()*#") == std::string_view::npos;
  if (is_plain && words.size() == 3 && words[0] == "export")
    return SetVariable{std::string(words[1]), std::string(words[2])};
  if (is_plain && words.size() == 2 && words[0] == "unset")
    return UnsetVariable{std::string(words[1])};
  return RunScript{std::string(line)};
}

Fix advice_of(const Row& row) {
  Fix advice{row.text("advice")};
  for (const std::string& command : parts_between(row.optional_text("commands"), " ;; "))
    advice.actions.push_back(advice_action(command));
  return advice;
}

}  // namespace

KnownError to_known_error(const Row& row) {
  const std::string vendor = row.optional_text("vendor");
  if (!vendor.empty() && !vendor_from_id(vendor))
    row.refuse("vendor", "nvidia, amd, intel, apple or -");
  KnownError error{.id = row.text("id"),
                   .patterns = parts_between(row.text("patterns"), "|"),
                   .is_fallback = row.flag("fallback") == true,
                   .is_consequence = row.flag("consequence") == true,
                   .vendor = vendor_from_id(vendor),
                   .packages = row.list("packages"),
                   .meaning = row.text("meaning"),
                   .advice = advice_of(row)};
  for (const std::string& id : row.list("confirmed_by")) {
    error.can_be_confirmed = true;
    // An overlay may name a code of a later release.
    if (const auto code = code_from_id(id)) error.confirmed_by.push_back(*code);
  }
  return error;
}

ErrorCase to_error_case(const Row& row) {
  // In the order of Lookup, after None.
  constexpr std::array<std::string_view, 3> kLookups = {"=library", "=cuda-target", "=amd-target"};
  ErrorCase reading{.id = row.text("id"),
                    .errors = row.list("errors"),
                    .subjects = parts_between(row.optional_text("subject"), "|"),
                    .meaning = row.optional_text("meaning"),
                    .advice = advice_of(row)};
  for (const std::string& group : parts_between(row.optional_text("context"), " & "))
    reading.context.push_back(parts_between(group, "|"));
  if (!reading.advice.text.starts_with('=')) return reading;
  const auto* lookup = std::ranges::find(kLookups, reading.advice.text);
  if (lookup == kLookups.end())
    row.refuse("advice", "a sentence, =library, =cuda-target or =amd-target");
  reading.lookup = static_cast<ErrorCase::Lookup>(lookup - kLookups.begin() + 1);
  return reading;
}

}  // namespace willrun
