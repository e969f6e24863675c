#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "app/check.h"
#include "base/encoding.h"
#include "base/text.h"
#include "io/source.h"
#include "report/json.h"
#include "report/text.h"

// The steps that several targets take.

namespace willrun::fuzz {

const Catalog& catalog();

/// One of each vendor. The first has the oldest of CPUs.
const DevicesReport& machines();

/// Whatever went in, a terminal and a JSON reader must get only text.
template <typename Report>
void render(const Report& report) {
  const std::string text = to_text(report, {.verbose = true, .with_machines = true, .width = 80});
  for (const std::string_view line : split(text, "\n")) {
    if (printable(line) != line) throw std::logic_error("not printable: " + printable(line));
  }
  const std::string json = to_json(report);
  if (valid_utf8(json) != json) throw std::logic_error("the JSON is not UTF-8");
}

/// It borrows `found`.
CheckRequest request_for(std::vector<std::string> paths, const DevicesReport& found);

void judge_and_render(const Artifact& artifact, const DevicesReport& found);

/// With a small budget.
MemorySource source_of(std::string input);

/// Takes the input for a file of any kind but an image.
void read_and_judge(std::string_view input);

/// Mends the checksums of tar's headers, which no mutation would get past.
std::string with_tar_checksums(std::string input);

}  // namespace willrun::fuzz
