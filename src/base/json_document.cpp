#include "base/json_document.h"

#include "base/encoding.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace willrun {
namespace {

/// A callback for the parser. Keys are looked up one by one, here and by what reads the document.
class ShapeLimits {
 public:
  bool operator()(int depth, Json::parse_event_t event, const Json& /*value*/) {
    using Event = Json::parse_event_t;
    if (depth > kDeepest) throw Error(formatted("its JSON is nested more than {} deep", kDeepest));
    if (event == Event::key || event == Event::object_end || event == Event::array_end) return true;
    entries_.resize(static_cast<size_t>(depth) + 1);
    if (++entries_.back() > kMostEntries)
      throw Error(formatted("a list or object in it passes the limit of {} entries", kMostEntries));
    if (++values_ > kMostValues)
      throw Error(formatted("it passes the limit of {} values", kMostValues));
    return true;
  }

 private:
  static constexpr int kDeepest = 32;
  static constexpr size_t kMostEntries = 4096;
  static constexpr size_t kMostValues = 200'000;

  std::vector<size_t> entries_;  // of each open list or object
  size_t values_ = 0;
};

/// Without the Markdown fence that comes along when it is copied from a bug report.
std::string_view unfenced(std::string_view text) {
  std::string_view inside = trim(text);
  if (!inside.starts_with("```") || !consume_suffix(inside, "```")) return text;
  return inside.substr(std::min(inside.find('\n'), inside.size()));
}

/// A terminal breaks a line at its width, and a chat tool at a space, which it drops.
std::string unwrapped(std::string_view text) {
  const auto lines = split(text, "\r\n");
  size_t width = 0;
  for (const std::string_view line : lines) width = std::max(width, character_count(line));
  std::string joined;
  for (const std::string_view line : lines) {
    joined += line;
    if (character_count(line) < width && !line.ends_with(' ')) joined += ' ';
  }
  return joined;
}

Json parse_json(std::string_view content) {
  const std::string plain = without_colour(decode_text(content));
  try {
    return Json::parse(unfenced(plain), ShapeLimits(), true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string typed = without_typography("\n" + plain);
    for (const std::string& text : {unwrapped(unfenced(plain)), unwrapped(unfenced(typed))}) {
      Json mended = Json::parse(text, ShapeLimits(), false);
      if (!mended.is_discarded()) return mended;
    }
    const std::string_view message = error.what();
    throw Error(formatted("not valid JSON: {}", message.substr(message.find("] ") + 2)));
  }
}

}  // namespace

Json parse_document(std::string_view content, std::string_view what, int newest_format) {
  Json document = parse_json(content);
  if (!document.is_object() || !document.contains("format") ||
      !document["format"].is_number_unsigned() || document["format"] == 0) {
    throw Error(formatted("{} is a JSON object with \"format\": {}", what, newest_format));
  }
  if (document["format"] > newest_format) {
    throw Error(
        formatted("it has format {}, which needs a newer willrun; this one reads up to format {}",
                  document["format"].dump(), newest_format));
  }
  return document;
}

Json parse_within_limits(std::string_view text) { return Json::parse(text, ShapeLimits()); }

uint64_t as_count(const Json& value) {
  if (!value.is_number_unsigned())
    throw Error("a value in it should be a whole number, and is not");
  return value.get<uint64_t>();
}

}  // namespace willrun
