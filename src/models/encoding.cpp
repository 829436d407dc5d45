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

// Cuts the longer text first, as transformers does.
Encoded encode_cut(const text::Tokenizer& tokenizer, const data::Example& input, size_t room) {
  const std::vector<Token> first = tokenizer.tokenize(input.text);
  const std::vector<Token> second = input.pair ? tokenizer.tokenize(*input.pair) : std::vector<Token>();
  const size_t shorter = std::min({first.size(), second.size(), room / 2});
  const size_t longer = std::min(std::max(first.size(), second.size()), room - shorter);
  const bool first_is_longer = first.size() > second.size();
  const auto kept_first = std::span(first).first(first_is_longer ? longer : shorter);
  const auto kept_second = std::span(second).first(first_is_longer ? shorter : longer);
  return {.sequences = {sequence_of(input.pair ? tokenizer.frame(kept_first, kept_second)
                                               : tokenizer.frame(kept_first))},
          .truncated = static_cast<int>(first.size() + second.size() - shorter - longer)};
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

Encoded encode(const Config& config, const text::Tokenizer& tokenizer, const data::Example& input,
               const EncodeOptions& options) {
  if (config.takes_pairs && *config.takes_pairs != input.pair.has_value()) {
    throw InputError("this model was trained on {}",
                     input.pair ? "single texts, but was given a pair"
                                : R"(pairs ("text" and "text_pair"), but was given one text)");
  }
  const int max_length = options.max_length.value_or(config.max_length);
  const int specials = tokenizer.special_token_count(input.pair.has_value());
  const int shortest = specials + (input.pair ? 2 : 1);
  if (max_length < shortest || max_length > config.longest_possible()) {
    throw InputError("the maximum length is {}, but this model takes {} to {} tokens", max_length, shortest,
                     config.longest_possible());
  }
  const int room = max_length - specials;
  if (config.task == Task::text_classification) return encode_cut(tokenizer, input, room);
  if (input.pair) throw InputError("token classification takes one text, not a pair");
  const int overlap = options.overlap.value_or(room / 4);
  if (overlap < 0 || overlap > room * 3 / 4)
    throw InputError("the stride is {}, but must be from 0 to {}", overlap, room * 3 / 4);
  return encode_windows(tokenizer, input, room, overlap, options.max_tokens);
}

}  // namespace clary::models
