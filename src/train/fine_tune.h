#pragma once

#include <atomic>
#include <functional>

#include "train/options.h"

namespace clary::train {

// All of `clary train`. `stop_flag` is called once there will be work worth saving. If the flag it
// gives is raised, this returns false, and the same options resume.
bool fine_tune(const Options& options, const std::function<const std::atomic<bool>&()>& stop_flag);

}  // namespace clary::train
