#include "host/probes/transcript.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "host/probes/probe.h"

namespace willrun::host {

bool Transcript::add(std::string_view output) {
  constexpr size_t kLongestLine = 8192;
  for (size_t end = output.find('\n'); !done_; end = output.find('\n')) {
    line_ += output.substr(0, std::min(end, kLongestLine - line_.size()));
    if (end == std::string_view::npos) break;
    take_line();
    output.remove_prefix(end + 1);
  }
  return done_;
}

void Transcript::take_line() {
  const std::string line = std::exchange(line_, {});
  std::string_view rest = line;
  if (!consume_prefix(rest, kRecordMark)) {
    if (!trim(line).empty()) library.set("printed", "yes");
    return;
  }
  const auto fields = split(rest, "\t", EmptyParts::Keep);
  done_ = fields.front() == "done";
  if (done_) return;
  Record& record = fields.front() == "library" ? library : records.add(fields.front());
  for (size_t i = 1; i < fields.size(); ++i) {
    const size_t equals = std::min(fields[i].find('='), fields[i].size());
    record.set(fields[i].substr(0, equals),
               fields[i].substr(std::min(equals + 1, fields[i].size())));
  }
}

}  // namespace willrun::host
