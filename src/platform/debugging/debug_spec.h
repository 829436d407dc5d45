#pragma once

#include "debug/settings.h"
#include "platform/common_fields.h"

namespace clary::platform {

struct JobSpec;

inline constexpr const char* rule_log_group = "/aws/sagemaker/ProcessingJobs";

struct RuleAction {
  // stoptraining, email or sms.
  std::string name;
  // The prefix of the job to stop, or the address to tell.
  std::string target;
};

struct RuleSpec {
  debug::RuleConfig config;
  bool is_profilers = false;
  std::string image;
  // Set for a custom rule.
  std::optional<Location> source;
  std::vector<Location> other_trials;
  std::vector<RuleAction> actions;
  // .../rule-output/NAME/
  Location output;
};

// What a training job asks of the debugger and the profiler.
struct DebugSpec {
  // A DebugHookConfig and a ProfilerConfig. The SDK sends both with every job.
  std::optional<json::object> hook;
  std::optional<json::object> profiler;
  // Where the job sees its tensors.
  fs::path local_path = "/opt/ml/output/tensors";
  Location tensors_output;
  Location profiler_output;
  // The debugger's, then the profiler's.
  std::vector<RuleSpec> rules;
  // Whether the job asks for anything that takes a hook in its script.
  bool captures = false;

  // With the built-in rules, and no folders.
  debug::Settings settings() const;
  // Those that the job writes to.
  std::vector<Location> outputs() const;
};

DebugSpec read_debug_spec(Fields& request, const JobSpec& job);

// Refuses unknown rules and parameters, which is too slow for every reading. Returns notes for the log.
std::vector<std::string> check_debug_spec(const DebugSpec& spec);

// The name of the processing job that AWS would run the rule as.
std::string evaluation_name(const std::string& job_name, int64_t job_id, const RuleSpec& rule);

}  // namespace clary::platform
