#include "base/format.h"
#include "report/json.h"
#include "report/json_values.h"
#include "report/page.h"
#include "report/text.h"

namespace willrun {

std::string to_text(const CacheReport& report, const TextStyle& style) {
  const auto mebibytes = [](uint64_t bytes) { return (bytes + (1U << 20U) - 1) >> 20U; };
  Page page(style);
  if (report.folder.empty()) {
    page.line({{"There is no cache, since neither XDG_CACHE_HOME nor a home folder is set."}});
  } else if (report.freed) {
    page.line({{formatted("Removed {} MiB from {}.", mebibytes(*report.freed), report.folder)}});
  } else {
    page.line({{formatted("{} holds {} {}, in {} of at most {} MiB.", report.folder, report.entries,
                          report.entries == 1 ? "entry" : "entries", mebibytes(report.size),
                          mebibytes(report.limit))}});
  }
  return std::move(page).text();
}

std::string to_json(const CacheReport& report) {
  return dump({{"format", kJsonFormat},
               {"folder", text_or_null(report.folder)},
               {"entries", report.entries},
               {"size", report.size},
               {"limit", report.limit},
               {"freed", report.freed ? Json(*report.freed) : Json()},
               {"errors", array_of(report.errors, error_json)}});
}

}  // namespace willrun
