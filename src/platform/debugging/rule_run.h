#pragma once

#include "platform/jobs/job_spec.h"
#include "platform/logs/process_log.h"
#include "platform/platform.h"

namespace clary::platform {

// One rule of a running job: its log, its status and its actions. It belongs to one thread at a time.
class RuleRun {
 public:
  RuleRun(Platform& platform, const Job& job, const RuleSpec& rule);

  // Only the first verdict counts.
  void conclude(const debug::Verdict& verdict);

  const RuleSpec& spec;
  ProcessLog log;

 private:
  void stop_job(const std::string& prefix);
  void notify(const RuleAction& action, const std::string& details);

  Platform& platform_;
  const Job& job_;
  bool has_ended_ = false;
};

}  // namespace clary::platform
