#pragma once

#include <functional>

#include "base/progress.h"
#include "platform/jobs/job_spec.h"
#include "platform/platform.h"

namespace clary::platform {

// How the action failed or was cancelled, if it did.
std::optional<Outcome> outcome_of_failure(const std::function<void()>& action);

// One job, in its supervisor's process.
class JobRun {
 public:
  JobRun(Platform& platform, Job job, int cores)
      : platform_(platform),
        job_(std::move(job)),
        spec_(parse_job_spec(job_.kind, job_.request)),
        cores_(cores) {}
  virtual ~JobRun() = default;

  virtual Outcome run() = 0;
  // Clients stop reading at the first final status, so all is stored before that.
  virtual void finish_logs() = 0;

  // For a signal handler.
  static void interrupt();

 protected:
  std::string stream_name(int host) const;
  // Building an environment does not count toward the job's time.
  void start_clock(const json::object& environment);
  std::optional<Outcome> reason_to_stop();
  // Throws what outcome_of_failure catches.
  void cancel_if_asked();

  Platform& platform_;
  Job job_;
  JobSpec spec_;
  int cores_;

 private:
  std::optional<Stopwatch> running_;
  Stopwatch since_last_check_;
};

}  // namespace clary::platform
