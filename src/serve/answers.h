#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/entities.h"
#include "models/scores.h"

namespace clary::serve {

// The keyword arguments of the transformers pipelines.
struct Parameters {
  // With it, a text's answer is a list of labels.
  std::optional<int64_t> top_k;
  // Every label, in the model's order.
  bool return_all_scores = false;
  std::optional<models::ScoreFunction> function_to_apply;
  models::Aggregation aggregation = models::Aggregation::none;
  std::vector<std::string> ignore_labels{"O"};
  bool truncation = true;
  models::EncodeOptions encoding;
};

// Refuses by name what the model's task does not take.
Parameters parse_parameters(const json::object& given, const models::Config& config);

// For callers that expect no particular pipeline: entities come whole.
Parameters plain_parameters(const models::Config& config);

bool has_empty_text(const data::Example& input);

// `number` counts inputs from 1.
void require_text(const data::Example& input, size_t number);

// What the transformers pipeline gives for one input of a list.
json::value pipeline_answer(const models::Model& model, const data::Example& input,
                            const models::Encoded& scored, const Parameters& parameters);

// {"predicted_label", "probability"} with the label typed as in training, or {"entities"}.
json::value json_lines_answer(const models::Model& model, const data::Example& input,
                              const models::Encoded& scored, const Parameters& parameters);

}  // namespace clary::serve
