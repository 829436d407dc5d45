#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/entities.h"
#include "models/scores.h"

namespace clary::serve {

// The keyword arguments of the transformers pipelines, and of sentence-transformers.
struct Parameters {
  // With it, a text's answer is a list of labels.
  std::optional<int64_t> top_k;
  // Every label, in the model's order.
  bool return_all_scores = false;
  std::optional<models::ScoreFunction> function_to_apply;
  // A pair's answer is a ranker's score, with no label.
  bool ranks = false;
  models::Aggregation aggregation = models::Aggregation::none;
  std::vector<std::string> ignore_labels{"O"};
  // As the model says by default.
  std::optional<bool> normalize;
  std::optional<int> dimensions;
  bool truncation = true;
  models::EncodeOptions encoding;
};

// For callers that expect what the Hugging Face inference toolkit gives.
Parameters toolkit_parameters(const models::Config& config);

// For callers that expect no particular pipeline: entities come whole, and a text has one vector.
Parameters plain_parameters(const models::Config& config);

// `usual` with the given changes. Refuses by name what the model's task does not take.
Parameters parse_parameters(const json::object& given, const models::Config& config, Parameters usual);

}  // namespace clary::serve
