#pragma once

#include "models/config.h"
#include "models/source.h"

namespace clary::models {

// The source's settings for running `task` or, with none, the task that its files imply. An
// UnsupportedModel if the engine cannot run that task with these weights.
Config config_for_inference(const ModelSource& source, std::optional<Task> task);

}  // namespace clary::models
