#pragma once

#include "platform/environments/python_environment.h"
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

// Downloads a host's code, channels and checkpoints, and says how to run it. Adds its mirrors.
SandboxPlan prepare_host(const JobContext& context, int host, std::vector<Mirror>& mirrors,
                         const Heartbeat& heartbeat);

}  // namespace clary::platform
