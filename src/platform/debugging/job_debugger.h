#pragma once

#include <list>

#include "platform/debugging/rule_run.h"
#include "platform/jobs/host_setup.h"
#include "platform/jobs/mirror.h"
#include "platform/loop.h"

namespace clary::platform {

// The debugger and the profiler of one training job. No fault in them fails the job.
class JobDebugger {
 public:
  // Both must outlive it. Its own faults go to `log`.
  JobDebugger(const JobContext& job, ProcessLog& log);
  ~JobDebugger();

  // Gives the first host its folders and, if the job asks for it, the capture.
  void furnish(SandboxPlan& plan, const Heartbeat& heartbeat);
  // `roots` has each host's first process.
  void start(const std::vector<pid_t>& roots);
  // Once the hosts have ended: waits for every verdict, and stores every file.
  void finish();

 private:
  void follow_monitor(const fs::path& settings_file);
  void follow_custom_rule(RuleRun& rule, const fs::path& scratch);
  void mirror(const fs::path& folder, const Location& destination);
  void upload(bool job_is_running);
  // Logs what it throws, once for each message.
  void surviving(const std::function<void()>& action);

  const JobContext& job_;
  const DebugSpec& spec_;
  ProcessLog& log_;
  fs::path folder_;
  debug::Settings settings_;
  std::list<RuleRun> rules_;
  // In the order of the settings' rules.
  std::vector<RuleRun*> built_in_;
  std::vector<Mirror> mirrors_;
  std::mutex mutex_;
  std::set<std::string> faults_;
  // Closing it tells the monitor that the job has ended.
  Pipe lifeline_;
  std::atomic<int> unfinished_ = 0;
  std::stop_source abandoned_;
  std::vector<std::jthread> threads_;
  std::optional<Loop> uploading_;
};

}  // namespace clary::platform
