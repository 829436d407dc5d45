#pragma once

#include "train/run.h"

namespace clary::train {

// `clary train` on an event log. With no source, the model starts from random weights.
bool train_on_table(const Options& options, const models::ModelSource* source, const StopFlag& stop_flag);

}  // namespace clary::train
