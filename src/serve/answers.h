#pragma once

#include <string>

#include "serve/parameters.h"

namespace clary::serve {

bool has_empty_text(const data::Example& input);

// Refuses an empty text, or a lone one where a pair is ranked. `number` counts inputs from 1.
void require_text(const data::Example& input, size_t number, const Parameters& parameters);

// What the transformers pipeline gives for one input of a list, as JSON text.
std::string pipeline_answer(const models::Model& model, const data::Example& input,
                            const models::Encoded& scored, const Parameters& parameters);

// {"predicted_label", "probability"} with the label typed as in training, {"entities"}, {"embedding"}
// or {"score"}.
std::string json_lines_answer(const models::Model& model, const data::Example& input,
                              const models::Encoded& scored, const Parameters& parameters);

}  // namespace clary::serve
