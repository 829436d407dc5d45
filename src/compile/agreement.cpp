#include "compile/agreement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/entities.h"
#include "models/scores.h"

namespace clary::compile {
namespace {

bool is_near_tie(std::span<const float> logits, double margin) {
  std::vector<float> scores = models::scores_of(logits);
  if (scores.size() < 2) return false;
  std::ranges::partial_sort(scores, scores.begin() + 2, std::greater());
  return scores[0] - scores[1] < margin;
}

void count(Agreement& agreement, bool near_tie, bool same) {
  agreement.near_ties += near_tie ? 1 : 0;
  agreement.compared += near_tie ? 0 : 1;
  agreement.same += !near_tie && same ? 1 : 0;
}

Agreement compare_rows(const models::Model& model, const Texts& reference,
                       std::span<const models::Encoded> other, double margin) {
  Agreement agreement{model.config.has_sequence_head() ? "labels" : "token tags"};
  for (size_t i = 0; i < other.size(); ++i) {
    for (int row = 0; row < other[i].result_rows(); ++row) {
      const std::span<const float> expected = model.logits(reference.inputs[i], row);
      const std::span<const float> actual = model.logits(other[i], row);
      if (!model.config.independent_labels) {
        count(agreement, is_near_tie(expected, margin),
              models::index_of_highest(expected) == models::index_of_highest(actual));
        continue;
      }
      for (size_t label = 0; label < expected.size(); ++label) {
        count(agreement, is_near_tie(std::array{expected[label], 0.0F}, margin),
              (expected[label] > 0) == (actual[label] > 0));
      }
    }
  }
  return agreement;
}

Agreement compare_entities(const models::Model& model, const Texts& reference,
                           std::span<const models::Encoded> other, double margin) {
  Agreement agreement{"entities"};
  for (size_t i = 0; i < other.size(); ++i) {
    const models::Encoded& scored = reference.inputs[i];
    std::map<data::Span, int> finders;
    for (const models::Encoded* side : {&scored, &other[i]}) {
      for (const data::Span& span : predicted_spans(model, reference.examples[i], *side)) ++finders[span];
    }
    for (const auto& [span, sides] : finders) {
      const auto [first, end] = models::tokens_in(span, scored.tokens);
      bool near_tie = false;
      for (int token = std::max(first - 1, 0); token < std::min(end + 1, scored.result_rows()); ++token) {
        near_tie = near_tie || is_near_tie(model.logits(scored, token), margin);
      }
      count(agreement, near_tie, sides > 1);
    }
  }
  return agreement;
}

Agreement compare_vectors(const models::Model& model, const Texts& reference,
                          std::span<const models::Encoded> other, double min_cosine) {
  Agreement agreement{"vectors"};
  Agreement::Cosines cosines;
  for (size_t i = 0; i < other.size(); ++i) {
    const auto dot = [](std::span<const float> a, std::span<const float> b) {
      return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    };
    const std::span<const float> expected = model.logits(reference.inputs[i]);
    const std::span<const float> actual = model.logits(other[i]);
    const double cosine =
        dot(expected, actual) / std::max(std::sqrt(dot(expected, expected) * dot(actual, actual)), 1e-30);
    count(agreement, false, cosine >= min_cosine);
    cosines.mean += cosine / static_cast<double>(other.size());
    cosines.lowest = std::min(cosines.lowest, cosine);
  }
  agreement.cosines = cosines;
  return agreement;
}

// Any two scores that are more than twice the distance apart then keep their order.
Agreement compare_scores(const models::Model& model, const Texts& reference,
                         std::span<const models::Encoded> other, double distance) {
  Agreement agreement{"scores"};
  const auto texts = static_cast<double>(other.size());
  for (size_t output = 0; output < model.config.labels.size(); ++output) {
    const auto score = [&](const models::Encoded& input) { return double{model.logits(input)[output]}; };
    double mean = 0;
    double variance = 0;
    for (const models::Encoded& input : reference.inputs) mean += score(input) / texts;
    for (const models::Encoded& input : reference.inputs)
      variance += std::pow(score(input) - mean, 2) / texts;
    for (size_t i = 0; i < other.size(); ++i)
      count(agreement, false,
            std::abs(score(other[i]) - score(reference.inputs[i])) <= distance * std::sqrt(variance));
  }
  return agreement;
}

}  // namespace

Agreement compare(const models::Model& model, const Texts& reference, std::span<const models::Encoded> other,
                  const Tolerances& tolerances) {
  if (model.config.task == models::Task::feature_extraction)
    return compare_vectors(model, reference, other, tolerances.min_cosine);
  if (model.config.ranks() || (model.config.regression && model.config.has_sequence_head()))
    return compare_scores(model, reference, other, tolerances.score_distance);
  if (model.config.task == models::Task::token_classification) {
    if (const Agreement entities = compare_entities(model, reference, other, tolerances.tie_margin);
        entities.compared > 0)
      return entities;
  }
  return compare_rows(model, reference, other, tolerances.tie_margin);
}

}  // namespace clary::compile
