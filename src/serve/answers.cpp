#include "serve/answers.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/unicode.h"
#include "serve/vectors.h"

namespace clary::serve {
namespace {

using models::Task;

std::vector<float> label_scores(const models::Model& model, const models::Encoded& scored,
                                const Parameters& parameters) {
  const auto usual =
      parameters.ranks ? ranking_score_function(model.config) : usual_score_function(model.config);
  return scores_of(model.logits(scored), parameters.function_to_apply.value_or(usual));
}

json::value labels_answer(const models::Model& model, const models::Encoded& scored,
                          const Parameters& parameters) {
  const std::vector<float> scores = label_scores(model, scored, parameters);
  const auto entry = [&](int label) {
    return json::object{{"label", model.config.labels[label].name}, {"score", json_number(scores[label])}};
  };
  if (!parameters.top_k && !parameters.return_all_scores) return entry(models::index_of_highest(scores));
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  if (parameters.top_k) {
    std::ranges::stable_sort(order, std::greater(), [&](int label) { return scores[label]; });
    order.resize(std::min(*parameters.top_k, std::ssize(order)));
  }
  json::array entries;
  for (const int label : order) entries.emplace_back(entry(label));
  return entries;
}

json::array entities_answer(const models::Model& model, std::string_view text, const models::Encoded& scored,
                            const Parameters& parameters) {
  const CodePointIndex index(text);
  json::array entries;
  for (const auto& [span, score, first_token] : find_entities(model, text, scored, parameters.aggregation)) {
    if (std::ranges::find(parameters.ignore_labels, span.type) != parameters.ignore_labels.end()) continue;
    const std::string_view slice = index.slice(span.start, span.end);
    if (parameters.aggregation != models::Aggregation::none) {
      entries.emplace_back(json::object{{"entity_group", span.type},
                                        {"score", json_number(score)},
                                        {"word", slice},
                                        {"start", span.start},
                                        {"end", span.end}});
      continue;
    }
    const int32_t id = scored.tokens[first_token].id;
    entries.emplace_back(
        json::object{{"entity", span.type},
                     {"score", json_number(score)},
                     {"index", scored.sequences[0].first_scored + first_token},
                     {"word", id == model.tokenizer->unknown_id() ? slice : model.tokenizer->piece(id)},
                     {"start", span.start},
                     {"end", span.end}});
  }
  return entries;
}

}  // namespace

bool has_empty_text(const data::Example& input) {
  return trim(input.text).empty() || (input.pair && trim(*input.pair).empty());
}

void require_text(const data::Example& input, size_t number, const Parameters& parameters) {
  if (has_empty_text(input)) throw InputError("the text of input {} is empty", number);
  if (parameters.ranks && !input.pair)
    throw InputError("input {} is one text, but ranking needs a pair: a query and a text", number);
}

std::string pipeline_answer(const models::Model& model, const data::Example& input,
                            const models::Encoded& scored, const Parameters& parameters) {
  if (model.config.task == Task::feature_extraction) return vectors_answer(model, scored, parameters);
  if (model.config.task == Task::token_classification)
    return to_json(entities_answer(model, input.text, scored, parameters));
  if (!parameters.ranks) return to_json(labels_answer(model, scored, parameters));
  return to_json(json::object{{"score", json_number(label_scores(model, scored, parameters)[0])}});
}

std::string json_lines_answer(const models::Model& model, const data::Example& input,
                              const models::Encoded& scored, const Parameters& parameters) {
  if (parameters.ranks) return pipeline_answer(model, input, scored, parameters);
  if (!model.config.has_sequence_head()) {
    return fmt::format(R"({{"{}":{}}})",
                       model.config.task == Task::feature_extraction ? "embedding" : "entities",
                       pipeline_answer(model, input, scored, parameters));
  }
  const std::vector<float> scores = label_scores(model, scored, parameters);
  const int best = models::index_of_highest(scores);
  return to_json(json::object{{"predicted_label", parse_json(model.config.labels[best].json, "a label")},
                              {"probability", json_number(scores[best])}});
}

}  // namespace clary::serve
