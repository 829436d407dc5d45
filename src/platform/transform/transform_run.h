#pragma once

#include "platform/jobs/job_run.h"

namespace clary::platform {

// A transform job: starts the model as an endpoint would, and passes each input through it.
std::unique_ptr<JobRun> transform_run(Platform& platform, Job job, int cores);

}  // namespace clary::platform
