#pragma once

#include <string>

#include "model/operators.h"
#include "model/reports.h"
#include "model/routing.h"

namespace willrun {

std::string to_json(const CheckReport& report);
std::string to_json(const InspectReport& report);
std::string to_json(const PickReport& report);
std::string to_json(const ExportReport& report);
std::string to_json(const WhyReport& report);
std::string to_json(const RouteReport& report);
std::string to_json(const OperatorReport& report);
std::string to_json(const BisectReport& report);

std::string to_json(const DevicesReport& report);
std::string saved_file_json(const std::string& path);

}  // namespace willrun
