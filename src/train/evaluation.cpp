#include "train/evaluation.h"

#include <algorithm>

#include "base/error.h"
#include "models/entities.h"
#include "models/scores.h"

namespace clary::train {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

void set_mean_scores(Evaluation& evaluation, const std::map<int, Matches>& groups) {
  const auto count = static_cast<double>(groups.size());
  for (const auto& [label, matches] : groups) {
    evaluation.precision += matches.precision() / count;
    evaluation.recall += matches.recall() / count;
    evaluation.f1 += matches.f1() / count;
  }
}

std::map<std::string, Matches> match_entities(const models::Model& model, const Dataset& dataset) {
  std::map<std::string, Matches> by_type;
  for (size_t i = 0; i < dataset.examples.size(); ++i) {
    const std::vector<data::Span>& expected = dataset.examples[i].entities;
    for (const data::Span& span : expected) by_type[span.type].expected += 1;
    for (const data::Span& span : predicted_spans(model, dataset.examples[i], dataset.inputs[i])) {
      by_type[span.type].predicted += 1;
      by_type[span.type].right += std::ranges::binary_search(expected, span) ? 1 : 0;
    }
  }
  return by_type;
}

// The chance that a positive example outscores a negative one, with ties counting half.
std::optional<double> area_under_curve(const Answers& answers) {
  std::map<float, std::array<double, 2>> counts_by_margin;
  for (size_t i = 0; i < answers.targets.size(); ++i)
    counts_by_margin[answers.logits[2 * i + 1] - answers.logits[2 * i]][answers.targets[i]] += 1;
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

Answers answers_of(const models::Model& model, const Dataset& dataset) {
  Answers answers{static_cast<int>(model.config.labels.size())};
  for (size_t i = 0; i < dataset.inputs.size(); ++i) {
    for (int row = 0; row < dataset.inputs[i].result_rows(); ++row) {
      std::ranges::copy(model.logits(dataset.inputs[i], row), std::back_inserter(answers.logits));
      answers.targets.push_back(dataset.targets[i][row]);
    }
  }
  return answers;
}

Evaluation evaluate(const kernels::Kernels& kernels, const Answers& answers) {
  const nn::View logits = answers.view();
  Evaluation evaluation;
  std::map<int, Matches>& by_label = evaluation.by_label;
  for (int row = 0; row < logits.rows; ++row) {
    const int predicted = models::index_of_highest({logits.row(row), static_cast<size_t>(logits.cols)});
    const double right = predicted == answers.targets[row] ? 1 : 0;
    evaluation.accuracy += right;
    ++evaluation.confusion[{answers.targets[row], predicted}];
    by_label[predicted].predicted += 1;
    by_label[predicted].right += right;
    by_label[answers.targets[row]].expected += 1;
  }
  evaluation.loss = ratio(kernels.cross_entropy(logits, answers.targets, 1, {}), logits.rows);
  evaluation.accuracy = ratio(evaluation.accuracy, logits.rows);
  set_mean_scores(evaluation, by_label);
  if (answers.labels == 2) evaluation.auc = area_under_curve(answers);
  return evaluation;
}

Evaluation evaluate(const models::Model& model, Dataset& dataset) {
  if (model.config.independent_labels || model.config.regression) {
    throw InputError("only a model that chooses one label among several can be evaluated");
  }
  {
    Progress progress("evaluating", static_cast<int64_t>(dataset.inputs.size()));
    model.score_all(dataset.inputs, &progress);
  }
  Evaluation by_row = evaluate(model.kernels, answers_of(model, dataset));
  if (model.config.task != models::Task::token_classification) return by_row;
  Evaluation evaluation{by_row.loss, by_row.accuracy};
  evaluation.by_entity_type = match_entities(model, dataset);
  Matches all;
  for (const auto& [type, matches] : evaluation.by_entity_type)
    all = {all.right + matches.right, all.predicted + matches.predicted, all.expected + matches.expected};
  set_mean_scores(evaluation, {{0, all}});
  return evaluation;
}

}  // namespace clary::train
