#pragma once

#include "train/options.h"

namespace clary::train {

// Fills in what the user left at 0. Afterwards `max_steps` is the length of the run.
Recipe with_defaults(Recipe recipe, const models::Model& model, int64_t sequences);

int64_t steps_per_epoch(const Recipe& recipe, int64_t sequences);

// Linear warm-up, then linear decay to zero, as in transformers. `step` counts from 0.
double learning_rate_at(const Recipe& recipe, int64_t step);

}  // namespace clary::train
