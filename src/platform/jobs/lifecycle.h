#pragma once

#include "platform/jobs/job_spec.h"
#include "platform/platform.h"

// How jobs begin and end.
namespace clary::platform {

// Checks the request and stores it as a pending job. One whose image cannot run fails at once.
std::string create_job(Platform& platform, const Kind& kind, json::object request);

Outcome failure(std::string reason);

// Frees the job's scratch space and records how it ended, even on a full disk.
void end_job(Platform& platform, int64_t id, const Outcome& outcome);

// Deletes an ended job with its logs and metrics; `with_artifacts` adds its model, its output and the
// code that the SDK uploaded for it.
void delete_job(Platform& platform, const Kind& kind, const std::string& name, bool with_artifacts);

}  // namespace clary::platform
