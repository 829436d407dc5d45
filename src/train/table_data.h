#pragma once

#include "models/table.h"
#include "train/evaluation.h"

namespace clary::train {

// Windows of a log, which may be shared with other windows.
struct TableData {
  std::shared_ptr<const data::EventLog> log;
  std::vector<data::Window> windows;
  // Read as missing.
  std::vector<size_t> hidden_fields;
};

// Adds a regression's labels to the log, standardised by the schema's scales.
void read_scaled_targets(data::EventReader& reader, const data::Schema& schema);

// A labelled file, under a trained model's schema. Labels are matched by name.
TableData read_table_data(const models::Config& config, const fs::path& file, const std::string& encoding,
                          const data::Conventions& conventions, const LabelMap& renames, int stride = 1);

// Calls visit(index, values) for each window in turn, with its logits or its vector.
void score_windows(const models::Model& model, const TableData& data, std::string title,
                   const std::function<void(size_t, std::span<const float>)>& visit);

Answers answers_of(const models::Model& model, const TableData& data);

struct RegressionErrors {
  // Of the standardised labels.
  double loss = 0;
  // In the labels' own units, over all of them and for each.
  double rmse = 0;
  double mae = 0;
  std::vector<double> rmse_by_label;
};

RegressionErrors regression_errors(const models::Model& model, const TableData& data);

}  // namespace clary::train
