#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace clary::data {

inline constexpr int max_fields = 256;
inline constexpr int max_window = 512;

// How to read what could be read in two ways, such as 01/02/2020 and 1,234.
struct Conventions {
  std::optional<bool> month_first;
  std::optional<bool> decimal_comma;
};

// Standardises a number.
struct Scale {
  double centre = 0;
  double spread = 1;
};

// One input of each row. A cell of it is a float: a number or the index of a category, NaN if it is
// missing, or infinity if it is unknown.
struct Field {
  enum class Kind { number, category, hour, weekday, month, gap, offset };

  static constexpr int missing_class = 0;
  static constexpr int unknown_class = 1;

  std::string column;
  Kind kind = Kind::number;
  // Sorted keys: the categories, or what training found among the numbers, such as "trace".
  std::vector<std::string> words;
  // Where each bin after the first starts.
  std::vector<float> edges;
  Scale scale;
  // It was an input in earlier training and is none now, so it is always missing.
  bool is_withheld = false;

  std::string name() const;
  int classes() const {
    return 2 + static_cast<int>(kind == Kind::category ? words.size() : edges.size() + 1);
  }
  // Its classes, and then the mask.
  int tokens() const { return classes() + 1; }
  int class_of(float cell) const;
  // What the network gets beside the class: 0 unless the cell is a number.
  float value_of(float cell) const;
  // The number that has this value.
  float cell_with(float value) const;
};

// All that turns a table's raw rows into a model's input.
struct Schema {
  // Of the training file, in its order.
  std::vector<std::string> columns;
  // Without it, the table is one history.
  std::string entity;
  // Without them, rows are in order already.
  std::vector<std::string> time_parts;
  // The time is a plain number, with no calendar.
  bool time_is_counter = false;
  std::vector<std::string> labels;
  // One for each label of a regression.
  std::vector<Scale> label_scales;
  Conventions conventions;
  std::vector<Field> fields;

  // The most rows that one answer sees.
  int window = 10;
  // When above 0, later rows of a history are not seen.
  int first_rows = 0;
  // The label is the history's last, and not that of the window's last row.
  bool label_is_final = false;

  // The column of whole times, which is made from the parts if there are several.
  std::string time_column() const;
  std::vector<std::string> columns_without_labels() const;
  int tokens() const;
};

json::object schema_to_json(const Schema& schema);
// A fault is an InputError.
Schema schema_from_json(const json::value& stored);

}  // namespace clary::data
