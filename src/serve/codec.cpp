#include "serve/codec.h"

namespace clary::serve {

void Codec::require_room_for(size_t inputs) {
  if (inputs > max_inputs_per_request)
    throw RequestError(413, fmt::format("a request may hold at most {} inputs", max_inputs_per_request));
}

void Codec::keep(models::Encoded input, bool may_be_cut) {
  if (input.truncated > 0 && !may_be_cut) {
    throw InputError("input {} has {} tokens, the limit is {}, and \"truncation\" is false",
                     encoded.size() + 1, input.length() + input.truncated, input.length());
  }
  if (model.config.task == models::Task::feature_extraction) {
    values_ += int64_t{input.result_rows()} * model.result_width(input.sequences[0]);
    if (values_ > max_values_per_response) {
      throw RequestError(
          413, fmt::format("the answer would hold more than {} numbers; send at most {} of these inputs",
                           max_values_per_response, encoded.size()));
    }
  }
  encoded.push_back(std::move(input));
}

int64_t Codec::token_count() const {
  int64_t tokens = 0;
  for (const models::Encoded& input : encoded) tokens += input.length();
  return tokens;
}

}  // namespace clary::serve
