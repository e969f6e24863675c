#include "judge/outcome.h"

#include <algorithm>

#include "base/collections.h"

namespace willrun {

void Outcome::require(Outcome part) {
  has_code = has_code || part.has_code;
  append(linked, std::move(part.linked));
  append(unjudged, std::move(part.unjudged));
  other_code.merge(part.other_code);
  other_links.merge(part.other_links);

  if (part.verdict > verdict) {
    blames_driver = part.blames_driver;
  } else if (part.verdict == verdict) {
    blames_driver = blames_driver && part.blames_driver;
  }
  verdict = std::max(verdict, part.verdict);
  append(findings, std::move(part.findings));
  least_level = std::max(least_level, part.least_level);
  toolkit = std::max(toolkit, part.toolkit);
  toolkit_covers_device = toolkit_covers_device && part.toolkit_covers_device;
}

void Outcome::mention(Outcome part, std::string_view preface) {
  for (Finding& finding : part.findings) {
    if (finding.severity == Severity::Note) continue;
    finding.severity = Severity::Note;
    finding.message.insert(0, preface);
    findings.push_back(std::move(finding));
  }
}

}  // namespace willrun
