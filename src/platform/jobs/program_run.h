#pragma once

#include "platform/jobs/job_run.h"

namespace clary::platform {

// A training or compilation job: stages its inputs, runs its program on each host and stores the results.
std::unique_ptr<JobRun> program_run(Platform& platform, Job job, int cores);

}  // namespace clary::platform
