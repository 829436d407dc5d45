#include "train/table_training.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "data/events/spelling.h"
#include "train/giveaways.h"
#include "train/starting_model.h"
#include "train/table_course.h"
#include "train/table_plan.h"

namespace clary::train {
namespace {

using data::Schema;
using models::Task;

// Turns the training file into a fitted schema, a log and windows.
class Preparation {
 public:
  Preparation(const Options& options, const models::Config* stored, TablePlan plan)
      : options_(options),
        named_(options.table),
        stored_(stored),
        schema_(std::move(plan.schema)),
        task_(plan.task),
        keeps_labels_(plan.keeps_labels) {
    prepare_log(std::move(plan.table));
  }

  models::Config config() const {
    models::Config config =
        stored_ != nullptr ? *stored_ : models::new_table_config(without_scales(), named_.sizes);
    config.table = std::make_shared<const models::Table>(
        models::Table{schema_, config.table->field_size, config.table->field_heads});
    config.task = task_;
    config.labels = labels_;
    config.regression = task_ == Task::table_regression;
    config.independent_labels = false;
    return config;
  }

  int stride() const {
    return named_.stride > 0                  ? named_.stride
           : task_ == Task::table_pretraining ? (schema_.window + 1) / 2
                                              : 1;
  }

  TableData training;
  TableData validation;

 private:
  Schema without_scales() const {
    Schema schema = schema_;
    schema.label_scales.clear();
    return schema;
  }

  // A log's latest rows often have no label yet, and they could not validate.
  std::vector<bool> labelled_rows(const data::RawTable& table) const {
    if (task_ == Task::table_pretraining) return {};
    const auto lacks = task_ == Task::table_regression ? data::is_missing : data::is_missing_label;
    std::vector<bool> labelled(table.rows());
    for (const std::string& label : schema_.labels) {
      table.for_each(table.at(label), [&](int row, std::string_view cell) {
        if (!lacks(cell)) labelled[row] = true;
      });
    }
    return labelled;
  }

  // The latest rows are those most like what the model will meet, so a long log keeps them for training.
  // Few labels or many tied times may leave a way nothing to hold out, and then the next is taken.
  std::vector<data::SplitBy> splits_to_try(const data::EventLog& log, double fraction) const {
    using enum data::SplitBy;
    constexpr size_t enough_entities = 50;
    constexpr int windows_in_a_period = 10;
    if (named_.split_by) return {*named_.split_by};
    if (log.histories.size() >= enough_entities) return {entity};
    const double rows_in_a_period = fraction * static_cast<double>(log.file_rows.size()) /
                                    static_cast<double>(log.histories.size() * data::held_out_periods);
    if (rows_in_a_period < windows_in_a_period * schema_.window) return {time, entity};
    return {periods, time, entity};
  }

  data::HistorySplit split(const data::EventReader& reader) const {
    const data::EventLog& log = reader.log;
    if (!options_.validation_file.empty()) return {log.histories};
    constexpr double most_rows_held_out = 200'000;
    const double usual = std::min(0.1, most_rows_held_out / static_cast<double>(log.file_rows.size()));
    const double fraction = options_.validation_fraction.value_or(usual);
    const std::vector<bool> labelled = labelled_rows(reader.table);
    for (const data::SplitBy by : splits_to_try(log, fraction)) {
      data::HistorySplit parts = split_histories(schema_, log, by, fraction, options_.recipe.seed, labelled);
      if (parts.training.empty() || parts.validation.empty()) continue;
      log::info("holding out {:.2g}% of the {}", 100 * fraction,
                by == data::SplitBy::entity ? "entities"
                : by == data::SplitBy::time ? "log, from its end"
                                            : "log, in periods spread over it");
      return parts;
    }
    if (fraction > 0) log::warning("too few different rows to validate on; the last weights are kept");
    return {log.histories};
  }

  void fit_label_scales(const data::EventReader& reader, std::span<const data::History> histories) {
    for (size_t label = 0; label < schema_.labels.size(); ++label) {
      const std::vector<double> targets = reader.read_targets(schema_.labels[label]);
      double count = 0;
      double mean = 0;
      double scatter = 0;
      for (const data::History& history : histories) {
        for (const double target : std::span(targets).subspan(history.first, history.end - history.first)) {
          if (std::isnan(target)) continue;
          const double step = target - mean;
          mean += step / (count += 1);
          scatter += step * (target - mean);
        }
      }
      if (scatter <= 0)
        throw InputError("the label {} never varies in the training rows",
                         data::excerpt(schema_.labels[label]));
      schema_.label_scales[label] = {mean, std::sqrt(scatter / count)};
    }
  }

