#include "platform/jobs/supervisor.h"

#include <csignal>

#include "platform/jobs/lifecycle.h"
#include "platform/jobs/program_run.h"
#include "platform/transform/transform_run.h"

namespace clary::platform {

void supervise(Platform& platform, const Kind& kind, const std::string& job_name, int64_t job_id, int cores) {
  std::signal(SIGTERM, [](int) { JobRun::interrupt(); });
  std::unique_ptr<JobRun> run;
  std::optional<Outcome> outcome;
  const std::optional<Outcome> failed = outcome_of_failure([&] {
    if (!platform.jobs.claim(job_id)) return;
    run = (kind == kinds::transform_job ? transform_run : program_run)(
        platform, platform.jobs.get(kind, job_name), cores);
    outcome = run->run();
  });
  if (failed) outcome = failed;
  if (!outcome) return;
  const std::optional<Outcome> unlogged = outcome_of_failure([&] {
    if (run) run->finish_logs();
  });
  end_job(platform, job_id, unlogged && outcome->status != status::failed ? *unlogged : *outcome);
}

}  // namespace clary::platform
