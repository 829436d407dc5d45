#include "models/scores.h"

#include <algorithm>
#include <cmath>

namespace clary::models {

ScoreFunction usual_score_function(const Config& config) {
  return config.regression           ? ScoreFunction::none
         : config.independent_labels ? ScoreFunction::sigmoid
                                     : ScoreFunction::softmax;
}

ScoreFunction ranking_score_function(const Config& config) {
  return config.ranks_by_logit ? ScoreFunction::none : ScoreFunction::sigmoid;
}

std::vector<float> scores_of(std::span<const float> logits, ScoreFunction function) {
  std::vector<float> scores(logits.begin(), logits.end());
  if (function == ScoreFunction::sigmoid) {
    for (float& score : scores) score = 1 / (1 + std::exp(-score));
  } else if (function == ScoreFunction::softmax) {
    const float highest = std::ranges::max(logits);
    float total = 0;
    for (float& score : scores) total += score = std::exp(score - highest);
    for (float& score : scores) score /= total;
  }
  return scores;
}

int index_of_highest(std::span<const float> values) {
  return static_cast<int>(std::ranges::max_element(values) - values.begin());
}

}  // namespace clary::models
