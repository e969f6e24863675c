#pragma once

#include <span>
#include <string>

#include "model/operators.h"
#include "model/reports.h"
#include "model/routing.h"
#include "report/page.h"

namespace willrun {

std::string to_text(const CheckReport& report, const TextStyle& style);
/// What that text says before the verdicts. `results` stand in for the report's own.
void write_opening(Page& page, const CheckReport& report, std::span<const Result> results);
/// The section of that text about one path on a fleet. It stands alone, so that the results of
/// one path can be dropped before the next is judged.
std::string fleet_section(std::span<const Result> path, const CheckReport& report,
                          const TextStyle& style);
std::string to_text(const InspectReport& report, const TextStyle& style);
/// Why each candidate won or lost.
std::string to_text(const PickReport& report, const TextStyle& style);
std::string to_text(const ExportReport& report, const TextStyle& style);
std::string to_text(const WhyReport& report, const TextStyle& style);
/// Empty for a healthy run.
std::string to_text(const RunReport& report, const TextStyle& style);
std::string to_text(const CacheReport& report, const TextStyle& style);
std::string to_text(const ExplainReport& report, const TextStyle& style);

std::string to_text(const RouteReport& report, const TextStyle& style);
std::string to_text(const OperatorReport& report, const TextStyle& style);
std::string to_text(const BisectReport& report, const TextStyle& style);
void write_compile_readiness(Page& page, const std::vector<CompileReadiness>& devices);

std::string to_text(const DevicesReport& report, const TextStyle& style);
/// A line for each device, and the host.
void write_machine_briefly(Page& page, const Machine& machine);
/// One line, with each device's free memory.
std::string free_memory_text(const Machine& machine);

}  // namespace willrun
