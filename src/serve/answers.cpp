#include "serve/answers.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::serve {
namespace {

using models::Task;

template <class Value>
Value choice(const json::object& given, std::string_view key, const std::map<std::string, Value>& choices) {
  const std::string name = json_member<std::string>(given, key).value();
  if (const auto found = choices.find(fold_case(name)); found != choices.end()) return found->second;
  std::string names;
  for (const auto& [known, value] : choices) names += (names.empty() ? "" : ", ") + known;
  throw InputError("\"{}\" is \"{}\", but must be one of: {}", key, name, names);
}

int count_parameter(const json::object& given, std::string_view key, int least) {
  const int64_t value = json_member<int64_t>(given, key).value();
  if (value < least) throw InputError("\"{}\" must be at least {}", key, least);
  return static_cast<int>(std::min<int64_t>(value, INT_MAX));
}

std::vector<std::string> string_list(const json::value& value, std::string_view key) {
  if (!value.is_array() || !std::ranges::all_of(value.get_array(), &json::value::is_string)) {
    throw InputError("\"{}\" must be a list of strings", key);
  }
  std::vector<std::string> strings;
  for (const json::value& item : value.get_array()) strings.emplace_back(item.get_string());
  return strings;
}

bool read_classification_parameter(const json::object& given, std::string_view key, Parameters& parameters) {
  using enum models::ScoreFunction;
  if (key == "top_k") {
    parameters.top_k = count_parameter(given, key, 1);
  } else if (key == "return_all_scores") {
    parameters.return_all_scores = json_member<bool>(given, key).value();
  } else if (key == "function_to_apply") {
    parameters.function_to_apply = choice<models::ScoreFunction>(
        given, key, {{"softmax", softmax}, {"sigmoid", sigmoid}, {"none", none}});
  } else {
    return false;
  }
  return true;
}

bool read_entity_parameter(const json::object& given, std::string_view key, Parameters& parameters) {
  if (key == "aggregation_strategy") {
    parameters.aggregation = choice(given, key, models::aggregations_by_name());
  } else if (key == "ignore_labels") {
    parameters.ignore_labels = string_list(given.at(key), key);
  } else if (key == "stride") {
    parameters.encoding.overlap = count_parameter(given, key, 0);
  } else {
    return false;
  }
  return true;
}

std::vector<float> label_scores(const models::Model& model, const models::Encoded& scored,
                                const Parameters& parameters) {
  return scores_of(model.logits(scored),
                   parameters.function_to_apply.value_or(usual_score_function(model.config)));
}

json::value labels_answer(const models::Model& model, const models::Encoded& scored,
                          const Parameters& parameters) {
  const std::vector<float> scores = label_scores(model, scored, parameters);
  const auto entry = [&](int label) {
    return json::object{{"label", model.config.labels[label].name}, {"score", json_number(scores[label])}};
  };
  if (!parameters.top_k && !parameters.return_all_scores) return entry(models::index_of_highest(scores));
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  if (parameters.top_k) {
    std::ranges::stable_sort(order, std::greater(), [&](int label) { return scores[label]; });
    order.resize(std::min(*parameters.top_k, std::ssize(order)));
  }
  json::array entries;
  for (const int label : order) entries.emplace_back(entry(label));
  return entries;
}

json::array entities_answer(const models::Model& model, std::string_view text, const models::Encoded& scored,
                            const Parameters& parameters) {
  const CodePointIndex index(text);
  json::array entries;
  for (const auto& [span, score, first_token] : find_entities(model, text, scored, parameters.aggregation)) {
    if (std::ranges::find(parameters.ignore_labels, span.type) != parameters.ignore_labels.end()) continue;
    const std::string_view slice = index.slice(span.start, span.end);
    if (parameters.aggregation != models::Aggregation::none) {
      entries.emplace_back(json::object{{"entity_group", span.type},
                                        {"score", json_number(score)},
                                        {"word", slice},
                                        {"start", span.start},
                                        {"end", span.end}});
      continue;
    }
    const int32_t id = scored.tokens[first_token].id;
    entries.emplace_back(
        json::object{{"entity", span.type},
                     {"score", json_number(score)},
                     {"index", scored.sequences[0].first_scored + first_token},
                     {"word", id == model.tokenizer->unknown_id() ? slice : model.tokenizer->piece(id)},
                     {"start", span.start},
                     {"end", span.end}});
  }
  return entries;
}

}  // namespace

Parameters parse_parameters(const json::object& given, const models::Config& config) {
  const bool classifies_text = config.task == Task::text_classification;
  Parameters parameters;
  for (const auto& [key, value] : given) {
    if (value.is_null()) {
      if (key == "top_k") parameters.top_k = INT_MAX;
    } else if (key == "truncation") {
      parameters.truncation =
          value == "longest_first" || (value != "do_not_truncate" && json_member<bool>(given, key).value());
    } else if (key == "max_length") {
      parameters.encoding.max_length = count_parameter(given, key, 1);
    } else if (key != "padding" && key != "batch_size" &&  // Neither can change an answer.
               !(classifies_text ? read_classification_parameter : read_entity_parameter)(given, key,
                                                                                          parameters)) {
      throw InputError("the parameter \"{}\" is not supported; {} takes {}, truncation and max_length", key,
                       task_name(config.task.value()),
                       classifies_text ? "top_k, return_all_scores, function_to_apply"
                                       : "aggregation_strategy, ignore_labels, stride");
    }
  }
  return parameters;
}

Parameters plain_parameters(const models::Config& config) {
  return {.aggregation = usual_aggregation(config)};
}

bool has_empty_text(const data::Example& input) {
  return trim(input.text).empty() || (input.pair && trim(*input.pair).empty());
}

void require_text(const data::Example& input, size_t number) {
  if (has_empty_text(input)) throw InputError("the text of input {} is empty", number);
}

json::value pipeline_answer(const models::Model& model, const data::Example& input,
                            const models::Encoded& scored, const Parameters& parameters) {
  if (model.config.task == Task::text_classification) return labels_answer(model, scored, parameters);
  return entities_answer(model, input.text, scored, parameters);
}

json::value json_lines_answer(const models::Model& model, const data::Example& input,
                              const models::Encoded& scored, const Parameters& parameters) {
  if (model.config.task == Task::token_classification)
    return json::object{{"entities", entities_answer(model, input.text, scored, parameters)}};
  const std::vector<float> scores = label_scores(model, scored, parameters);
  const int best = models::index_of_highest(scores);
  return json::object{{"predicted_label", parse_json(model.config.labels[best].json, "a label")},
                      {"probability", json_number(scores[best])}};
}

}  // namespace clary::serve
