#include "train/table_data.h"

#include <algorithm>
#include <cmath>

#include "data/values.h"

namespace clary::train {
namespace {

void read_known_classes(data::EventReader& reader, const models::Config& config, const LabelMap& renames) {
  std::vector<float> indices;
  for (const data::Label& label : reader.read_classes(config.table->schema.labels.at(0))) {
    const std::string name = renames.contains(label.name) ? renames.at(label.name) : label.name;
    const auto known = std::ranges::find(config.labels, data::comparable(name),
                                         [](const data::Label& own) { return data::comparable(own.name); });
    if (known == config.labels.end())
      throw InputError("{}: the model has no label {}; rename it with --label-map", reader.table.source,
                       data::excerpt(name));
    indices.push_back(static_cast<float>(known - config.labels.begin()));
  }
  for (float& label : reader.log.labels[0]) {
    if (!std::isnan(label)) label = indices[static_cast<size_t>(label)];
  }
}

}  // namespace

void read_scaled_targets(data::EventReader& reader, const data::Schema& schema) {
  for (size_t label = 0; label < schema.label_scales.size(); ++label) {
    const auto [centre, spread] = schema.label_scales[label];
    std::vector<float>& scaled = reader.log.labels.emplace_back();
    scaled.reserve(reader.log.file_rows.size());
    for (const double target : reader.read_targets(schema.labels[label]))
      scaled.push_back(static_cast<float>((target - centre) / spread));
  }
}

TableData read_table_data(const models::Config& config, const fs::path& file, const std::string& encoding,
                          const data::Conventions& conventions, const LabelMap& renames, int stride) {
  const data::Schema& schema = config.table->schema;
  data::EventReader reader(data::read_raw_table(file, data::hints_for(schema, encoding)), schema,
                           conventions);
  reader.order_rows();
  read_scaled_targets(reader, schema);
  if (config.task == models::Task::table_classification) read_known_classes(reader, config, renames);
  reader.read_fields();
  TableData data{std::make_shared<const data::EventLog>(std::move(reader.log))};
  data.windows = cut_windows(schema, *data.log, data.log->histories, stride);
  if (data.windows.empty()) throw InputError("{} has no row with a label", reader.table.source);
  return data;
}

void score_windows(const models::Model& model, const TableData& data, std::string title,
                   const std::function<void(size_t, std::span<const float>)>& visit) {
  constexpr size_t at_a_time = 1024;
  Progress progress(std::move(title), std::ssize(data.windows));
  std::vector<models::Encoded> inputs;
  for (size_t first = 0; first < data.windows.size(); first += at_a_time) {
    inputs.clear();
    for (size_t i = first; i < std::min(first + at_a_time, data.windows.size()); ++i)
      inputs.push_back(encode_window(model.config, *data.log, data.windows[i], data.hidden_fields));
    model.score_all(inputs);
    for (size_t i = 0; i < inputs.size(); ++i) visit(first + i, model.logits(inputs[i]));
    progress.update(static_cast<int64_t>(first + inputs.size()));
  }
}

Answers answers_of(const models::Model& model, const TableData& data) {
  Answers answers{static_cast<int>(model.config.labels.size())};
  score_windows(model, data, "evaluating", [&](size_t index, std::span<const float> logits) {
    std::ranges::copy(logits, std::back_inserter(answers.logits));
    answers.targets.push_back(static_cast<int>(data.log->labels[0][data.windows[index].label_row]));
  });
  return answers;
}

RegressionErrors regression_errors(const models::Model& model, const TableData& data) {
  const std::vector<data::Scale>& scales = model.config.table->schema.label_scales;
  RegressionErrors errors{.rmse_by_label = std::vector<double>(scales.size())};
  std::vector<double> counts(scales.size());
  score_windows(model, data, "evaluating", [&](size_t index, std::span<const float> values) {
    for (size_t label = 0; label < scales.size(); ++label) {
      const double error = values[label] - data.log->labels[label][data.windows[index].label_row];
      if (std::isnan(error)) continue;
      counts[label] += 1;
      errors.loss += error * error;
      errors.mae += std::abs(error) * scales[label].spread;
      errors.rmse_by_label[label] += std::pow(error * scales[label].spread, 2);
    }
  });
  const double count = std::reduce(counts.begin(), counts.end());
  errors.loss /= count;
  errors.mae /= count;
  errors.rmse = std::sqrt(std::reduce(errors.rmse_by_label.begin(), errors.rmse_by_label.end()) / count);
  for (size_t label = 0; label < scales.size(); ++label)
    errors.rmse_by_label[label] = std::sqrt(errors.rmse_by_label[label] / counts[label]);
  return errors;
}

}  // namespace clary::train
