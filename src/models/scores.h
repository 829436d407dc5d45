#pragma once

#include <span>
#include <vector>

#include "models/config.h"

namespace clary::models {

enum class ScoreFunction { softmax, sigmoid, none };

ScoreFunction usual_score_function(const Config& config);

// What CrossEncoder applies to a ranker's logit.
ScoreFunction ranking_score_function(const Config& config);

std::vector<float> scores_of(std::span<const float> logits, ScoreFunction function = ScoreFunction::softmax);

int index_of_highest(std::span<const float> values);

}  // namespace clary::models