  void read_labels(data::EventReader& reader, std::span<const data::History> histories) {
    if (task_ == Task::table_classification) {
      labels_ = reader.read_classes(schema_.labels[0]);
      require_classes(labels_, reader.table.rows(), schema_.labels[0], options_.train_file);
    } else if (task_ == Task::table_regression) {
      // A head that is kept answers in the old scale.
      if (!keeps_labels_ || stored_->task != task_) fit_label_scales(reader, histories);
      read_scaled_targets(reader, schema_);
      for (const std::string& name : schema_.labels) labels_.push_back({name, to_json(json::string(name))});
    }
  }

  // The file's labels may vary although those of its windows do not.
  void require_something_to_learn() const {
    if (task_ == Task::table_pretraining) return;
    const std::string_view advice = schema_.first_rows > 0 && !schema_.label_is_final
                                        ? "; for each entity's last label, pass --label-from final"
                                        : "";
    if (training.windows.empty()) throw InputError("no training window has a label{}", advice);
    if (task_ != Task::table_classification) return;
    const auto class_of = [&](const data::Window& window) {
      return static_cast<size_t>(training.log->labels[0][window.label_row]);
    };
    const size_t first = class_of(training.windows[0]);
    if (std::ranges::count(training.windows, first, class_of) == std::ssize(training.windows))
      throw InputError("every training window has the label {}{}", data::excerpt(labels_[first].name),
                       advice);
  }

  void prepare_log(data::RawTable table) {
    data::EventReader reader(std::move(table), schema_, named_.conventions);
    schema_.conventions = reader.conventions;
    reader.order_rows();
    const data::HistorySplit parts = split(reader);
    read_labels(reader, parts.training);
    if (stored_ == nullptr) fit_categories(reader, parts.training, named_.fields, schema_);
    reader.read_fields();
    if (stored_ == nullptr) fit_numbers(reader.log, parts.training, named_.fields, schema_);
    const auto events = std::make_shared<const data::EventLog>(std::move(reader.log));
    training = {events, cut_windows(schema_, *events, parts.training, stride())};
    validation = {events, cut_windows(schema_, *events, parts.validation, stride())};
    log::info("{} rows of {} entities, with these fields:{}", events->file_rows.size(),
              events->histories.size(), describe_fields(schema_));
    require_something_to_learn();
    if (!parts.validation.empty() && validation.windows.empty())
      log::warning("no held-out window has a label; the last weights are kept");
  }

  const Options& options_;
  const TableOptions& named_;
  const models::Config* stored_;
  Schema schema_;
  Task task_;
  bool keeps_labels_;
  std::vector<data::Label> labels_;
};

void withhold(const std::vector<size_t>& fields, models::Config& config) {
  models::Table table = *config.table;
  for (const size_t index : fields) {
    data::Field& field = table.schema.fields[index];
    field.is_withheld = true;
    log::info("left out {}: the model validates better without it", data::excerpt(field.name()));
  }
  config.table = std::make_shared<const models::Table>(std::move(table));
}

}  // namespace

bool train_on_table(const Options& options, const models::ModelSource* source, const StopFlag& stop_flag) {
  if ((options.task && !is_table_task(options.task)) || !options.reading.columns.text.empty() ||
      !options.reading.columns.pair.empty() || options.max_length > 0)
    throw InputError("a table model takes no task of text, --text-column, --pair-column or --max-length");
  if (source == nullptr && options.recipe.freeze_encoder)
    throw InputError("--freeze-encoder needs a pre-trained --model");
  if (source != nullptr && options.table.shapes_model)
    throw InputError("the fields and sizes of {} are fixed; leave out the options that set them",
                     options.model);
  const std::optional<models::Config> stored =
      source != nullptr ? std::optional(trainable_config(*source)) : std::nullopt;
  Run run(options, source != nullptr ? source->folder() : fs::path());

  const models::Config* start = stored ? &*stored : nullptr;
  Preparation prepared(options, start, plan_table_training(options, start));
  const auto model = starting_table_model(source, prepared.config(), options.recipe.seed);
  const models::Config& config = model->config;
  model->set_precision(options.precision);
  if (!options.validation_file.empty()) {
    prepared.validation =
        read_table_data(config, options.validation_file, options.reading.encoding, options.table.conventions,
                        options.validation_labels, prepared.stride());
  }
  if (config.has_sequence_head()) warn_of_giveaways(config, prepared.training);
  log::info(
      "{}{}: {} windows of up to {} rows to train on, {} to validate on", task_name(config.task.value()),
      config.labels.empty() ? "" : " with " + describe_labels(config.labels),
      prepared.training.windows.size(), config.table->schema.window, prepared.validation.windows.size());
  const auto course =
      make_table_course(*model, std::move(prepared.training), std::move(prepared.validation), options.table);
  return run.complete(*model, *course, stop_flag, [&] { withhold(course->harmful_fields(), model->config); });
}

}  // namespace clary::train
