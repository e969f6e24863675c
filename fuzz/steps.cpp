#include "steps.h"

#include <cstdio>
#include <utility>

#include "formats/content_reader.h"
#include "host/process.h"
#include "machine/assumptions.h"
#include "machine/named.h"

namespace willrun::fuzz {

const Catalog& catalog() {
  static const Catalog loaded = Catalog::load();
  return loaded;
}

const DevicesReport& machines() {
  static const DevicesReport named = [] {
    DevicesReport found{parse_named_machines("sm_86@535.104.05,gfx90a,bmg,M1", catalog())};
    found.machines.front().host.cpu_lacks = CpuFeatures::of_level(4);
    assume_host(found.machines.back(), {.os = "macos14.2"}, catalog());
    return found;
  }();
  return named;
}

CheckRequest request_for(std::vector<std::string> paths, const DevicesReport& found) {
  return {.paths = std::move(paths),
          .machines = {.found = &found},
          .target = {.files = disk(), .platform = host::platform()}};
}

void judge_and_render(const Artifact& artifact, const DevicesReport& found) {
  const CheckRequest request = request_for({}, found);
  Checker checker(request, catalog(), false);
  checker.add_artifact(artifact);
  render(std::move(checker).finish());
}

MemorySource source_of(std::string input) {
  constexpr uint64_t kSmallAllowance = 16U << 20U;  // so that a bomb does not stall the search
  auto budget = std::make_shared<ReadBudget>(input.size(), kSmallAllowance);
  return MemorySource(std::move(input), std::move(budget));
}

void read_and_judge(std::string_view input) {
  MemorySource source = source_of(std::string(input));
  Artifact artifact{.path = "input"};
  // Below the top, a zip is read on one thread, so that a run can be repeated.
  ContentReader(catalog(), DataSearch::Always,
                CpuFeatures::of_level(4) | CpuFeatures{CpuFeature::Lse})
      .read(source, {.path = "input.pyd", .depth = 1}, artifact);
  render(InspectReport{{artifact}});
  judge_and_render(artifact, machines());
}

std::string with_tar_checksums(std::string input) {
  constexpr size_t kBlock = 512;
  for (size_t at = 0; at + kBlock <= input.size(); at += kBlock) {
    if (input.compare(at + 257, 5, "ustar") != 0) continue;
    input.replace(at + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (const char c : input.substr(at, kBlock)) sum += static_cast<unsigned char>(c);
    static_cast<void>(std::snprintf(&input[at + 148], 7, "%06o", sum & 0777777U));
  }
  return input;
}

}  // namespace willrun::fuzz
