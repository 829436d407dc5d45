#pragma once

#include "base/json.h"
#include "debug/profiler/sampler.h"
#include "debug/rule_config.h"

namespace clary::debug {

// The variables through which a training process finds its settings, and Python the writer.
inline constexpr const char* settings_variable = "CLARY_CAPTURE";
inline constexpr const char* program_variable = "CLARY_CAPTURE_PROGRAM";

// What to capture and judge in one run, and where its files are.
struct Settings {
  // A DebugHookConfig.
  json::object hook;
  // The built-in ones, the profiler's included.
  std::vector<RuleConfig> rules;
  // A ProfilerConfig; none turns profiling off.
  std::optional<json::object> profiler;

  // debug-output. Empty if nothing is to be written.
  fs::path tensors;
  fs::path tensorboard;
  // The training process's part of the profile.
  fs::path traces;

  // The rest is for the monitor alone.
  fs::path samples;
  std::vector<SampledHost> hosts;
  // Each gets the report.
  std::vector<fs::path> reports;
  std::string name;
  std::vector<std::pair<std::string, std::string>> facts;

  fs::path framework() const { return traces / "framework"; }
  // Touched about once a second while steps are taken.
  fs::path progress_file() const { return traces / "progress"; }
};

void write_settings(const Settings& settings, const fs::path& file);
Settings read_settings(const fs::path& file);

json::object stored_form(const Verdict& verdict);
Verdict parse_verdict(const json::value& stored);

// An InputError if it is not an object of strings.
std::map<std::string, std::string> text_map_of(const json::value* value);

}  // namespace clary::debug
