#include "models/entities.h"

#include <algorithm>

#include "data/tags.h"
#include "models/scores.h"

namespace clary::models {
namespace {

// A token, or a word's tokens, with one label.
struct Unit {
  int first_token;
  int end_token;
  int label;
  float score;
};

bool is_space(const CodePointIndex& text, int position) {
  return trim(text.slice(position, position + 1)).empty();
}

bool continues_word(const text::Tokenizer& tokenizer, const CodePointIndex& text, const text::Token& token) {
  if (token.id == tokenizer.unknown_id()) return false;
  if (tokenizer.marks_subwords()) return tokenizer.piece(token.id).starts_with("##");
  return token.start > 0 && !is_space(text, token.start - 1) &&
         (token.start == text.size() || !is_space(text, token.start));
}

bool runs_on(const CodePointIndex& text, const text::Token& previous, const text::Token& token) {
  // Several tokens can share one character.
  if (token.start < previous.end) return true;
  return token.start == previous.end && previous.start < previous.end &&
         starts_with_word_character(text.slice(token.start - 1, token.start)) &&
         starts_with_word_character(text.slice(token.start, token.end));
}

Unit label_unit(const Model& model, const Encoded& scored, int first, int end, Aggregation aggregation) {
  std::vector<float> scores = scores_of(model.logits(scored, first));
  for (int token = first + 1;
       token < end && aggregation != Aggregation::first && aggregation != Aggregation::words; ++token) {
    std::vector<float> next = scores_of(model.logits(scored, token));
    if (aggregation == Aggregation::average) {
      std::ranges::transform(scores, next, scores.begin(), std::plus());
    } else if (std::ranges::max(next) > std::ranges::max(scores)) {
      scores = std::move(next);
    }
  }
  const int label = index_of_highest(scores);
  return {first, end, label,
          scores[label] / static_cast<float>(aggregation == Aggregation::average ? end - first : 1)};
}

std::vector<Unit> label_units(const Model& model, const CodePointIndex& text, const Encoded& scored,
                              Aggregation aggregation) {
  const bool by_word = aggregation != Aggregation::none && aggregation != Aggregation::simple;
  const int size = static_cast<int>(scored.tokens.size());
  std::vector<Unit> units;
  for (int first = 0, end = 1; first < size; first = end++) {
    while (by_word && end < size &&
           (aggregation == Aggregation::words ? runs_on(text, scored.tokens[end - 1], scored.tokens[end])
                                              : continues_word(*model.tokenizer, text, scored.tokens[end])))
      ++end;
    units.push_back(label_unit(model, scored, first, end, aggregation));
  }
  return units;
}

}  // namespace

data::Span without_outer_space(data::Span span, const CodePointIndex& text) {
  while (span.start < span.end && is_space(text, span.start)) ++span.start;
  while (span.start < span.end && is_space(text, span.end - 1)) --span.end;
  return span;
}

const std::map<std::string, Aggregation>& aggregations_by_name() {
  using enum Aggregation;
  static const std::map<std::string, Aggregation> names{{"none", none},   {"simple", simple},
                                                        {"first", first}, {"average", average},
                                                        {"max", max},     {"words", words}};
  return names;
}

Aggregation usual_aggregation(const Config& config) {
  return config.entities_are_words ? Aggregation::words : Aggregation::simple;
}

std::vector<Entity> find_entities(const Model& model, std::string_view text, const Encoded& scored,
                                  Aggregation aggregation) {
  const CodePointIndex index(text);
  const std::vector<Unit> units = label_units(model, index, scored, aggregation);
  const auto name_of = [&](size_t unit) -> const std::string& {
    return model.config.labels[units[unit].label].name;
  };
  const auto joins_previous = [&](size_t unit) {
    const data::Tag before = data::parse_tag(name_of(unit - 1));
    const data::Tag tag = data::parse_tag(name_of(unit));
    return tag.type == before.type && tag.prefix != 'B' && tag.prefix != 'S' && before.prefix != 'E' &&
           before.prefix != 'S';
  };
  std::vector<Entity> entities;
  for (size_t first = 0, end = 1; first < units.size(); first = end++) {
    double total = units[first].score;
    while (aggregation != Aggregation::none && end < units.size() && joins_previous(end))
      total += units[end++].score;
    data::Span span{scored.tokens[units[first].first_token].start,
                    scored.tokens[units[end - 1].end_token - 1].end, name_of(first)};
    if (aggregation != Aggregation::none) {
      if (const data::Tag tag = data::parse_tag(name_of(first)); tag.prefix != 'O') span.type = tag.type;
      span = without_outer_space(std::move(span), index);
      if (span.start >= span.end) continue;
    }
    entities.push_back({std::move(span), static_cast<float>(total / static_cast<double>(end - first)),
                        units[first].first_token});
  }
  return entities;
}

std::pair<int, int> tokens_in(const data::Span& span, std::span<const text::Token> tokens) {
  const auto first =
      std::ranges::partition_point(tokens, [&](const text::Token& token) { return token.end <= span.start; });
  const auto end =
      std::find_if(first, tokens.end(), [&](const text::Token& token) { return token.start >= span.end; });
  return {first - tokens.begin(), end - tokens.begin()};
}

std::vector<data::Span> predicted_spans(const Model& model, const data::Example& example,
                                        const Encoded& scored) {
  if (example.words.empty()) {
    std::vector<data::Span> spans;
    for (Entity& entity : find_entities(model, example.text, scored, usual_aggregation(model.config))) {
      if (entity.span.type != "O") spans.push_back(std::move(entity.span));
    }
    return spans;
  }
  std::vector<std::string_view> tags;
  for (const data::Span& word : example.words) {
    const auto [first, end] = tokens_in(word, scored.tokens);
    tags.push_back(first == end ? std::string_view("O")
                                : model.config.labels[index_of_highest(model.logits(scored, first))].name);
  }
  return data::spans_from_tags(example.words, tags);
}

}  // namespace clary::models
