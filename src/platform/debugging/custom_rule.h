#pragma once

#include "platform/debugging/rule_run.h"
#include "platform/jobs/host_setup.h"

namespace clary::platform {

// Runs a user's Python rule in a sandbox of its own, until it has seen the whole trial or fires.
debug::Verdict run_custom_rule(const JobContext& job, RuleRun& rule, const fs::path& trial,
                               const fs::path& scratch, const Heartbeat& heartbeat);

}  // namespace clary::platform
