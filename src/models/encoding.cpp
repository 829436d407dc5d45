#include "models/encoding.h"

#include <algorithm>

#include "base/error.h"

namespace clary::models {
namespace {

using text::Token;

Sequence sequence_of(const std::vector<Token>& framed) {
  Sequence sequence;
  sequence.ids.reserve(framed.size());
  for (const Token& token : framed) sequence.ids.push_back(token.id);
  sequence.second_segment = static_cast<int>(std::ranges::find(framed, 1, &Token::type) - framed.begin());
  return sequence;
}

// The tokens that fit between the special ones.
int room_for(const Config& config, const text::Tokenizer& tokenizer, bool pair,
             const EncodeOptions& options) {
  const int max_length = max_length_of(config, options);
  const int specials = tokenizer.special_token_count(pair);
  const int shortest = specials + (pair ? 2 : 1);
  if (max_length < shortest || max_length > config.longest_possible()) {
    throw InputError("the maximum length is {}, but this model takes {} to {} tokens", max_length, shortest,
                     config.longest_possible());
  }
  return max_length - specials;
}

Encoded encode_cut(const Config& config, const text::Tokenizer& tokenizer, const data::Example& input,
                   const EncodeOptions& options) {
  const Embedder& embedder = config.embedder;
  const std::string prompt =
      options.prompt.value_or(options.gives_token_vectors() ? "" : embedder.default_prompt);
  const std::vector<Token> first = tokenizer.tokenize(prompt + input.text);
  const std::vector<Token> second = input.pair ? tokenizer.tokenize(*input.pair) : std::vector<Token>();
  Encoded encoded = encode_tokens(config, tokenizer, first,
                                  input.pair ? std::optional(std::span(second)) : std::nullopt, options);
  Sequence& sequence = encoded.sequences[0];
  if (!prompt.empty() && !embedder.pools_prompt && !sequence.pooling.empty()) {
    // Counted as sentence-transformers does: the prompt framed alone, less its last special token.
    const auto prompt_length = static_cast<int>(tokenizer.frame(tokenizer.tokenize(prompt)).size()) - 1;
    sequence.first_scored = std::clamp(prompt_length, 0, sequence.length() - 1);
  }
  return encoded;
}

// A token in an overlap is answered by the window in which it has more context.
Encoded encode_windows(const text::Tokenizer& tokenizer, const data::Example& input, int room, int overlap,
                       int max_tokens) {
  Encoded encoded{.tokens = tokenizer.tokenize(input.text)};
  const int size = static_cast<int>(encoded.tokens.size());
  if (size > max_tokens)
    throw InputError("the text has {} tokens, and only {} more fit in this request; split it", size,
                     max_tokens);
  for (int start = 0, answered = 0; answered < size;) {
    const int end = std::min(start + room, size);
    const int next_start = std::min(end - overlap, size - room);
    const int answers_until = end == size ? size : (next_start + end + 1) / 2;
    const std::vector<Token> framed = tokenizer.frame(std::span(encoded.tokens).subspan(start, end - start));
    Sequence& sequence = encoded.sequences.emplace_back(sequence_of(framed));
    const auto leading_specials =
        static_cast<int>(std::ranges::find(framed, false, &Token::special) - framed.begin());
    sequence.first_scored = leading_specials + answered - start;
    sequence.scored = answers_until - answered;
    sequence.result_row = answered;
    answered = answers_until;
    start = next_start;
  }
  return encoded;
}

}  // namespace

int Encoded::length() const {
  int total = 0;
  for (const Sequence& sequence : sequences) total += sequence.length();
  return total;
}

// Token vectors are the transformers pipeline's, which knows nothing of an embedder's shorter window.
int max_length_of(const Config& config, const EncodeOptions& options) {
  return options.max_length.value_or(options.gives_token_vectors() ? config.longest_possible()
                                                                   : config.max_length);
}

// Cuts the longer text first, as transformers does.
Encoded encode_tokens(const Config& config, const text::Tokenizer& tokenizer, std::span<const Token> first,
                      std::optional<std::span<const Token>> second, const EncodeOptions& options) {
  const size_t room = room_for(config, tokenizer, second.has_value(), options);
  const size_t second_size = second ? second->size() : 0;
  const size_t shorter = std::min({first.size(), second_size, room / 2});
  const size_t longer = std::min(std::max(first.size(), second_size), room - shorter);
  const bool first_is_longer = first.size() > second_size;
  const auto kept_first = first.first(first_is_longer ? longer : shorter);
  Encoded encoded{.truncated = static_cast<int>(first.size() + second_size - shorter - longer)};
  Sequence& sequence = encoded.sequences.emplace_back(
      sequence_of(second ? tokenizer.frame(kept_first, second->first(first_is_longer ? shorter : longer))
                         : tokenizer.frame(kept_first)));
  if (sequence.ids.empty()) throw InputError("the text has no tokens");
  if (config.task == Task::feature_extraction) {
    sequence.pooling = options.pooling.value_or(config.embedder.pooling);
    sequence.projected = !options.pooling;
    if (sequence.pooling.empty()) sequence.scored = sequence.length();
  }
  return encoded;
}

Encoded encode(const Config& config, const text::Tokenizer& tokenizer, const data::Example& input,
               const EncodeOptions& options) {
  if (config.takes_pairs && *config.takes_pairs != input.pair.has_value()) {
    throw InputError("this model was trained on {}",
                     input.pair ? "single texts, but was given a pair"
                                : R"(pairs ("text" and "text_pair"), but was given one text)");
  }
  if (config.task != Task::token_classification) return encode_cut(config, tokenizer, input, options);
  if (input.pair) throw InputError("token classification takes one text, not a pair");
  const int room = room_for(config, tokenizer, false, options);
  const int overlap = options.overlap.value_or(room / 4);
  if (overlap < 0 || overlap > room * 3 / 4)
    throw InputError("the stride is {}, but must be from 0 to {}", overlap, room * 3 / 4);
  return encode_windows(tokenizer, input, room, overlap, options.max_tokens);
}

}  // namespace clary::models
