#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/unicode.h"
#include "models/model.h"

namespace clary::models {

// The `aggregation_strategy` of transformers, and `words`. That is `first`, except that with any
// tokenizer a word ends at punctuation, and does not run on through a script without spaces.
enum class Aggregation { none, simple, first, average, max, words };

const std::map<std::string, Aggregation>& aggregations_by_name();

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

// Some tokenizers, and many annotations, count the space beside a word as part of it.
data::Span without_outer_space(data::Span span, const CodePointIndex& text);

// The tokens that overlap the span, as [first, end).
std::pair<int, int> tokens_in(const data::Span& span, std::span<const text::Token> tokens);

}  // namespace clary::models
