#pragma once

#include "train/options.h"

namespace clary::train {

// What a run on a table will learn, and from which columns. Nothing is fitted yet.
struct TablePlan {
  data::RawTable table;
  data::Schema schema;
  models::Task task;
  // The starting model has a head for the same labels.
  bool keeps_labels;
};

// Reads the training file. `stored` is the starting model's config, if there is one.
TablePlan plan_table_training(const Options& options, const models::Config* stored);

}  // namespace clary::train
