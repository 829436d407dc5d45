#pragma once

#include "platform/environments/python_environment.h"
#include "platform/jobs/host_files.h"
#include "platform/jobs/staging.h"
#include "platform/platform.h"
#include "platform/runners/sandbox.h"

namespace clary::platform {

// What the hosts of one job share.
struct JobContext {
  Platform& platform;
  const Job& job;
  const JobSpec& spec;
  const Image& image;
  // None for the built-in image.
  const std::optional<PythonEnvironment>& environment;
  const JobNetwork& network;
  int cores_per_host;
};

JobNetwork::Kind network_for(ObjectStore& objects, const JobSpec& spec);

struct PreparedHost {
  SandboxPlan plan;
  HostFiles files;
};

// Downloads a host's code, channels and checkpoints, and says how to run it.
PreparedHost prepare_host(const JobContext& context, int host, const Heartbeat& heartbeat);

}  // namespace clary::platform
