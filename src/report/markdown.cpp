#include "report/markdown.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

bool is_in_name(char c) { return is_letter(c) || is_digit(c); }

/// Where it stands whole. One that `is_in_path` must follow a slash in the same word, since a user
/// may be called cuda.
void replace_name(std::string& text, std::string_view name, std::string_view with,
                  bool is_in_path) {
  constexpr size_t kShortest = 2;
  if (name.size() < kShortest) return;
  const std::string safe = printable(name);
  std::string result;
  size_t copied = 0;
  bool follows_slash = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at >= copied && (at == 0 || !is_in_name(text[at - 1])) && (follows_slash || !is_in_path) &&
        std::string_view(text).substr(at).starts_with(safe) &&
        !is_in_name(text[at + safe.size()])) {
      result.append(text, copied, at - copied).append(with);
      copied = at + safe.size();
    }
    if (text[at] == ' ' || text[at] == '\n') follows_slash = false;
    if (text[at] == '/' || text[at] == '\\') follows_slash = true;
  }
  text = result.append(text, copied);
}

/// Replaces what follows each `prefix`, up to a character of `ends`, if it has `least` characters.
void replace_after(std::string& text, std::string_view prefix, std::string_view ends,
                   std::string_view with, size_t least = 1) {
  std::string result;
  size_t copied = 0;
  for (size_t at = text.find(prefix); at != std::string::npos; at = text.find(prefix, at)) {
    at += prefix.size();
    const size_t end = std::min(text.find_first_of(ends, at), text.size());
    if (end - at < least) continue;
    result.append(text, copied, at - copied).append(with);
    at = copied = end;
  }
  text = result.append(text, copied);
}

/// Longer than any run of backticks in the text.
std::string fence_for(std::string_view text, size_t least = 3) {
  size_t longest = least - 1;
  size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  std::string fence(longest + 1, '`');
  return fence;
}

void mask_private_text(std::string& text, const Reporter& reporter) {
  constexpr size_t kShortestUuid = 8;
  std::string home = reporter.home.substr(0, reporter.home.find_last_not_of("/\\") + 1);
  replace_name(text, home, "~", false);
  std::ranges::replace(home, '\\', '/');
  replace_name(text, home, "~", false);
  // Other people's, too. A Windows user's name may hold a space.
  replace_after(text, "/home/", "/ \n'\"", "USER");
  for (const std::string_view prefix :
       {"/Users/", "/users/", "\\Users\\", "\\users\\", R"(\Users\\)"})
    replace_after(text, prefix, "/\\\n'\"", "USER");
  replace_name(text, reporter.user.empty() ? base_name(home) : reporter.user, "USER", true);
  replace_name(text, reporter.host, "HOST", false);
  for (const std::string_view prefix : {"GPU-", "MIG-"})
    replace_after(text, prefix, " ,\n'\"", "UUID", kShortestUuid);
}

}  // namespace

std::string code_span(std::string_view text) {
  const std::string safe = printable(text);
  const std::string fence = fence_for(safe, 1);
  // A reader drops one space from each end.
  const bool needs_room = fence.size() > 1 || safe.starts_with(' ') || safe.empty();
  return formatted("{0}{1}{2}{1}{0}", fence, needs_room ? " " : "", safe);
}

std::string code_block(std::string_view lines) {
  return formatted("{0}text\n{1}{0}\n", fence_for(lines), lines);
}

std::vector<std::string> to_markdown(std::vector<std::string> parts, std::string_view title,
                                     const Reporter& reporter) {
  std::string fence = fence_for("");
  for (std::string& part : parts) {
    mask_private_text(part, reporter);
    part.shrink_to_fit();
    fence = std::max(fence, fence_for(part));
  }
  parts.insert(parts.begin(), formatted("**{}**\n\n{}text\n", title, fence));
  parts.push_back(fence + "\n");
  return parts;
}

}  // namespace willrun
