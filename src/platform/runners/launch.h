#pragma once

#include <string>
#include <vector>

#include "base/process.h"

namespace clary::platform {

// Where a sandbox sees this program.
inline constexpr const char* sandboxed_clary = "/run/clary/bin/clary";

// Where a sandbox that serves a model is reached.
inline constexpr const char* sandboxed_socket = "/run/clary/serve/socket";

using Step = std::vector<std::string>;

// Commands to run one after another, until one fails.
struct Launch {
  std::vector<Step> steps;
  fs::path folder;
  Variables variables;
  // If not 0, connections to `sandboxed_socket` are passed on to this port.
  int relayed_port = 0;
};

std::string serialize(const Launch& launch);

// The first process of a sandbox: runs the launch in `file`, reaps orphans and returns the exit code.
// A byte on standard input sends SIGTERM to every process, and then it waits for them all, so that a
// script may save its model after the shell that started it has gone. At the end of that input it
// returns at once, and the kernel kills the rest.
int run_sandbox_init(const fs::path& file);

}  // namespace clary::platform
