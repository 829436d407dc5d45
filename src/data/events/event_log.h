#pragma once

#include <vector>

#include "data/corpus.h"
#include "data/events/raw_table.h"
#include "data/events/schema.h"

namespace clary::data {

// The rows [first, end) of one entity.
struct History {
  int first = 0;
  int end = 0;
};

// A table's rows by entity and then by time, as numbers.
struct EventLog {
  // In the order of their entities' names, so that the file's order does not matter.
  std::vector<History> histories;
  Cells entities;
  // The rest has a value for each row. Where the row stood in the file:
  std::vector<int> file_rows;
  // NaN where it is missing.
  std::vector<double> times;
  // The cells of each field.
  std::vector<std::vector<float>> fields;
  // For each label: a standardised number or the index of a class; NaN where it is missing.
  std::vector<std::vector<float>> labels;
};

// Turns a raw table into an EventLog. Training and serving both go through it.
class EventReader {
 public:
  // A column that the schema needs and the table lacks is an InputError. The schema must outlive it.
  EventReader(RawTable raw, const Schema& schema, const Conventions& named);

  // With `is_one_history`, the table need not say whose rows they are, and may not name two entities.
  void order_rows(bool is_one_history = false);
  // A regression's label, as it is written.
  std::vector<double> read_targets(const std::string& label) const;
  // The label's classes, of which it adds the indices to the log.
  std::vector<Label> read_classes(const std::string& label);
  // Frees the table's text as it goes, so it comes last.
  void read_fields();

  RawTable table;
  Conventions conventions;
  EventLog log;

 private:
  std::vector<int> entity_numbers(bool is_one_history);
  // In the file's order.
  std::vector<double> read_times(const std::string& name, bool as_local) const;
  std::vector<float> read_numbers(const Field& field) const;
  std::vector<float> read_categories(const Field& field) const;
  std::vector<float> read_time_field(const Field& field);
  template <class T>
  std::vector<T> in_log_order(const std::vector<T>& by_file_row) const;

  const Schema& schema_;
  // Of the column that calendar fields were last made from.
  std::pair<std::string, std::vector<double>> local_times_;
};

// Adds the column of whole times to a table that has them in parts.
void join_time_parts(RawTable& table, const Schema& schema);

// For predictions: without labels.
EventLog read_events(RawTable table, const Schema& schema, const Conventions& named = {},
                     bool is_one_history = false);

TableHints hints_for(const Schema& schema, std::string encoding);

}  // namespace clary::data
