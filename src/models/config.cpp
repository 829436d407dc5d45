#include "models/config.h"

#include <algorithm>
#include <array>
#include <map>

#include "models/settings.h"
#include "models/table.h"

namespace clary::models {
namespace {

constexpr int64_t format_version = 1;
constexpr int max_layers = 512;
constexpr int max_rows = 1 << 22;

// A task's first name is its own.
constexpr auto task_names = std::to_array<std::pair<std::string_view, Task>>({
    {"text-classification", Task::text_classification},
    {"sentiment-analysis", Task::text_classification},
    {"token-classification", Task::token_classification},
    {"ner", Task::token_classification},
    {"feature-extraction", Task::feature_extraction},
    {"text-ranking", Task::text_ranking},
    {"sentence-ranking", Task::text_ranking},
    {"table-pretraining", Task::table_pretraining},
    {"table-classification", Task::table_classification},
    {"table-regression", Task::table_regression},
});

std::string_view class_suffix(Task task) {
  if (task == Task::feature_extraction) return "Model";
  if (task == Task::table_pretraining) return "ForMaskedFields";
  if (task == Task::table_classification) return "ForWindowClassification";
  if (task == Task::table_regression) return "ForWindowRegression";
  return task == Task::token_classification ? "ForTokenClassification" : "ForSequenceClassification";
}

float fraction_setting(const json::object& settings, std::string_view key, float usual) {
  const double value = json_member<double>(settings, key).value_or(usual);
  if (value < 0 || value >= 1) throw InputError("\"{}\" is {}, outside 0 to 1", key, value);
  return static_cast<float>(value);
}

std::string first_class_name(const json::object& settings) {
  const auto& names = member_or_empty<json::array>(settings, "architectures");
  return names.empty() || !names[0].is_string() ? "" : std::string(names[0].get_string());
}

const Family& family_of(const json::object& settings) {
  const std::optional<std::string> model_type = json_member<std::string>(settings, "model_type");
  const std::string class_name = first_class_name(settings);
  for (const Family& family : families()) {
    if (model_type ? *model_type == family.model_type : class_name.starts_with(family.class_prefix))
      return family;
  }
  throw UnsupportedModel(
      "the architecture \"{}\" is not supported. Choose a BERT, RoBERTa, XLM-R or DistilBERT model, such as "
      "roberta-base.",
      model_type.value_or(class_name));
}

kernels::Activation activation_named(const std::string& name) {
  using enum kernels::Activation;
  static const std::map<std::string, kernels::Activation> known{{"gelu", gelu},
                                                                {"gelu_python", gelu},
                                                                {"gelu_new", gelu_tanh},
                                                                {"gelu_fast", gelu_tanh},
                                                                {"gelu_pytorch_tanh", gelu_tanh},
                                                                {"relu", relu}};
  if (!known.contains(name))
    throw UnsupportedModel("the activation \"{}\" is not supported; choose a model with GELU or ReLU", name);
  return known.at(name);
}

void read_encoder(const json::object& settings, Config& config) {
  const Family& family = *config.family;
  const ConfigKeys& keys = family.keys;
  if (json_member<std::string>(settings, "position_embedding_type").value_or("absolute") != "absolute" ||
      json_member<bool>(settings, "is_decoder").value_or(false)) {
    throw UnsupportedModel(
        "relative positions and decoders are not supported; choose a plain encoder, such as roberta-base");
  }
  config.vocabulary_size = size_setting(settings, "vocab_size", 1, max_rows);
  config.hidden = size_setting(settings, keys.hidden, 1, max_width);
  config.layers = size_setting(settings, keys.layers, 1, max_layers);
  config.heads = size_setting(settings, keys.heads, 1, config.hidden);
  if (config.hidden % config.heads != 0)
    throw InputError("\"{}\" is not a multiple of \"{}\"", keys.hidden, keys.heads);
  config.intermediate = size_setting(settings, keys.intermediate, 1, max_width);
  config.positions = size_setting(settings, "max_position_embeddings", 4, max_width, 512);
  if (family.offsets_positions)
    config.first_position = size_setting(settings, "pad_token_id", 0, config.positions - 4, 1) + 1;
  if (family.has_token_types) config.token_types = size_setting(settings, "type_vocab_size", 1, max_width, 2);
  config.norm_epsilon = fraction_setting(settings, "layer_norm_eps", 1e-12F);
  config.activation = activation_named(json_member<std::string>(settings, keys.activation).value_or("gelu"));
  config.dropout = fraction_setting(settings, keys.dropout, 0.1F);
  config.attention_dropout = fraction_setting(settings, keys.attention_dropout, 0.1F);
  config.sequence_head_dropout = fraction_setting(settings, keys.sequence_head_dropout, config.dropout);
  config.token_head_dropout = fraction_setting(settings, keys.token_head_dropout, config.dropout);
}

bool is_for_tables(const Config& config) { return config.family->model_type == new_table_model; }

void read_head(const json::object& settings, Config& config) {
  for (const Task task : {Task::text_classification, Task::token_classification, Task::table_pretraining,
                          Task::table_classification, Task::table_regression}) {
    if (config.class_name.ends_with(class_suffix(task)) && is_table_task(task) == is_for_tables(config))
      config.task = task;
  }
  if (!config.task || config.task == Task::table_pretraining) return;
  const auto& names = member_or_empty<json::object>(settings, "id2label");
  const int count =
      names.empty() ? size_setting(settings, "num_labels", 1, max_rows, 2) : static_cast<int>(names.size());
  for (int id = 0; id < count; ++id) {
    const json::value name = names.empty()                        ? json::value(fmt::format("LABEL_{}", id))
                             : names.contains(std::to_string(id)) ? names.at(std::to_string(id))
                                                                  : nullptr;
    if (name.is_null() || name.is_structured()) throw InputError("\"id2label\" has no name for {}", id);
    config.labels.push_back(
        {name.is_string() ? std::string(name.get_string()) : to_json(name), to_json(name)});
  }
  const std::string problem = json_member<std::string>(settings, "problem_type").value_or("");
  config.regression = problem == "regression" || config.task == Task::table_regression;
  config.independent_labels = problem == "multi_label_classification" || count == 1;
}

void read_notes(const json::object& notes, Config& config) {
  if (json_member<int64_t>(notes, "format").value_or(format_version) > format_version) {
    throw InputError("this model was written by a newer Clary; upgrade to use it");
  }
  config.max_length =
      size_setting(notes, "max_length", 3, config.longest_possible(), config.longest_possible());
  const auto text = [&](std::string_view key) { return json_member<std::string>(notes, key).value_or(""); };
  config.columns = {text("text_column"), text("pair_column"), text("label_column")};
  config.takes_pairs = json_member<bool>(notes, "takes_pairs");
  config.entities_are_words = json_member<bool>(notes, "entities_are_words").value_or(true);
  config.training_id = text("training_id");
  config.compiled = json_member<bool>(notes, "compiled").value_or(false);
  config.sentence_files = member_or_empty<json::object>(notes, "sentence_files");
  // By name, because transformers keeps these notes when it gives the model new labels.
  const auto& values = member_or_empty<json::object>(notes, "label_values");
  for (data::Label& label : config.labels) {
    if (const json::value* value = values.if_contains(label.name)) label.json = to_json(*value);
  }
}

template <class Read>
auto naming_the_file(const fs::path& config_file, const Read& read) {
  const json::object settings = read_json_object(config_file);
  return naming(config_file.string(), [&] { return read(settings); });
}

}  // namespace

std::string_view task_name(Task task) {
  return std::ranges::find(task_names, task, &std::pair<std::string_view, Task>::second)->first;
}

std::optional<Task> task_named(std::string_view name) {
  for (const auto& [known, task] : task_names) {
    if (known == name) return task;
  }
  return std::nullopt;
}

void require_supported_architecture(const fs::path& config_file) { naming_the_file(config_file, family_of); }

Config parse_config(const json::object& settings) {
  Config config{
      .family = &family_of(settings), .class_name = first_class_name(settings), .original = settings};
  read_encoder(settings, config);
  read_head(settings, config);
  read_notes(member_or_empty<json::object>(settings, "clary"), config);
  if (is_for_tables(config)) read_table_settings(settings, config);
  return config;
}

Config read_config(const fs::path& config_file) { return naming_the_file(config_file, parse_config); }

void write_config(const Config& config, const fs::path& config_file) {
  json::object settings = config.original;
  for (const char* outdated :
       {"_name_or_path", "_num_labels", "num_labels", "finetuning_task", "torch_dtype", "dtype"})
    settings.erase(outdated);
  if (!config.independent_labels && !config.regression) settings.erase("problem_type");
  settings["model_type"] = config.family->model_type;
  settings["architectures"] =
      json::array{fmt::format("{}{}", config.family->class_prefix, class_suffix(config.task.value()))};
  json::object names;
  json::object ids;
  json::object values;
  for (size_t id = 0; id < config.labels.size(); ++id) {
    const data::Label& label = config.labels[id];
    names[std::to_string(id)] = label.name;
    ids[label.name] = id;
    if (json::value value = parse_json(label.json, "a label"); !value.is_string())
      values[label.name] = std::move(value);
  }
  settings["id2label"] = names;
  settings["label2id"] = ids;
  if (config.ranks() && (config.task == Task::text_ranking || config.ranks_by_logit)) {
    settings["sentence_transformers"] =
        json::object{{"activation_fn", config.ranks_by_logit ? "torch.nn.Identity" : "torch.nn.Sigmoid"}};
  }
  settings["clary"] = {{"format", format_version},
                       {"max_length", config.max_length},
                       {"text_column", config.columns.text},
                       {"pair_column", config.columns.pair},
                       {"label_column", config.columns.label},
                       {"takes_pairs", config.takes_pairs ? json::value(*config.takes_pairs) : json::value()},
                       {"entities_are_words", config.entities_are_words},
                       {"label_values", values},
                       {"training_id", config.training_id},
                       {"compiled", config.compiled}};
  if (!config.sentence_files.empty())
    settings["clary"].get_object()["sentence_files"] = config.sentence_files;
  if (config.table) write_table_settings(*config.table, settings);
  write_file(config_file, to_indented_json(settings));
}

}  // namespace clary::models
