#pragma once

#include "platform/jobs/job_spec.h"

namespace clary::platform {

// A compilation job is the image `clary`, run as `clary compile`.
void read_compilation_job(Fields& request, JobSpec& spec);

}  // namespace clary::platform
