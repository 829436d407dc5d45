#include "train/table_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/log.h"
#include "base/unicode.h"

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

class Planner {
 public:
  Planner(const Options& options, const models::Config* stored)
      : options_(options),
        named_(options.table),
        stored_(stored),
        schema_(stored != nullptr ? stored->table->schema : Schema{}) {}

  TablePlan plan() {
    data::RawTable table = read_file();
    name_columns(table);
    task_ = options_.task ? *options_.task : implied_task(table);
    set_windows();
    schema_.label_scales.resize(task_ == Task::table_regression ? schema_.labels.size() : 0);
    stored_ != nullptr ? withhold_fields(table) : infer_fields(table, named_.fields, schema_);
    return {std::move(table), schema_, task_, goes_on_with_stored_labels()};
  }

 private:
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

  const Options& options_;
  const TableOptions& named_;
  const models::Config* stored_;
  Schema schema_;
  Task task_ = Task::table_pretraining;
};

}  // namespace

TablePlan plan_table_training(const Options& options, const models::Config* stored) {
  return Planner(options, stored).plan();
}

}  // namespace clary::train
