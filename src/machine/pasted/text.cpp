#include "machine/pasted/text.h"

#include <algorithm>

#include "base/collections.h"
#include "base/encoding.h"
#include "base/text.h"
#include "machine/pasted/fields.h"

namespace willrun {

PastedText read_pasted_text(std::string_view bytes) {
  const std::string log = decode_log(bytes);
  const std::string text = pasted::plain_text(log);
  PastedText said{.packages = pasted::read_packages(text),
                  .is_report = pasted::reads_as_report(log)};
  host::Record host;
  pasted::read_host(text, host);
  pasted::read_gpus(text, said.capture, host);
  const auto is_loose = [](const host::Record& gpu) { return gpu.has("loose"); };
  const std::set<std::string> mentioned = pasted::mentioned_gpus(text);
  said.mentions_gpu = !mentioned.empty();
  if (said.is_report && mentioned.size() == 1 &&
      std::ranges::all_of(said.capture.all(pasted::kGpuSource), is_loose))
    pasted::add_mentioned_gpu(*mentioned.begin(), said.capture);
  said.capture.add(pasted::kHostSource) = std::move(host);
  return said;
}

void pasted::set_once(host::Record& record, std::string_view key, std::string_view value) {
  if (!record.has(key)) record.set_if(key, value);
}

std::optional<Vendor> pasted::brand_of(std::string_view name) {
  constexpr std::array kNvidia = {"nvidia", "geforce", "tesla", "quadro", "rtx", "gtx"};
  constexpr std::array kAmd = {"amd", "radeon", "instinct"};
  for (const std::string& word : lower_words(name)) {
    if (contains(kNvidia, word)) return Vendor::Nvidia;
    if (contains(kAmd, word)) return Vendor::Amd;
    if (word == "intel" || word == "arc") return Vendor::Intel;
  }
  return std::nullopt;
}

}  // namespace willrun
