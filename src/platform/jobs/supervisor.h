#pragma once

#include "platform/platform.h"

namespace clary::platform {

// Runs one job from start to end, in a process that outlives the server. It reads and writes the
// data folder itself, so nothing about the job waits for the server.
void supervise(Platform& platform, const Kind& kind, const std::string& job_name, int64_t job_id, int cores);

}  // namespace clary::platform
