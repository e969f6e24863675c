#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace willrun {

/// Markdown that shows any text as it is.
std::string code_span(std::string_view text);
/// The same for whole lines that are safe to print.
std::string code_block(std::string_view lines);

/// What would tell who wrote a report. Any may be empty.
struct Reporter {
  std::string home;
  std::string user;
  std::string host;
};

/// Plain text as a block for a bug report, without those or any GPU's UUID. The text and
/// the block are both in parts, cut between lines, so that a long report is never copied whole.
std::vector<std::string> to_markdown(std::vector<std::string> parts, std::string_view title,
                                     const Reporter& reporter);

}  // namespace willrun
