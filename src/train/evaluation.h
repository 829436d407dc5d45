#pragma once

#include <optional>

#include "train/dataset.h"

namespace clary::train {

// Of one label, or one type of entity.
struct Matches {
  double precision() const { return predicted > 0 ? right / predicted : 0; }
  double recall() const { return expected > 0 ? right / expected : 0; }
  double f1() const { return right > 0 ? 2 * right / (predicted + expected) : 0; }

  double right = 0;
  double predicted = 0;
  double expected = 0;
};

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
  // Of the labels that occur, by index; and the counts by true and predicted label. Both are empty for
  // entities.
  std::map<int, Matches> by_label;
  std::map<std::pair<int, int>, int64_t> confusion;
  std::map<std::string, Matches> by_entity_type;
};

// Rows of logits, each with the index of its right label.
struct Answers {
  int labels = 0;
  std::vector<float> logits;
  std::vector<int> targets;

  nn::View view() const {
    return {const_cast<float*>(logits.data()), nn::Type::f32, static_cast<int>(targets.size()), labels};
  }
};

// Of a scored dataset.
Answers answers_of(const models::Model& model, const Dataset& dataset);

Evaluation evaluate(const kernels::Kernels& kernels, const Answers& answers);

// Scores the dataset's inputs.
Evaluation evaluate(const models::Model& model, Dataset& dataset);

}  // namespace clary::train
