#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/model.h"

namespace clary::models {

// The `aggregation_strategy` of transformers.
enum class Aggregation { none, simple, first, average, max };

const std::map<std::string, Aggregation>& aggregations_by_name();

// Clary trains every token of a word, so `simple` suits its models. Others are usually trained on
// each word's first token alone.
Aggregation usual_aggregation(const Config& config);

struct Entity {
  // Its type is "O" between entities, and the whole tag ("B-PER") without aggregation.
  data::Span span;
  float score = 0;
  int first_token = 0;
};

// Everything in a scored text, in order, the stretches between entities included.
std::vector<Entity> find_entities(const Model& model, std::string_view text, const Encoded& scored,
                                  Aggregation aggregation);

// The entities to compare with an annotation. Where the example has words, each takes its first token's tag.
std::vector<data::Span> predicted_spans(const Model& model, const data::Example& example,
                                        const Encoded& scored);

// The tokens that overlap the span, as [first, end).
std::pair<int, int> tokens_in(const data::Span& span, std::span<const text::Token> tokens);

}  // namespace clary::models
