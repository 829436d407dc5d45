#pragma once

#include <span>
#include <string>
#include <vector>

#include "serve/answers.h"

namespace clary::serve {

// A pooled input's vector, cut and normalised as the model and the parameters say.
std::vector<float> sentence_vector(const models::Model& model, const models::Encoded& scored,
                                   const Parameters& parameters);

// A list of finite numbers, each in its shortest exact form.
void append_json(std::string& text, std::span<const float> values);

// A list of a list for each row of a scored input.
std::string rows_as_json(const models::Model& model, const models::Encoded& scored);

// A text's vector or, as the feature-extraction pipeline gives them, [[a vector for each token]].
std::string vectors_answer(const models::Model& model, const models::Encoded& scored,
                           const Parameters& parameters);

}  // namespace clary::serve
