#pragma once

#include "train/run.h"

namespace clary::train {

// All of `clary train`. If the flag is raised, this returns false, and the same options resume.
bool fine_tune(const Options& options, const StopFlag& stop_flag);

}  // namespace clary::train
