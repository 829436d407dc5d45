#pragma once

#include <span>

#include "platform/jobs/host_files.h"
#include "platform/jobs/job_spec.h"

namespace clary::platform {

// Stores the hosts' models and outputs, merged. Deploying needs the model's archive, so a job that
// completed gets one even if it is empty.
void store_artifacts(ObjectStore& objects, const JobSpec& spec, std::span<const HostFiles> hosts,
                     bool completed);

// Only what a job, or the SDK for it, writes: the user's own files may share the folder.
void remove_artifacts(ObjectStore& objects, const JobSpec& spec);

}  // namespace clary::platform
