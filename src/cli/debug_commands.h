#pragma once

#include "base/json.h"
#include "debug/rule_config.h"

namespace clary::cli {

struct DebugOptions {
  fs::path output;
  std::vector<std::string> command;
  // Each is NAME or NAME:key=value,...
  std::vector<std::string> rules;
  std::vector<std::string> collections;
  // FIRST:COUNT
  std::string profiled_steps;
  bool as_json = false;
};

struct ReportOptions {
  std::string source;
  fs::path output;
  fs::path data_folder;
};

// Returns the command's exit code.
int run_debugged(const DebugOptions& options);
void write_report(const ReportOptions& options);

using Verdicts = std::vector<std::pair<std::string, debug::Verdict>>;

inline constexpr const char* findings_name = "findings.json";
inline constexpr const char* run_settings_name = ".settings.json";

// From DescribeTrainingJob's answer.
Verdicts verdicts_of_job(const json::object& job);
std::string verdict_line(const debug::Verdict& verdict);

}  // namespace clary::cli
