#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/operators.h"
#include "model/reports.h"
#include "model/routing.h"
#include "report/node_affinity.h"

namespace willrun {

/// Writes the JSON of a check piece by piece, since a large fleet's can run to gigabytes.
class CheckJsonWriter {
 public:
  using Write = std::function<void(std::string_view)>;

  /// Of `report`, only `survey` has to be known yet.
  CheckJsonWriter(const CheckReport& report, Write write);

  /// The results of whole paths. Of `report`, the machines and their groups have to be known.
  void add(std::span<const Result> results, const CheckReport& report);
  /// Writes all that follows the results.
  void finish(const CheckReport& report);
  void finish(const WhyReport& report);
  void finish(const RunReport& report);

 private:
  void close(std::string_view frame);

  Write write_;
  bool has_results_ = false;
  std::vector<NodeAffinity> affinities_;
};

std::string to_json(const CheckReport& report);
std::string to_json(const InspectReport& report);
std::string to_json(const PickReport& report);
std::string to_json(const ExportReport& report);
std::string to_json(const WhyReport& report);
std::string to_json(const RunReport& report);
std::string to_json(const CacheReport& report);
std::string to_json(const ExplainReport& report);
std::string to_json(const RouteReport& report);
std::string to_json(const OperatorReport& report);
std::string to_json(const BisectReport& report);

std::string to_json(const DevicesReport& report);
std::string saved_file_json(const std::string& path);

}  // namespace willrun
