#include "train/evaluation.h"

#include <algorithm>

#include "base/error.h"
#include "models/entities.h"
#include "models/scores.h"

namespace clary::train {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

struct Matches {
  double right = 0;
  double predicted = 0;
  double expected = 0;
};

void set_mean_scores(Evaluation& evaluation, const std::map<int, Matches>& groups) {
  const auto count = static_cast<double>(groups.size());
  for (const auto& [label, matches] : groups) {
    evaluation.precision += ratio(matches.right, matches.predicted) / count;
    evaluation.recall += ratio(matches.right, matches.expected) / count;
    evaluation.f1 += ratio(2 * matches.right, matches.predicted + matches.expected) / count;
  }
}

Matches match_entities(const models::Model& model, const Dataset& dataset) {
  Matches matches;
  for (size_t i = 0; i < dataset.examples.size(); ++i) {
    const std::vector<data::Span>& expected = dataset.examples[i].entities;
    matches.expected += static_cast<double>(expected.size());
    for (const data::Span& span : predicted_spans(model, dataset.examples[i], dataset.inputs[i])) {
      matches.predicted += 1;
      matches.right += std::ranges::binary_search(expected, span) ? 1 : 0;
    }
  }
  return matches;
}

// The chance that a positive example outscores a negative one, with ties counting half.
std::optional<double> area_under_curve(const models::Model& model, const Dataset& dataset) {
  std::map<float, std::array<double, 2>> counts_by_margin;
  for (size_t i = 0; i < dataset.inputs.size(); ++i) {
    const std::span<const float> logits = model.logits(dataset.inputs[i]);
    counts_by_margin[logits[1] - logits[0]][dataset.targets[i][0]] += 1;
  }
  double negatives = 0;
  double positives = 0;
  double wins = 0;
  for (const auto& [margin, counts] : counts_by_margin) {
    wins += counts[1] * (negatives + counts[0] / 2);
    negatives += counts[0];
    positives += counts[1];
  }
  if (negatives == 0 || positives == 0) return std::nullopt;
  return wins / (negatives * positives);
}

}  // namespace

Evaluation evaluate(const models::Model& model, Dataset& dataset) {
  if (model.config.independent_labels || model.config.regression) {
    throw InputError("only a model that chooses one label among several can be evaluated");
  }
  {
    Progress progress("evaluating", static_cast<int64_t>(dataset.inputs.size()));
    model.score_all(dataset.inputs, &progress);
  }
  Evaluation evaluation;
  std::map<int, Matches> by_label;
  double rows = 0;
  for (size_t i = 0; i < dataset.inputs.size(); ++i) {
    models::Encoded& input = dataset.inputs[i];
    const std::vector<int>& targets = dataset.targets[i];
    const nn::View logits{input.logits.data(), nn::Type::f32, input.result_rows(),
                          static_cast<int>(model.config.labels.size())};
    evaluation.loss += model.kernels.cross_entropy(logits, targets, 1, {});
    for (int row = 0; row < logits.rows; ++row) {
      const int predicted = models::index_of_highest(model.logits(input, row));
      const double right = predicted == targets[row] ? 1 : 0;
      rows += 1;
      evaluation.accuracy += right;
      by_label[predicted].predicted += 1;
      by_label[predicted].right += right;
      by_label[targets[row]].expected += 1;
    }
  }
  evaluation.loss = ratio(evaluation.loss, rows);
  evaluation.accuracy = ratio(evaluation.accuracy, rows);
  if (model.config.task == models::Task::token_classification) {
    set_mean_scores(evaluation, {{0, match_entities(model, dataset)}});
  } else {
    set_mean_scores(evaluation, by_label);
    if (model.config.labels.size() == 2) evaluation.auc = area_under_curve(model, dataset);
  }
  return evaluation;
}

}  // namespace clary::train
