#pragma once

#include "platform/data_folder.h"
#include "platform/environments/python_environment.h"
#include "platform/runners/sandbox.h"

namespace clary::platform {

// What a job's host and an endpoint's instance have in common.
struct Workload {
  const DataFolder& data;
  const Image& image;
  // None for the engine.
  const std::optional<PythonEnvironment>& environment;
  const JobNetwork& network;
  // The user's own.
  const Variables& variables;
  // Null if it is cut off from the server.
  const Keys* keys;
  int cores;
};

// Gives the plan what stands in for the image: its Python, its mounts and the server's settings.
void furnish(SandboxPlan& plan, const Workload& workload);

}  // namespace clary::platform
