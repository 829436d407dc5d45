#include "serve/vectors.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace clary::serve {

std::vector<float> sentence_vector(const models::Model& model, const models::Encoded& scored,
                                   const Parameters& parameters) {
  const std::span<const float> values = model.logits(scored);
  std::vector<float> vector(values.begin(), values.end());
  const models::Embedder& embedder = model.config.embedder;
  const bool normalizes = parameters.normalize.value_or(embedder.normalizes);
  if (normalizes) models::normalize(vector);
  const size_t kept = parameters.dimensions.value_or(embedder.kept_dimensions.value_or(vector.size()));
  if (kept >= vector.size()) return vector;
  vector.resize(kept);
  if (normalizes && (parameters.dimensions || parameters.normalize)) models::normalize(vector);
  return vector;
}

// Written as text, because building JSON values takes several times as long.
void append_json(std::string& text, std::span<const float> values) {
  constexpr size_t longest = std::string_view("-1.23456789e-38,").size();
  const size_t start = text.size();
  text.resize(start + longest * values.size() + 2);
  char* next = text.data() + start;
  *next++ = '[';
  for (const float& value : values) {
    if (&value != values.data()) *next++ = ',';
    next = std::to_chars(next, next + longest, value).ptr;
  }
  *next++ = ']';
  text.resize(next - text.data());
}

std::string rows_as_json(const models::Model& model, const models::Encoded& scored) {
  std::string text = "[";
  for (int row = 0; row < scored.result_rows(); ++row) {
    if (row > 0) text += ',';
    append_json(text, model.logits(scored, row));
  }
  text += ']';
  return text;
}

std::string vectors_answer(const models::Model& model, const models::Encoded& scored,
                           const Parameters& parameters) {
  if (parameters.encoding.gives_token_vectors()) return fmt::format("[{}]", rows_as_json(model, scored));
  std::string text;
  append_json(text, sentence_vector(model, scored, parameters));
  return text;
}

}  // namespace clary::serve
