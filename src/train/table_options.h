#pragma once

#include "data/events/fitting.h"
#include "models/table.h"

namespace clary::train {

// What is left empty or at 0 comes from the starting model, or else has its default.
struct TableOptions {
  // Whether the user gave any of these.
  bool is_given = false;
  std::string entity;
  std::vector<std::string> time_parts;
  data::Conventions conventions;
  data::FieldOptions fields;
  models::TableSizes sizes;
  // Whether the user chose any kind of field or size, which a pre-trained model has fixed.
  bool shapes_model = false;

  int window = 0;
  int stride = 0;
  int first_rows = 0;
  std::optional<bool> label_is_final;
  std::optional<data::SplitBy> split_by;
  // Gives each class the same share of the loss.
  std::optional<bool> balances_classes;
  double mask_rate = 0.15;
};

}  // namespace clary::train
