#pragma once

#include <optional>

#include "train/dataset.h"

namespace clary::train {

struct Evaluation {
  // Mean cross-entropy, and the share of right answers: by text, or for entities by token.
  double loss = 0;
  double accuracy = 0;
  // Text classification: the mean over the labels that occur. Entities: over all exact matches.
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  // With two labels.
  std::optional<double> auc;
};

// Scores the dataset's inputs.
Evaluation evaluate(const models::Model& model, Dataset& dataset);

}  // namespace clary::train
