#include "train/table_training.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/unicode.h"
#include "data/events/spelling.h"
#include "train/giveaways.h"
#include "train/starting_model.h"
#include "train/table_course.h"

namespace clary::train {
namespace {

using data::Schema;
using models::Task;

std::vector<std::string> parts_of(std::string_view list) {
  std::vector<std::string> names;
  if (list.empty()) return names;
  for (const std::string_view name : data::split(list, ',')) names.emplace_back(trim(name));
  return names;
}

// Reads the training file into a schema, a log and windows.
class Preparation {
 public:
  Preparation(const Options& options, const models::Config* stored)
      : options_(options),
        named_(options.table),
        stored_(stored),
        schema_(stored != nullptr ? stored->table->schema : Schema{}) {
    data::RawTable table = read_file();
    name_columns(table);
    task_ = options.task ? *options.task : implied_task(table);
    set_windows();
    if (task_ != Task::table_regression) schema_.label_scales.clear();
    if (task_ == Task::table_regression) schema_.label_scales.resize(schema_.labels.size());
    stored != nullptr ? withhold_fields(table) : infer_fields(table, named_.fields, schema_);
    prepare_log(std::move(table));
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

  data::RawTable read_file() const {
    data::TableHints hints = data::hints_for(schema_, options_.reading.encoding);
    for (const auto& names : {named_.time_parts, parts_of(options_.reading.columns.label), {named_.entity}})
      std::ranges::copy(names, std::back_inserter(hints.known_names));
    return data::read_raw_table(options_.train_file, hints);
  }

  void name_columns(const data::RawTable& table) {
    const auto as_spelled = [&](std::vector<std::string> names) {
      // One name may have a comma in it.
      if (const std::string whole = fmt::format("{}", fmt::join(names, ","));
          names.size() > 1 && table.find(whole) != nullptr)
        names = {whole};
      for (std::string& name : names) name = table.at(name).name;
      return names;
    };
    schema_.columns.clear();
    for (const data::RawColumn& column : table.columns) schema_.columns.push_back(column.name);
    if (!named_.entity.empty()) schema_.entity = named_.entity;
    if (!schema_.entity.empty()) schema_.entity = table.at(schema_.entity).name;
    if (stored_ == nullptr) {
      schema_.time_parts = as_spelled(named_.time_parts);
    } else if (!named_.time_parts.empty() &&
               as_spelled(named_.time_parts) != as_spelled(schema_.time_parts)) {
      throw InputError("{} was trained with other time columns; leave out --time-column", options_.model);
    }
    if (!options_.reading.columns.label.empty()) schema_.labels = parts_of(options_.reading.columns.label);
    // More pre-training does not need the labels that the model remembers.
    if (options_.task != Task::table_pretraining || !options_.reading.columns.label.empty() ||
        std::ranges::all_of(schema_.labels,
                            [&](const std::string& name) { return table.find(name) != nullptr; }))
      schema_.labels = as_spelled(schema_.labels);
    for (const std::string& label : schema_.labels) {
      if (label == schema_.entity || std::ranges::count(schema_.time_parts, label) > 0 ||
          std::ranges::count(schema_.labels, label) > 1)
        throw InputError("the column {} is named twice", data::excerpt(label));
    }
    if (schema_.entity.empty()) log::info("no --entity-column, so all rows are one history");
    if (schema_.time_parts.empty())
      log::info("no --time-column, so the file's order is taken for that of time");
  }

  bool goes_on_with_stored_labels() const {
    return stored_ != nullptr && stored_->has_sequence_head() &&
           stored_->table->schema.labels == schema_.labels;
  }

  Task implied_task(const data::RawTable& table) const {
    if (goes_on_with_stored_labels()) return stored_->task.value();
    if (schema_.labels.empty()) return Task::table_pretraining;
    const bool measures = schema_.labels.size() > 1 || holds_measurements(table, table.at(schema_.labels[0]));
    return measures ? Task::table_regression : Task::table_classification;
  }

  void set_windows() {
    if (task_ == Task::table_pretraining && (named_.first_rows > 0 || named_.label_is_final))
      throw InputError(
          "pre-training sees whole histories and no labels; leave out --first-rows and --label-from");
    if (task_ != Task::table_pretraining && schema_.labels.empty())
      throw InputError("{} needs --label-column", task_name(task_));
    if (task_ == Task::table_classification && schema_.labels.size() > 1)
      throw InputError("classification takes one --label-column; only regression takes several");
    if (task_ != Task::table_classification && named_.balances_classes.value_or(false))
      throw InputError("--class-weights is for table-classification, and this is {}", task_name(task_));
    if (task_ == Task::table_pretraining || !goes_on_with_stored_labels())
      std::tie(schema_.first_rows, schema_.label_is_final) = std::pair(0, false);
    if (named_.first_rows > 0)
      schema_.window = std::min(schema_.first_rows = named_.first_rows, data::max_window);
    if (named_.window > 0) schema_.window = named_.window;
    schema_.label_is_final = named_.label_is_final.value_or(schema_.label_is_final);
  }

  // A pre-trained model's fields are fixed, but a label must not be among its inputs.
  void withhold_fields(const data::RawTable& table) {
    std::vector<std::string> withheld = schema_.labels;
    for (const std::string& name : named_.fields.ignored)
      withheld.push_back(table.find(name) != nullptr ? table.at(name).name : name);
    for (data::Field& field : schema_.fields) {
      const data::RawColumn* column = table.find(field.column);
      field.is_withheld |= std::ranges::count(withheld, column != nullptr ? column->name : field.column) > 0;
    }
    for (const std::string& name : named_.fields.ignored) {
      if (std::ranges::count(stored_->table->schema.columns, name) == 0) table.at(name);
    }
    for (const std::string& name : schema_.columns_without_labels()) {
      const auto is_same = [&](const std::string& known) { return table.find(known) == table.find(name); };
      if (std::ranges::none_of(stored_->table->schema.columns, is_same) &&
          std::ranges::count(withheld, name) == 0)
        log::warning("{} is no input, because {} was trained without it", data::excerpt(name),
                     options_.model);
    }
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

  data::HistorySplit split(const data::EventReader& reader) const {
    const data::EventLog& log = reader.log;
    if (!options_.validation_file.empty()) return {log.histories};
    constexpr double most_rows_held_out = 200'000;
    constexpr size_t enough_entities = 50;
    const double usual = std::min(0.1, most_rows_held_out / static_cast<double>(log.file_rows.size()));
    const auto by = named_.split_by.value_or(log.histories.size() >= enough_entities ? data::SplitBy::entity
                                                                                     : data::SplitBy::time);
    const double fraction = options_.validation_fraction.value_or(usual);
    data::HistorySplit parts =
        split_histories(schema_, log, by, fraction, options_.recipe.seed, labelled_rows(reader.table));
    if (parts.training.empty() || parts.validation.empty()) {
      if (fraction > 0) log::warning("too few different rows to validate on; the last weights are kept");
      return {log.histories};
    }
    log::info("holding out {:.2g}% of the {}", 100 * fraction,
              by == data::SplitBy::entity ? "entities" : "log, from its end");
    return parts;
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
      if (!goes_on_with_stored_labels() || stored_->task != task_) fit_label_scales(reader, histories);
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
  std::vector<data::Label> labels_;
};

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

  Preparation prepared(options, stored ? &*stored : nullptr);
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
  return run.complete(
      *model,
      *make_table_course(*model, std::move(prepared.training), std::move(prepared.validation), options.table),
      stop_flag);
}

}  // namespace clary::train
