#include "report/json.h"
#include "report/json_values.h"

namespace willrun {

std::string to_json(const ExportReport& report) {
  const auto entry_json = [](const auto& entry) {
    return Json{{"name", text(entry.first)}, {"value", text(entry.second)}};
  };
  const auto message_json = [](const std::string& message) {
    return Json{{"message", text(message)}};
  };
  return dump({{"format", kJsonFormat},
               {"kind", kExportFormatIds.at(static_cast<size_t>(report.format))},
               {"experimental", report.format == ExportFormat::Variants},
               {"entries", array_of(report.entries, entry_json)},
               {"warnings", array_of(report.warnings, message_json)},
               {"errors", array_of(report.errors, error_json)}});
}

}  // namespace willrun
