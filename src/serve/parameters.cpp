#include "serve/parameters.h"

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/unicode.h"

namespace clary::serve {
namespace {

using models::Task;

// It is tokenized again with every text.
constexpr size_t max_prompt_bytes = 4096;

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

std::optional<std::vector<models::Pooling>> pooling_parameter(const json::object& given,
                                                              std::string_view key) {
  using Modes = std::vector<models::Pooling>;
  std::map<std::string, std::optional<Modes>> choices{{"model", std::nullopt}, {"none", Modes()}};
  for (const auto& [name, mode] : models::poolings_by_name()) choices[name] = Modes{mode};
  return choice(given, key, choices);
}

bool read_embedding_parameter(const json::object& given, std::string_view key, const models::Config& config,
                              Parameters& parameters) {
  if (key == "pooling") {
    parameters.encoding.pooling = pooling_parameter(given, key);
  } else if (key == "normalize") {
    parameters.normalize = json_member<bool>(given, key);
  } else if (key == "dimensions") {
    parameters.dimensions = count_parameter(given, key, 1);
  } else if (key == "prompt" || key == "prompt_name") {
    if (parameters.encoding.prompt) throw InputError(R"(give "prompt" or "prompt_name", not both)");
    std::string prompt = json_member<std::string>(given, key).value();
    if (prompt.size() > max_prompt_bytes)
      throw InputError("a prompt may have at most {} bytes", max_prompt_bytes);
    if (key == "prompt_name") {
      const auto found = config.embedder.prompts.find(prompt);
      if (found == config.embedder.prompts.end())
        throw InputError(R"(the model has no prompt called "{}"; give its text as "prompt")", prompt);
      prompt = found->second;
    }
    parameters.encoding.prompt = std::move(prompt);
  } else {
    // In JSON, a tensor is the same nested list.
    return key == "return_tensors";
  }
  return true;
}

void read_task_parameter(const json::object& given, std::string_view key, const models::Config& config,
                         Parameters& parameters) {
  std::string_view names;
  if (config.task == Task::feature_extraction) {
    if (read_embedding_parameter(given, key, config, parameters)) return;
    names = "pooling, normalize, dimensions, prompt, prompt_name";
  } else if (config.task == Task::token_classification) {
    if (read_entity_parameter(given, key, parameters)) return;
    names = "aggregation_strategy, ignore_labels, stride";
  } else {
    if (read_classification_parameter(given, key, parameters)) return;
    names = "top_k, return_all_scores, function_to_apply";
  }
  throw InputError("the parameter \"{}\" is not supported; {} takes {}, truncation and max_length", key,
                   task_name(config.task.value()), names);
}

void read_parameters(const json::object& given, const models::Config& config, Parameters& parameters) {
  for (const auto& [key, value] : given) {
    if (value.is_null()) {
      if (key == "top_k") parameters.top_k = INT_MAX;
    } else if (key == "truncation") {
      parameters.truncation =
          value == "longest_first" || (value != "do_not_truncate" && json_member<bool>(given, key).value());
    } else if (key == "max_length") {
      parameters.encoding.max_length = count_parameter(given, key, 1);
    } else if (key == "tokenize_kwargs" && value.is_object() && config.task == Task::feature_extraction) {
      read_parameters(value.get_object(), config, parameters);
    } else if (key != "padding" && key != "batch_size") {  // Neither can change an answer.
      read_task_parameter(given, key, config, parameters);
    }
  }
}

void require_vector_options_fit(const models::Config& config, const Parameters& parameters) {
  if (parameters.encoding.gives_token_vectors() &&
      (parameters.dimensions || parameters.normalize.value_or(false)))
    throw InputError(R"("normalize" and "dimensions" are for pooled vectors; add "pooling": "model")");
  const int width = parameters.encoding.pooling ? config.hidden : config.embedder.width(config.hidden);
  if (parameters.dimensions > width)
    throw InputError("\"dimensions\" is {}, but this model's vectors have {}", *parameters.dimensions, width);
}

}  // namespace

// With no task named, the toolkit takes a cross-encoder for a classifier, and cannot run an embedder.
Parameters toolkit_parameters(const models::Config& config) {
  Parameters parameters{.ranks = config.task == Task::text_ranking && config.task_was_named};
  if (config.task == Task::feature_extraction && config.task_was_named) parameters.encoding.pooling.emplace();
  return parameters;
}

Parameters plain_parameters(const models::Config& config) {
  return {.ranks = config.task == Task::text_ranking, .aggregation = usual_aggregation(config)};
}

Parameters parse_parameters(const json::object& given, const models::Config& config, Parameters usual) {
  read_parameters(given, config, usual);
  require_vector_options_fit(config, usual);
  return usual;
}

}  // namespace clary::serve
