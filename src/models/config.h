#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/corpus.h"
#include "models/embedder.h"
#include "models/family.h"

namespace clary::models {

enum class Task {
  text_classification,
  token_classification,
  feature_extraction,
  text_ranking,
  table_pretraining,
  table_classification,
  table_regression
};

inline bool is_table_task(std::optional<Task> task) {
  return task == Task::table_pretraining || task == Task::table_classification ||
         task == Task::table_regression;
}

struct Table;

std::string_view task_name(Task task);
// Knows Hugging Face's other names too, such as "ner". None for a task that the engine does not run.
std::optional<Task> task_named(std::string_view name);

// A model's config.json: what transformers defines, and Clary's own notes under the key "clary".
struct Config {
  const Family* family = nullptr;
  int vocabulary_size = 0;
  int hidden = 0;
  int layers = 0;
  int heads = 0;
  int intermediate = 0;
  int positions = 0;
  int first_position = 0;
  int token_types = 0;
  float norm_epsilon = 0;
  kernels::Activation activation = kernels::Activation::gelu;
  float dropout = 0;
  float attention_dropout = 0;
  float sequence_head_dropout = 0;
  float token_head_dropout = 0;
  // Null for a model of text.
  std::shared_ptr<const Table> table;

  // None for a model that has not been fine-tuned.
  std::optional<Task> task;
  std::vector<data::Label> labels;
  // Each label has a probability of its own.
  bool independent_labels = false;
  // The logits are the answer.
  bool regression = false;

  // By the user, with HF_TASK or --task, and so not only implied by the files.
  bool task_was_named = false;
  // A ranker's score is its logit, and not the sigmoid of it.
  bool ranks_by_logit = false;
  Embedder embedder;
  // The sentence-transformers files that `embedder` was read from, which a compiled model keeps.
  json::object sentence_files;

  // The most tokens in one sequence, special ones included.
  int max_length = 0;
  data::Columns columns;
  // Unknown unless Clary trained the model.
  std::optional<bool> takes_pairs;
  // False for a model that Clary trained on spans, which may end inside a word.
  bool entities_are_words = true;
  // Identifies the run that trained the model; empty if Clary did not.
  std::string training_id;
  bool compiled = false;

  // As in "BertForMaskedLM"; may be empty.
  std::string class_name;
  json::object original;

  int longest_possible() const { return positions - first_position; }
  bool has_sequence_head() const {
    return task == Task::text_classification || task == Task::text_ranking ||
           task == Task::table_classification || task == Task::table_regression;
  }
  // Whether it can give one score for a query and a text.
  bool ranks() const { return has_sequence_head() && labels.size() == 1 && takes_pairs.value_or(true); }
  bool usually_takes_pairs() const { return takes_pairs.value_or(task == Task::text_ranking); }
};

// A fault is an InputError that names the file.
Config read_config(const fs::path& config_file);
Config parse_config(const json::object& settings);
void require_supported_architecture(const fs::path& config_file);

// The original settings, with the task, the labels and Clary's notes brought up to date.
void write_config(const Config& config, const fs::path& config_file);

}  // namespace clary::models
