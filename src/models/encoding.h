#pragma once

#include <climits>
#include <optional>
#include <vector>

#include "models/network.h"
#include "text/tokenizer.h"

namespace clary::models {

// One input on its way through a model.
struct Encoded {
  // One for text classification. Token classification covers the text with overlapping windows.
  std::vector<Sequence> sequences;
  // Token classification: the text's tokens.
  std::vector<text::Token> tokens;
  // The tokens that were cut off to fit the window.
  int truncated = 0;
  // Set by scoring: a row of a value per label for the text, or for each of `tokens`.
  std::vector<float> logits;

  int result_rows() const {
    return sequences.empty() ? 0 : sequences.back().result_row + sequences.back().scored;
  }
  int length() const;
};

struct EncodeOptions {
  // The model's own by default.
  std::optional<int> max_length;
  // The tokens that neighbouring windows share; a quarter of the window by default.
  std::optional<int> overlap;
  // The longest text that windows may cover.
  int max_tokens = INT_MAX;
};

Encoded encode(const Config& config, const text::Tokenizer& tokenizer, const data::Example& input,
               const EncodeOptions& options = {});

}  // namespace clary::models
