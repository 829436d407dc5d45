#pragma once

#include "platform/environments/image.h"
#include "platform/jobs/job_spec.h"
#include "platform/runners/launch.h"

// What SageMaker, and the training toolkit inside its images, give a training program.
namespace clary::platform {

struct HostFacts {
  int index = 0;
  int cores = 1;
  std::string network_interface;
  int master_port = 0;
};

// Makes the folders and the three configuration files of /opt/ml in `ml`.
void lay_out_ml_folder(const JobSpec& spec, const HostFacts& host, const fs::path& ml);

// Whether the job runs a script as the toolkit would. An InputError if it names nothing to run.
bool runs_script(const JobSpec& spec, const Image& image);

// The archive with the script, if it is in storage.
std::optional<Location> source_archive(const JobSpec& spec);

// The commands and SageMaker's variables. The code is already in `ml`.
Launch plan_launch(const JobSpec& spec, const Image& image, const HostFacts& host, const fs::path& ml);

}  // namespace clary::platform
