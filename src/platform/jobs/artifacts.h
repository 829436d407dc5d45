#pragma once

#include <span>

#include "platform/data_folder.h"
#include "platform/jobs/host_files.h"
#include "platform/jobs/job_spec.h"

namespace clary::platform {

// Stores the hosts' models and outputs, merged. Deploying needs the model's archive, so a job that
// completed gets one even if it is empty.
void store_artifacts(ObjectStore& objects, const JobSpec& spec, std::span<const HostFiles> hosts,
                     bool completed);

// Where a job's scratch space is kept when its model could not be stored, until the job is deleted.
fs::path unsaved_folder(const DataFolder& folder, int64_t job_id);

// Only what a job, or the SDK for it, writes: the user's own files may share the folder.
void remove_artifacts(ObjectStore& objects, const JobSpec& spec);

}  // namespace clary::platform
