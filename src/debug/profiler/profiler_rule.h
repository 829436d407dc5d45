#pragma once

#include "debug/profiler/profile.h"
#include "debug/rule_config.h"

namespace clary::debug::profiling {

// A rule's parameters. It remembers the values in force, for the report.
class RuleSettings {
 public:
  explicit RuleSettings(const RuleConfig& config) : parameters(config.rule, config.parameters) {}

  double number(const std::string& name, double usual, double least = 0, double most = 1e15);
  double percent(const std::string& name, double usual) { return number(name, usual, 0, 100); }
  double scan_seconds() { return number("scan_interval_us", 60e6, 1) / 1e6; }

  Parameters parameters;
  std::map<std::string, double> in_force;
};

// It sees each sample and step once. Its first finding stands, and later ones are only counted.
class ProfilerRule {
 public:
  virtual ~ProfilerRule() = default;

  virtual void add(const Profile&, const std::string& /*host*/, const Sample&) {}
  virtual void add(const Profile&, const Step&) {}
  // After each batch of those.
  void update(const Profile& profile, bool has_ended);

  std::string name;
  std::map<std::string, double> parameters;
  Verdict verdict;
  int64_t violations = 0;
  int64_t datapoints = 0;

 protected:
  // What holds so far. While the job runs, only an issue is final.
  virtual Verdict judge(const Profile& profile, bool has_ended) = 0;
  void record(const Profile& profile, Verdict found);
};

inline Verdict issue(std::string details, std::string remedy) {
  return {Verdict::Status::issues_found, std::move(details), std::move(remedy)};
}
inline Verdict passed(std::string details) { return {Verdict::Status::no_issues, std::move(details)}; }
inline Verdict not_judged(std::string details) { return {Verdict::Status::not_judged, std::move(details)}; }

inline constexpr const char* no_samples = "No system metrics were recorded.";
inline constexpr const char* no_steps = "No training steps were recorded.";

using RuleMaker = std::unique_ptr<ProfilerRule> (*)(RuleSettings&);
using RuleMakers = std::map<std::string, RuleMaker, std::less<>>;

template <class Rule>
std::unique_ptr<ProfilerRule> make_rule(RuleSettings& settings) {
  return std::make_unique<Rule>(settings);
}

// Those that judge samples, and those that judge steps.
RuleMakers system_rules();
RuleMakers step_rules();
std::unique_ptr<ProfilerRule> make_step_outlier(RuleSettings& settings);

}  // namespace clary::debug::profiling
