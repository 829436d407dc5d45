#pragma once

#include <optional>
#include <string>

#include "train/dataset.h"
#include "train/table_options.h"

namespace clary::train {

// All that decides the trained weights, apart from the data and the starting model.
struct Recipe {
  int epochs = 0;
  int64_t max_steps = 0;
  double learning_rate = 0;
  int batch_size = 0;
  // The most tokens in one forward pass; a larger batch accumulates its gradient over several.
  int micro_batch_tokens = 0;
  double weight_decay = 0.01;
  double warmup_ratio = 0.1;
  double max_grad_norm = 1;
  // The model's own rates when unset.
  std::optional<double> dropout;
  // Epochs without progress on the validation data before stopping; 0 never stops early.
  int patience = 3;
  bool freeze_encoder = false;
  bool freeze_tables = false;
  bool shuffle = true;
  uint64_t seed = 42;
};

// Numbers left at 0 are chosen from the model and the data.
struct Options {
  std::string model;
  fs::path train_file;
  fs::path validation_file;
  fs::path output;
  std::optional<models::Task> task;
  data::ReadOptions reading;
  TableOptions table;
  LabelMap validation_labels;
  // Held out when there is no validation file.
  std::optional<double> validation_fraction;
  int max_length = 0;
  std::optional<nn::Precision> precision;
  Recipe recipe;
  // The output folder by default.
  fs::path checkpoint_parent;
  int checkpoint_steps = 0;
  int log_steps = 0;
  bool overwrite = false;
  // The debugger's default rules, as warnings.
  bool makes_checks = true;
};

}  // namespace clary::train
