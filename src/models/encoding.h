#pragma once

#include <climits>
#include <optional>
#include <vector>

#include "models/network.h"
#include "text/tokenizer.h"

namespace clary::models {

// One input on its way through a model.
struct Encoded {
  // One, except that token classification covers the text with overlapping windows.
  std::vector<Sequence> sequences;
  // Token classification: the text's tokens.
  std::vector<text::Token> tokens;
  // The tokens that were cut off to fit the window.
  int truncated = 0;
  // Set by scoring: a row of a value per label for the text, or for each of `tokens`; or a vector
  // for the text, or for each of its sequence's tokens.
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
  // Feature extraction: in place of the model's own pooling and dense layers. Empty for no pooling.
  std::optional<std::vector<Pooling>> pooling;
  // Feature extraction: goes before the text, in place of the model's default prompt.
  std::optional<std::string> prompt;

  bool gives_token_vectors() const { return pooling && pooling->empty(); }
};

Encoded encode(const Config& config, const text::Tokenizer& tokenizer, const data::Example& input,
               const EncodeOptions& options = {});

// A tokenized text or pair, cut to fit one sequence. Not for token classification.
Encoded encode_tokens(const Config& config, const text::Tokenizer& tokenizer,
                      std::span<const text::Token> first, std::optional<std::span<const text::Token>> second,
                      const EncodeOptions& options = {});

// The most tokens in a sequence under these options.
int max_length_of(const Config& config, const EncodeOptions& options);

}  // namespace clary::models
