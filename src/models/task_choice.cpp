#include "models/task_choice.h"

#include <algorithm>

#include "base/log.h"
#include "models/model.h"
#include "models/sentence_files.h"
#include "models/settings.h"
#include "models/table.h"

namespace clary::models {
namespace {

Task implied_task(const ModelSource& source, const Config& config, const json::object& files) {
  const bool marked_as_ranker =
      is_cross_encoder(files) || !read_ranking_activation(files, config.original).empty();
  if (marked_as_ranker && config.ranks()) return Task::text_ranking;
  if (config.task) return *config.task;
  if (!files.empty() && !is_cross_encoder(files)) return Task::feature_extraction;
  if (config.class_name.empty() || config.class_name == fmt::format("{}Model", config.family->class_prefix))
    return Task::feature_extraction;
  throw UnsupportedModel(
      "the engine does not run the head of a {}. Fine-tune it first: clary train --model {} --train FILE "
      "--output DIR. Or take its embeddings with --task feature-extraction.",
      config.class_name, source.reference());
}

void prepare_embedding(const ModelSource& source, json::object files, Config& config) {
  if (config.compiled && config.task)
    log::warning("{} was compiled for its head; its vectors were not checked against fp32",
                 source.reference());
  config.labels.clear();
  config.takes_pairs.reset();
  config.independent_labels = config.regression = false;
  if (files.empty() && source.may_lack(module_list_name))
    throw InputError(
        "the cached copy does not say how it pools its tokens; use it once with the hub in reach");
  if (files.empty() || is_cross_encoder(files)) {
    log::info("{} names no pooling, so a text's vector is the mean of its tokens'", source.reference());
    return;
  }
  config.embedder = read_embedder(files, config.hidden);
  config.sentence_files = std::move(files);
  for (const Embedder::Dense& dense : config.embedder.dense) {
    if (!config.compiled && !fs::exists(source.folder() / dense.folder / "model.safetensors")) {
      throw UnsupportedModel(
          "{} has no model.safetensors. Load the model with sentence-transformers, and save it.",
          dense.folder);
    }
  }
}

void prepare_ranking(const json::object& files, Config& config) {
  const std::string activation = read_ranking_activation(files, config.original);
  config.ranks_by_logit = activation.ends_with(".Identity");
  if (!activation.empty() && !config.ranks_by_logit && !activation.ends_with(".Sigmoid"))
    throw UnsupportedModel("the score's activation {} is not supported", activation);
}

// A model that is only pre-trained gives vectors.
void choose_table_task(const ModelSource& source, std::optional<Task> task, Config& config) {
  if (task && task != Task::feature_extraction && task != config.task)
    throw InputError("{} is a table model with no head for {}", source.reference(), task_name(*task));
  if (task != Task::feature_extraction && config.has_sequence_head()) return;
  Table table = *config.table;
  table.schema.label_scales.clear();
  config.table = std::make_shared<const Table>(std::move(table));
  config.task = Task::feature_extraction;
  config.labels.clear();
  config.regression = config.independent_labels = false;
}

}  // namespace

Config config_for_inference(const ModelSource& source, std::optional<Task> task) {
  Config config = read_config(source);
  if (config.table) {
    choose_table_task(source, task, config);
    return config;
  }
  naming(source.reference(), [&] {
    // Clary never writes these files, so any beside a model of its own are another model's.
    const bool is_clarys = config.compiled || (config.task && !config.training_id.empty());
    const json::object files = is_clarys ? config.sentence_files : read_sentence_files(source.folder());
    const Task chosen = task ? *task : implied_task(source, config, files);
    if (chosen == Task::feature_extraction) {
      prepare_embedding(source, files, config);
    } else if (chosen == Task::text_ranking ? !config.ranks() : chosen != config.task) {
      throw UnsupportedModel("it has no head for {}", task_name(chosen));
    } else if (config.ranks()) {
      prepare_ranking(files, config);
    }
    config.task = chosen;
    config.task_was_named = task.has_value();
    if (is_clarys || (chosen != Task::feature_extraction && chosen != Task::text_ranking)) return;
    const double longest = config.longest_possible();
    config.max_length =
        static_cast<int>(std::clamp(read_max_length(files, source.folder()).value_or(longest), 3.0, longest));
  });
  return config;
}

}  // namespace clary::models
